#pragma once

#include <bson/bson.h>

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include <weir/core/error.hpp>

namespace weir::detail::mongodb {

template <auto Destroy>
struct Destroyer {
    void operator()(auto* owned) const { Destroy(owned); }
};
template <class Native, auto Destroy>
using Owned = std::unique_ptr<Native, Destroyer<Destroy>>;

/// A template argument loses the alignment that `bson_t` has as a typedef.
inline void destroy_bson(void* document) { bson_destroy(static_cast<bson_t*>(document)); }
using OwnedBson = Owned<struct _bson_t, destroy_bson>;

struct Bytes {
    std::string_view data;
};

/// A BSON timestamp: a tick of the cluster's clock. The server replaces a zero one at the top of a new document.
struct Tick {
    std::uint32_t seconds = 0;
    std::uint32_t increment = 0;

    auto operator<=>(const Tick&) const = default;
};

class View;

/// A value inside a document that somebody else owns. One that is absent, or of another type, reads as empty or 0.
class Element {
public:
    Element() = default;
    explicit Element(const bson_iter_t& at) : at_{at}, found_{true} {}

    explicit operator bool() const { return found_; }

    [[nodiscard]] std::int64_t integer() const {
        if (!found_) return 0;
        return BSON_ITER_HOLDS_DATE_TIME(&at_) ? bson_iter_date_time(&at_) : bson_iter_as_int64(&at_);
    }

    /// Of a string or of binary data.
    [[nodiscard]] std::string_view text() const {
        std::uint32_t size = 0;
        const std::uint8_t* bytes = nullptr;
        if (found_ && BSON_ITER_HOLDS_UTF8(&at_)) {
            const char* text = bson_iter_utf8(&at_, &size);
            return {text, size};
        }
        if (found_) bson_iter_binary(&at_, nullptr, &size, &bytes);
        return {reinterpret_cast<const char*>(bytes), size};
    }

    [[nodiscard]] Tick tick() const {
        Tick tick;
        if (found_) bson_iter_timestamp(&at_, &tick.seconds, &tick.increment);
        return tick;
    }

    /// Of a document or an array.
    [[nodiscard]] View inner() const;

private:
    bson_iter_t at_{};
    bool found_ = false;
};

/// A document or array that somebody else owns.
class View {
public:
    View() = default;
    View(const std::uint8_t* data, std::uint32_t size) : data_{data}, size_{size} {}
    explicit View(const bson_t& document) : View{bson_get_data(&document), document.len} {}

    [[nodiscard]] Element operator[](const char* name) const {
        bson_iter_t at;
        return start(at) && bson_iter_find(&at, name) ? Element{at} : Element{};
    }

    /// Calls `visit(name, element)` until it returns false. Says whether it got to the end.
    template <class Visit>
    bool each(Visit visit) const {
        bson_iter_t at;
        for (const bool started = start(at); started && bson_iter_next(&at);) {
            if (!visit(std::string_view{bson_iter_key(&at), bson_iter_key_len(&at)}, Element{at})) return false;
        }
        return true;
    }

    /// Points a document of the driver's here.
    bool lend(bson_t& document) const { return data_ != nullptr && bson_init_static(&document, data_, size_); }

private:
    bool start(bson_iter_t& at) const { return data_ != nullptr && bson_iter_init_from_data(&at, data_, size_); }

