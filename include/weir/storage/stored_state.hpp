#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/stored_format.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>

// A stored state declares its layout once, and is both written and read from that. A layout is built of forms. A form
// has `write(out, value)`, and `read(in, value)`, which fills a default value.

namespace weir::detail::stored {

template <class Value>
concept Number = std::is_integral_v<Value> || std::is_enum_v<Value>;

template <class Value>
concept WritesItself = requires(ByteReader& in) { Value::read(in); };

/// The form of a member that names no other. A view refers to the bytes that were read.
inline constexpr struct Plain {
    static void write(ByteWriter& out, std::string_view text) { out.text(text); }
    static void read(ByteReader& in, std::string_view& text) { text = in.text(); }
    static void read(ByteReader& in, std::string& text) { text = in.text(); }
    static void write(ByteWriter& out, Duration span) { out.number(span.count()); }
    static void read(ByteReader& in, Duration& span) { span = Duration{in.number()}; }
    static void write(ByteWriter& out, Timestamp time) { out.number(to_micros(time)); }
    static void read(ByteReader& in, Timestamp& time) { time = from_micros(in.number()); }
    static void write(ByteWriter& out, const Uuid& id) { out.text(id.view()); }
    static void read(ByteReader& in, Uuid& id) { id = uuid_from_bytes(in.text()); }
    static void write(ByteWriter& out, Number auto value) { out.number(static_cast<std::int64_t>(value)); }
    template <Number Value>
    static void read(ByteReader& in, Value& value) {
        value = static_cast<Value>(in.number());
    }
    static void write(ByteWriter& out, const WritesItself auto& value) { value.write(out); }
    static void read(ByteReader& in, WritesItself auto& value) { value = value.read(in); }
} plain{};

/// An optional number or duration that is never negative, with -1 for none.
inline constexpr struct OrMinusOne {
    template <class Value>
    static void write(ByteWriter& out, const std::optional<Value>& value) {
        Plain::write(out, value.value_or(Value{-1}));
    }
    template <class Value>
    static void read(ByteReader& in, std::optional<Value>& value) {
        Plain::read(in, value.emplace());
        if (*value < Value{0}) value.reset();
    }
} or_minus_one{};

/// Whether an optional has a value. `IfPresent` gives the value, then or later.
inline constexpr struct Presence {
    static void write(ByteWriter& out, const auto& value) { out.number(value ? 1 : 0); }
    static void read(ByteReader& in, auto& value) {
        if (in.number() != 0) value.emplace();
    }
} presence{};

template <class Form>
struct IfPresent {
    Form form;
    void write(ByteWriter& out, const auto& value) const {
        if (value) form.write(out, *value);
    }
    void read(ByteReader& in, auto& value) const {
        if (value) form.read(in, *value);
    }
};

/// An enumerator from 0 up to `last`. Any other is refused.
template <class Enum>
struct UpTo {
    Enum last;
    void write(ByteWriter& out, Enum value) const { Plain::write(out, value); }
    void read(ByteReader& in, Enum& value) const { value = read_enum(in, last); }
};

/// What a later release added at the end. A state from before it keeps the default.
template <class Form>
struct Added {
    Form form;
    void write(ByteWriter& out, const auto& value) const { form.write(out, value); }
    void read(ByteReader& in, auto& value) const {
        if (!in.done()) form.read(in, value);
    }
};

/// A vector, or a map with each plain key before its value. One that is not counted takes all the bytes that are left.
template <class Form>
struct List {
    bool is_counted;
    Form form;

    template <class Items>
    void write(ByteWriter& out, const Items& items) const {
        if (is_counted) out.count(items.size());
        for (const auto& item : items) {
            if constexpr (requires { typename Items::key_type; }) {
                Plain::write(out, item.first);
                form.write(out, item.second);
            } else {
                form.write(out, item);
            }
        }
    }

