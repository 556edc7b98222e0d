#pragma once

#include <fmt/format.h>
#include <boost/hana/adapt_struct.hpp>
#include <boost/hana/define_struct.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <weir/core/detail/checks.hpp>
#include <weir/core/error.hpp>
#include <weir/core/limits.hpp>
#include <weir/policies/codec.hpp>
#include <weir/policies/detail/decoding.hpp>
#include <weir/policies/detail/sax_reader.hpp>
#include <weir/policies/detail/typed_mapping.hpp>
#include <weir/policies/detail/typed_text.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// The name under which an event is stored: its static member `type_name`. Specialise this for a struct that you
/// cannot edit. It is never taken from the C++ name, so that a struct can be renamed.
template <class Event>
inline constexpr std::string_view event_type_name = [] {
    if constexpr (requires { std::string_view{Event::type_name}; }) {
        return std::string_view{Event::type_name};
    } else {
        return std::string_view{};
    }
}();

/// Stores Boost.Hana structs as JSON objects, with the event's declared type name as the entry's kind. Reading ignores
/// unknown members and leaves missing optional ones empty. JsonCodec reads what this writes.
template <class... Events>
struct TypedCodec {
private:
    static constexpr bool are_structs = sizeof...(Events) > 0 && (detail::typed::Struct<Events> && ...);
    static constexpr bool are_mapped = are_structs && (detail::typed::is_mapped<Events>() && ...);

    static_assert(are_structs, "weir: TypedCodec needs one or more default-constructible Boost.Hana structs");
    static_assert(!are_structs || are_mapped,
                  "weir: a member of a typed event must be a bool, number, scoped enum, string, Timestamp, Uuid, Json "
                  "or Hana struct, or an optional, vector or string-keyed map of those");
    static_assert(!are_structs || detail::typed::are_distinct_names({event_type_name<Events>...}),
                  "weir: each typed event needs a static constexpr type_name that no other event of the codec has");

public:
    using Record = std::variant<Events...>;

    static Encoded encode(const Record& record, const Limits& limits) {
        detail::require(!record.valueless_by_exception(), "the record holds no event");
        return std::visit([&](const auto& event) { return encode_event(event, limits); }, record);
    }

    static Record decode(const Encoded& stored) { return decode_with<detail::typed::SaxReader>(stored); }

protected:
    template <class Reader>
    static Record decode_with(const Encoded& stored) {
        detail::require_encoding(stored, detail::json_encoding);
        Record record;
        if ((decode_as<Reader, Events>(stored, record) || ...)) return record;
        throw Error{Errc::codec_mismatch,
                    fmt::format("its kind '{}' is none of this codec's events", stored.kind),
                    {{"kind", stored.kind}}};
    }

private:
    template <class Event>
    static Encoded encode_event([[maybe_unused]] const Event& event, [[maybe_unused]] const Limits& limits) {
        Encoded encoded{.encoding = std::string{detail::json_encoding}, .kind = std::string{event_type_name<Event>}};
        // An unfit type has had its sentence, and gets no further errors.
        if constexpr (are_mapped) {
            auto text = detail::typed::TextWriter::text_of(event, limits);
            encoded.bytes = text ? std::move(*text) : JsonCodec::encode(detail::typed::write(event, {}), limits).bytes;
        }
        return encoded;
    }

    template <class Reader, class Event>
    static bool decode_as(const Encoded& stored, [[maybe_unused]] Record& record) {
        if (stored.kind != event_type_name<Event>) return false;
        if constexpr (are_mapped) {
            if (detail::typed::fill<Reader>(stored.bytes, record.template emplace<Event>())) return true;
            Json object = JsonCodec::decode(stored);
            record.template emplace<Event>(detail::typed::read<Event>(object, {}));
        }
        return true;
    }
};

}  // namespace weir
