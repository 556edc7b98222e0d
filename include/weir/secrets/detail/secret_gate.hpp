#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <weir/core/detail/linkage.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/policies/detail/cbor_walk.hpp>
#include <weir/policies/detail/json_text.hpp>
#include <weir/secrets/detail/detectors.hpp>
#include <weir/secrets/secret_gate.hpp>

namespace weir {
namespace detail::secrets {

/// Scans each string and member name of JSON text once it is unescaped, and stops at the first match.
struct JsonStrings {
    std::optional<SecretMatch> found{};

    bool string(const std::string& text) { return !(found = find_secret(text)); }
    bool key(const std::string& text) { return string(text); }

    static bool null() { return true; }
    static bool boolean(bool /*value*/) { return true; }
    static bool number_integer(Json::number_integer_t /*value*/) { return true; }
    static bool number_unsigned(Json::number_unsigned_t /*value*/) { return true; }
    static bool number_float(Json::number_float_t /*value*/, const std::string& /*text*/) { return true; }
    static bool binary(const Json::binary_t& /*value*/) { return true; }
    static bool start_object(std::size_t /*size*/) { return true; }
    static bool end_object() { return true; }
    static bool start_array(std::size_t /*size*/) { return true; }
    static bool end_array() { return true; }
    static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) {
        return false;
    }
};

/// In JSON and CBOR nothing need separate two strings, so each is scanned alone. All else is scanned as text.
inline std::optional<SecretMatch> find_in_content(std::string_view content, std::string_view encoding) {
    if (encoding == json_encoding) {
        JsonStrings strings;
        const bool parsed = Json::sax_parse(content.data(), content.data() + content.size(), &strings);
        if (parsed || strings.found) return strings.found;
    } else if (encoding == cbor_encoding) {
        std::optional<SecretMatch> found;
        try {
            walk_cbor(content, std::numeric_limits<std::size_t>::max(), [&](std::string_view text) {
                if (!found) found = find_secret(text);
            });
            return found;
        } catch (const Error&) {
            return found ? found : find_secret(content);
        }
    }
    return find_secret(content);
}

inline void refuse_match(const std::optional<SecretMatch>& match, const PendingWrite& write, std::string_view part) {
    if (!match) return;
    const std::string location =
        fmt::format("{}[{}].{}", write.member ? "member" : "note", write.member.value_or(write.index), part);
    throw Error{Errc::secret_detected,
                fmt::format("{} holds a credential ({})", location, match->detector),
                {{"detector", std::string{match->detector}}, {"location", location}, {"mask", match->mask}}};
}

}  // namespace detail::secrets

WEIR_INLINE std::optional<SecretMatch> find_secret(std::string_view text) {
    return detail::secrets::Scanner{text}.find();
}

WEIR_INLINE void secret_gate(const PendingWrite& write) {
    using namespace detail::secrets;
    const std::string_view member_part = write.target == PendingWrite::Target::entry ? "record" : "doc";
    refuse_match(find_in_content(write.content, write.encoding), write, write.member ? member_part : "content");
    if (write.tags) {
        for (const std::string& tag : *write.tags) refuse_match(find_secret(tag), write, "tags");
    }
    for (const auto& [name, value] : write.headers) {
        refuse_match(find_secret(name), write, "headers");
        refuse_match(find_secret(value), write, "headers");
    }
}

}  // namespace weir