    template <class Items>
    void read(ByteReader& in, Items& items) const {
        const std::size_t count = is_counted ? in.count() : 0;
        for (std::size_t at = 0; is_counted ? at < count : !in.done(); ++at) {
            if constexpr (requires { typename Items::key_type; }) {
                typename Items::key_type key{};
                Plain::read(in, key);
                form.read(in, items[key]);
            } else {
                form.read(in, items.emplace_back());
            }
        }
    }
};

/// A single value with an encoding of its own.
template <class Value>
struct Custom {
    void (*write)(ByteWriter&, const Value&);
    Value (*parse)(ByteReader&);
    void read(ByteReader& in, Value& value) const { value = parse(in); }
};

/// Takes no bytes, and refuses a value unless what was read of it so far passes the test.
template <class Test>
struct Check {
    Test passes;
    void write(ByteWriter& /*out*/, const auto& /*value*/) const {}
    void read(ByteReader& in, const auto& value) const {
        if (!passes(value)) in.fail();
    }
};

template <class Pointer, class Form>
struct Member {
    Pointer pointer;
    Form form{};
    void write(ByteWriter& out, const auto& owner) const { form.write(out, owner.*pointer); }
    void read(ByteReader& in, auto& owner) const { form.read(in, owner.*pointer); }
};

/// Forms of one value, one after the other.
template <class... Forms>
struct Fields {
    boost::hana::basic_tuple<Forms...> forms;
    void write(ByteWriter& out, const auto& value) const {
        boost::hana::unpack(forms, [&](const Forms&... form) { (form.write(out, value), ...); });
    }
    void read(ByteReader& in, auto& value) const {
        boost::hana::unpack(forms, [&](const Forms&... form) { (form.read(in, value), ...); });
    }
};

template <class Part>
using FormOf = std::conditional_t<std::is_member_pointer_v<Part>, Member<Part, Plain>, Part>;

/// Each part is a form, or a pointer to a plain member.
template <class... Parts>
constexpr Fields<FormOf<Parts>...> fields(Parts... parts) {
    return {boost::hana::basic_tuple<FormOf<Parts>...>{FormOf<Parts>{parts}...}};
}

template <class Pointer, class Form>
constexpr Member<Pointer, Form> member(Pointer pointer, Form form) {
    return {pointer, form};
}

constexpr auto up_to(auto last) { return UpTo<decltype(last)>{last}; }
constexpr auto if_present(auto form) { return IfPresent<decltype(form)>{form}; }
constexpr auto maybe(auto form) { return fields(presence, if_present(form)); }
constexpr auto added(auto form) { return Added<decltype(form)>{form}; }
constexpr auto counted(auto form) { return List<decltype(form)>{true, form}; }
constexpr auto to_end(auto form) { return List<decltype(form)>{false, form}; }
constexpr auto check(auto passes) { return Check<decltype(passes)>{passes}; }

/// A whole state: its format's number, if it has one, and then `form`.
template <class Form>
struct Layout {
    std::optional<StoredFormat> format;
    const char* subject;  ///< What an error calls the state.
    Form form;

    [[nodiscard]] std::string pack(const auto& value) const {
        ByteWriter out = format ? format->writer() : ByteWriter{};
        form.write(out, value);
        return out.take();
    }

    /// Throws `corrupt` or `unsupported_format`. Members that are not stored stay as in `value`. Ignores extra bytes.
    template <class Value>
    Value unpack(std::string_view bytes, Value value = {}) const {
        ByteReader in = reader(bytes);
        form.read(in, value);
        return value;
    }

    [[nodiscard]] ByteReader reader(std::string_view bytes) const {
        return format ? format->reader(bytes, subject) : ByteReader{bytes, subject};
    }
};

constexpr auto layout(std::optional<StoredFormat> format, const char* subject, auto... parts) {
    return Layout<decltype(fields(parts...))>{format, subject, fields(parts...)};
}

}  // namespace weir::detail::stored
