#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/policies/detail/typed_mapping.hpp>
#include <weir/policies/detail/typed_members.hpp>

/// Lets a parser put what it reads straight into a value, with no tree between. Whatever does not plainly fit throws
/// an Error that nobody sees: the caller then asks `typed::read`, which alone says what is wrong.
namespace weir::detail::typed {

inline void go_on_if(bool is_plain) { Path{}.expect(is_plain, "needs the tree"); }

struct Form;

/// A place for one JSON value.
struct Slot {
    void* value;
    const Form* form;
};

/// An array or object that is being read.
struct Frame {
    Slot slot;
    std::uint64_t seen = 0;  ///< A bit for each member of a struct.
};

/// What a type does with each thing that a parser finds.
struct Form {
    void (*scalar)(void* value, Json scalar);
    void (*string)(void* value, std::string_view text);
    Slot (*open)(void* value, bool is_object);
    Slot (*next)(Frame& frame, std::string_view key);  ///< An array ignores the key.
    void (*close)(const Frame& frame);
};

/// Stands for a member that the struct does not have.
struct Unknown {};

/// Stands for the next element of a `std::vector<bool>`, which has no address.
struct NextBit {};

template <class T>
struct FormOf;

/// The slot must hold a value-initialised `T`.
template <class T>
Slot slot_of(void* value) {
    using Of = FormOf<T>;
    static constexpr Form form{Of::scalar, Of::string, Of::open, Of::next, Of::close};
    return {value, &form};
}

template <class T, class Numbers = std::make_index_sequence<Members<T>::count>>
struct StructSlots;

template <class T, std::size_t... numbers>
struct StructSlots<T, std::index_sequence<numbers...>> {
    using All = Members<T>;

    template <std::size_t number>
    using Access = decltype(All::template get<number>(std::declval<T&>()));

    /// Each member needs a bit of `Frame::seen`, and an address.
    static constexpr bool exist = All::count <= 64 && (std::is_lvalue_reference_v<Access<numbers>> && ...);

    /// Drops what the member holds: its initialiser's value, or that of an earlier duplicate of its key.
    template <std::size_t number>
    static Slot reset(T& owner) {
        using Member = std::remove_reference_t<Access<number>>;
        Member& member = All::template get<number>(owner);
        if constexpr (std::same_as<Member, std::string>) {
            member.clear();
        } else {
            member = Member();
        }
        return slot_of<Member>(std::addressof(member));
    }

    template <std::size_t number>
    static bool take(Frame& frame, std::string_view key, Slot& slot) {
        // The size and the last byte are constants that rule out most names, which is quicker than a search.
        constexpr std::string_view name = All::names[number];
        if (key.size() != name.size() || (!name.empty() && key.back() != name.back()) || key != name) return false;
        frame.seen |= std::uint64_t{1} << number;
        slot = reset<number>(*static_cast<T*>(frame.slot.value));
        return true;
    }

    static Slot next([[maybe_unused]] Frame& frame, [[maybe_unused]] std::string_view key) {
        Slot slot{};
        return (take<numbers>(frame, key, slot) || ...) ? slot : slot_of<Unknown>(nullptr);
    }

    template <std::size_t number>
    static void settle(const Frame& frame) {
        if ((frame.seen >> number & 1) != 0) return;
        go_on_if(Optional<std::remove_reference_t<Access<number>>>);
        reset<number>(*static_cast<T*>(frame.slot.value));
    }

    static void close([[maybe_unused]] const Frame& frame) { (settle<numbers>(frame), ...); }
};

template <class T>
concept SlottedStruct = Struct<T> && StructSlots<T>::exist;

template <class T>
struct FormOf {
    static T& at(void* value) { return *static_cast<T*>(value); }

    static void scalar([[maybe_unused]] void* value, [[maybe_unused]] Json json) {
        if constexpr (std::same_as<T, NextBit>) {
            static_cast<std::vector<bool>*>(value)->push_back(typed::read<bool>(json, {}));
        } else if constexpr (!std::same_as<T, Unknown>) {
            at(value) = typed::read<T>(json, {});
        }
    }

    static void string([[maybe_unused]] void* value, [[maybe_unused]] std::string_view text) {
        if constexpr (std::same_as<T, std::string>) {
            at(value).append(text);
        } else if constexpr (std::same_as<T, std::optional<std::string>>) {
            at(value).emplace(text);
        } else if constexpr (!std::same_as<T, Unknown>) {
            scalar(value, Json(text));
        }
    }

    static Slot open(void* value, [[maybe_unused]] bool is_object) {
        if constexpr (Optional<T>) {
            return FormOf<typename T::value_type>::open(std::addressof(at(value).emplace()), is_object);
        } else {
            if constexpr (std::same_as<T, Json>) {
                at(value) = is_object ? Json::value_t::object : Json::value_t::array;
            } else if constexpr (!std::same_as<T, Unknown>) {
                go_on_if(is_object ? Map<T> || SlottedStruct<T> : Vector<T>);
            }
            return slot_of<T>(value);
        }
    }

    static Slot next(Frame& frame, [[maybe_unused]] std::string_view key) {
        [[maybe_unused]] void* const value = frame.slot.value;
        if constexpr (std::same_as<T, Json>) {
            return slot_of<Json>(at(value).is_object() ? &at(value)[std::string{key}] : &at(value).emplace_back());
        } else if constexpr (std::same_as<T, std::vector<bool>>) {
            return slot_of<NextBit>(value);
        } else if constexpr (Vector<T>) {
            return slot_of<typename T::value_type>(std::addressof(at(value).emplace_back()));
        } else if constexpr (Map<T>) {
            const auto [element, is_new] = at(value).try_emplace(std::string{key});
            go_on_if(is_new);
            return slot_of<typename T::mapped_type>(std::addressof(element->second));
        } else if constexpr (SlottedStruct<T>) {
            return StructSlots<T>::next(frame, key);
        } else {
            return slot_of<Unknown>(nullptr);
        }
    }

    static void close([[maybe_unused]] const Frame& frame) {
        if constexpr (SlottedStruct<T>) StructSlots<T>::close(frame);
    }
};

/// Starts an array or object that lies inside `depth` others.
inline Frame open_frame(Slot slot, bool is_object, std::size_t depth) {
    go_on_if(depth < nesting_max);
    return {slot.form->open(slot.value, is_object)};
}

/// Reads `text` into a value-initialised `value`. After `false`, the value is half written and the tree must decide.
template <class Reader, class T>
bool fill(std::string_view text, T& value) {
    try {
        return Reader::read(text, slot_of<T>(std::addressof(value)));
    } catch (const Error&) {
        return false;
    }
}

}  // namespace weir::detail::typed
