#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/uuids.hpp>
#include <weir/policies/detail/json_codec.hpp>
#include <weir/replication/detail/marks.hpp>

// The body of each request and response is one line of JSON, and then a chunk or nothing.

namespace weir::detail::wire {

inline constexpr std::string_view push_begin = "push/begin";
inline constexpr std::string_view push_chunk = "push/chunk";
inline constexpr std::string_view pull_begin = "pull/begin";
inline constexpr std::string_view pull_chunk = "pull/chunk";
inline constexpr std::string_view pull_acknowledge = "pull/acknowledge";

inline std::string body_of(const Json& fields, std::string_view chunk = {}) {
    std::string body = fields.dump(-1, ' ', false, Json::error_handler_t::replace);
    body.reserve(body.size() + 1 + chunk.size());
    body.append("\n").append(chunk);
    return body;
}

/// The members of a JSON object from the other side. It ignores those that it is not asked for, and throws
/// `invalid_argument` for one that is missing or of another type.
class Fields {
public:
    explicit Fields(Json json) : json_(std::move(json)) {
        require(json_.is_object(), "the sync message is no JSON object");
    }

    [[nodiscard]] bool has(const char* name) const { return json_.contains(name); }

    [[nodiscard]] const Json& at(const char* name, bool (Json::*is_right)() const noexcept) const {
        const auto found = json_.find(name);
        if (found == json_.end() || !((*found).*is_right)()) fail(name);
        return *found;
    }

    [[nodiscard]] std::string text(const char* name) const { return at(name, &Json::is_string).get<std::string>(); }
    [[nodiscard]] bool flag(const char* name) const { return has(name) && at(name, &Json::is_boolean).get<bool>(); }

    [[nodiscard]] std::int64_t number(const char* name, std::int64_t most = counter_max) const {
        const auto value = at(name, &Json::is_number_unsigned).get<std::uint64_t>();
        if (value > static_cast<std::uint64_t>(most)) fail(name);
        return static_cast<std::int64_t>(value);
    }

    [[nodiscard]] Uuid site(const char* name) const {
        const Uuid id = parse_uuid(text(name)).value_or(Uuid{});
        if (id == Uuid{}) fail(name);
        return id;
    }

private:
    [[noreturn]] static void fail(const char* name) {
        throw Error{Errc::invalid_argument, fmt::format("the sync message has no valid \"{}\"", name)};
    }

    Json json_;
};

/// The line of a body, which may be `line_bytes_max` long.
inline Fields fields_of(std::string_view body, std::size_t line_bytes_max) {
    const std::string_view line = body.substr(0, body.find('\n'));
    require_within(line.size(), line_bytes_max, "bytes in the first line of the sync message");
    require(json_text_depth(line) <= 8, "the sync message is nested too deeply");
    return Fields{parse_json(line, Errc::invalid_argument)};
}

inline std::string_view chunk_of(std::string_view body) {
    const std::size_t end = body.find('\n');
    return end == std::string_view::npos ? std::string_view{} : body.substr(end + 1);
}

}  // namespace weir::detail::wire