    const std::uint8_t* data_ = nullptr;
    std::uint32_t size_ = 0;
};

inline View Element::inner() const {
    std::uint32_t size = 0;
    const std::uint8_t* data = nullptr;
    if (found_ && BSON_ITER_HOLDS_ARRAY(&at_)) bson_iter_array(&at_, &size, &data);
    if (found_ && BSON_ITER_HOLDS_DOCUMENT(&at_)) bson_iter_document(&at_, &size, &data);
    return {data, size};
}

class Array;
class Bson;

/// A value to append. It only refers to its source. Text is always a value, and never becomes a field's name.
struct Value {
    // NOLINTBEGIN(google-explicit-constructor, hicpp-explicit-conversions): documents are written as literals.
    Value(std::integral auto number) : held{static_cast<std::int64_t>(number)} {}
    Value(bool flag) : held{flag} {}
    Value(const char* text) : held{std::string_view{text}} {}
    Value(std::string_view text) : held{text} {}
    Value(const std::string& text) : held{std::string_view{text}} {}
    Value(Bytes bytes) : held{bytes} {}
    Value(Tick tick) : held{tick} {}
    Value(View view) : held{view} {}
    Value(const Bson& document);
    Value(const Array& array) : held{&array} {}
    // NOLINTEND(google-explicit-constructor, hicpp-explicit-conversions)

    std::variant<std::int64_t, bool, std::string_view, Bytes, Tick, View, const Array*> held;
};

struct Field {
    const char* name;
    Value value;
};

class Bson {
public:
    Bson() = default;
    Bson(std::initializer_list<Field> fields) {
        for (const Field& field : fields) add(field.name, field.value);
    }

    /// A copy.
    explicit Bson(View source) {
        if (bson_t lent; source.lend(lent)) bson_concat(native(), &lent);
    }

    Bson& add(const char* name, const Value& value) {
        if (!std::visit([&](const auto& held) { return append(name, held); }, value.held))
            throw Error{Errc::invalid_argument, "a value is too large for MongoDB"};
        return *this;
    }

    /// Leaves out what reads the same when it is absent.
    Bson& add_if(bool wanted, const char* name, const Value& value) { return wanted ? add(name, value) : *this; }

    [[nodiscard]] bson_t* native() const { return document_.get(); }
    [[nodiscard]] View view() const { return View{*native()}; }
    [[nodiscard]] std::size_t size() const { return document_->len; }

private:
    bool append(const char* name, std::int64_t number) { return bson_append_int64(native(), name, -1, number); }
    bool append(const char* name, bool flag) { return bson_append_bool(native(), name, -1, flag); }
    bool append(const char* name, Tick tick) {
        return bson_append_timestamp(native(), name, -1, tick.seconds, tick.increment);
    }
    bool append(const char* name, std::string_view text) {
        return bson_append_utf8(native(), name, -1, text.empty() ? "" : text.data(), static_cast<int>(text.size()));
    }
    bool append(const char* name, Bytes bytes) {
        const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data.empty() ? "" : bytes.data.data());
        return bson_append_binary(native(), name, -1, BSON_SUBTYPE_BINARY, data,
                                  static_cast<std::uint32_t>(bytes.data.size()));
    }
    bool append(const char* name, View view) {
        bson_t inner;
        return view.lend(inner) && bson_append_document(native(), name, -1, &inner);
    }
    bool append(const char* name, const Array* array);

    OwnedBson document_{bson_new()};
};

class Array {
public:
    Array() = default;
    Array(std::initializer_list<Value> values) {
        for (const Value& value : values) add(value);
    }

    Array& add(const Value& value) {
        members_.add(std::to_string(count_++).c_str(), value);
        return *this;
    }

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] const Bson& members() const { return members_; }

private:
    Bson members_;
    std::size_t count_ = 0;
};

inline Value::Value(const Bson& document) : held{document.view()} {}

inline bool Bson::append(const char* name, const Array* array) {
    return bson_append_array(native(), name, -1, array->members().native());
}

/// A reply that the driver fills in.
class Reply {
public:
    Reply() { bson_init(&reply_); }
    Reply(const Reply&) = delete;
    Reply& operator=(const Reply&) = delete;
    ~Reply() { bson_destroy(&reply_); }

    [[nodiscard]] bson_t* to_fill() {
        bson_destroy(&reply_);
        return &reply_;
    }
    [[nodiscard]] const bson_t& native() const { return reply_; }
    [[nodiscard]] Element operator[](const char* name) const { return View{reply_}[name]; }

private:
    bson_t reply_{};
};

}  // namespace weir::detail::mongodb
