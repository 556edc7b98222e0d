#pragma once

#include <boost/mp11/algorithm.hpp>

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <weir/policies/typed_codec.hpp>

namespace weir {

/// What an EventCodec reads where an entry was erased. Its kind and content are gone.
struct ErasedEntry {
    bool operator==(const ErasedEntry&) const = default;
};

/// Among an EventCodec's types: an entry of a kind that it does not know is read as this, raw.
struct UnknownEntry {
    std::string kind{};
    std::string encoding{};
    std::string bytes{};

    bool operator==(const UnknownEntry&) const = default;
};

/// Among an EventCodec's types: such an entry is left out of pages, aggregates and typed handlers.
struct SkipUnknown {};

namespace detail::events {

namespace mp = boost::mp11;

template <class Type>
using IsChoice = mp::mp_bool<std::same_as<Type, UnknownEntry> || std::same_as<Type, SkipUnknown>>;

template <class Type>
using IsOld = mp::mp_bool<requires(const Type& old) { old.upcast(); }>;

template <class Type>
concept Variant = mp::mp_similar<Type, std::variant<int>>::value;

/// Whether upcasts lead from `Type` to events that are `Listed`, within `Steps`.
template <class Type, class Listed, std::size_t Steps>
constexpr bool leads_to_today() {
    if constexpr (Variant<Type>) {
        return []<class... Each>(std::variant<Each...>* /*tag*/) {
            return (leads_to_today<Each, Listed, Steps>() && ...);
        }(static_cast<Type*>(nullptr));
    } else if constexpr (!mp::mp_contains<Listed, Type>::value || Steps == 0) {
        return false;
    } else if constexpr (IsOld<Type>::value) {
        return leads_to_today<decltype(std::declval<const Type&>().upcast()), Listed, Steps - 1>();
    } else {
        return true;
    }
}

}  // namespace detail::events

/// Stores events as TypedCodec does, and reads each as it is today. A type with a const `upcast()` is an old one: it is
/// never written, and is read as what that returns, which is another of `Types` or a variant of several. Each version
/// of an event has its own `type_name`. An entry of an unknown kind is a `codec_mismatch`, unless `Types` has
/// UnknownEntry or SkipUnknown; one of a known kind that cannot be decoded always is.
template <class... Types>
struct EventCodec {
private:
    using Listed = boost::mp11::mp_remove_if<boost::mp11::mp_list<Types...>, detail::events::IsChoice>;
    using Stored = boost::mp11::mp_rename<Listed, TypedCodec>;
    using Today = boost::mp11::mp_remove_if<Listed, detail::events::IsOld>;
    static constexpr bool keeps_unknown = (std::same_as<Types, UnknownEntry> || ...);
    static constexpr bool skips_unknown = (std::same_as<Types, SkipUnknown> || ...);
    static constexpr bool upcasts_end =
        detail::events::leads_to_today<boost::mp11::mp_rename<Listed, std::variant>, Listed, sizeof...(Types)>();

    static_assert(!keeps_unknown || !skips_unknown, "weir: an EventCodec takes UnknownEntry or SkipUnknown, not both");
    static_assert(upcasts_end,
                  "weir: each upcast() must return another of the codec's types, and lead to one that has none");

public:
    /// One of today's events.
    using Event = boost::mp11::mp_rename<Today, std::variant>;
    /// What a decision gives.
    using Events = std::vector<Event>;
    /// ErasedEntry, today's events, and UnknownEntry if that is listed.
    using Record =
        boost::mp11::mp_append<std::variant<ErasedEntry>, Event,
                               std::conditional_t<keeps_unknown, std::variant<UnknownEntry>, std::variant<>>>;

    /// The kinds that it reads, the old ones too: for a filter or a pattern.
    static std::vector<std::string> kinds() {
        return []<class... Each>(boost::mp11::mp_list<Each...> /*list*/) {
            return std::vector<std::string>{std::string{event_type_name<Each>}...};
        }(Listed{});
    }

    /// Whether entries of this kind are left out.
    static bool skips(std::string_view kind) { return skips_unknown && !knows(kind, Listed{}); }

    static Encoded encode(const Record& record, const Limits& limits) {
        return std::visit([&](const auto& one) { return encode_one(one, limits); }, record);
    }

    /// For the library's own use.
    static Encoded encode_event(const Event& event, const Limits& limits) {
        return std::visit([&](const auto& one) { return encode_one(one, limits); }, event);
    }

    static Record decode(Encoded stored) {
        if constexpr (keeps_unknown) {
            if (!knows(stored.kind, Listed{}))
                return UnknownEntry{std::move(stored.kind), std::move(stored.encoding), std::move(stored.bytes)};
        }
        return as_today(Stored::decode(stored));
    }

private:
    template <class... Each>
    static bool knows(std::string_view kind, boost::mp11::mp_list<Each...> /*list*/) {
        return ((kind == event_type_name<Each>) || ...);
    }

    template <class Type>
    static Encoded encode_one([[maybe_unused]] const Type& one, [[maybe_unused]] const Limits& limits) {
        if constexpr (boost::mp11::mp_contains<Today, Type>::value) {
            return Stored::encode(one, limits);
        } else {
            throw Error{Errc::invalid_argument, "the record stands for an erased or unknown entry, and is no event"};
        }
    }

    template <class Type>
    static Record as_today([[maybe_unused]] Type read) {
        if constexpr (!upcasts_end) {
            return {};
        } else if constexpr (detail::events::Variant<Type>) {
            return std::visit([](auto& one) { return as_today(std::move(one)); }, read);
        } else if constexpr (detail::events::IsOld<Type>::value) {
            return as_today(read.upcast());
        } else {
            return Record{std::in_place_type<Type>, std::move(read)};
        }
    }
};

}  // namespace weir
