#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weir/secrets/secret_gate.hpp>

namespace weir::detail::secrets {

struct VendorPrefix {
    std::string_view prefix;
    std::size_t token_bytes_min;
    std::string_view detector;  ///< Empty for a harmless word.
};

/// The first prefix that fits decides.
inline constexpr auto vendor_prefixes = std::to_array<VendorPrefix>({
    {"AKIA", 20, "aws-access-key-id"},
    {"ASIA", 20, "aws-access-key-id"},
    {"ghp_", 36, "github-token"},
    {"gho_", 36, "github-token"},
    {"ghu_", 36, "github-token"},
    {"ghs_", 36, "github-token"},
    {"ghr_", 36, "github-token"},
    {"github_pat_", 93, "github-token"},
    {"sk-proj-", 88, "openai-api-key"},
    {"sk-ant-", 108, "anthropic-api-key"},
    {"sk-learn", 0, ""},
    {"sk-image", 0, ""},
    {"sk-lego", 0, ""},
    {"sk-base", 0, ""},
    {"sk-misc", 0, ""},
    {"sk-", 30, "openai-api-key"},
    {"sk_live_", 30, "stripe-secret-key"},
    {"rk_live_", 30, "stripe-restricted-key"},
    {"xoxa-", 40, "slack-token"},
    {"xoxb-", 40, "slack-token"},
    {"xoxp-", 40, "slack-token"},
    {"xoxr-", 40, "slack-token"},
    {"xoxs-", 40, "slack-token"},
    {"AGE-SECRET-KEY-", 60, "age-secret-key"},
    {"fm2_", 20, "fly-token"},
    {"vercel_", 20, "vercel-token"},
});

constexpr bool is_lower_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }
constexpr bool is_alphanumeric(char c) { return is_lower_or_digit(c) || (c >= 'A' && c <= 'Z'); }
constexpr bool is_in_token(char c) { return c != ' ' && (c < '\t' || c > '\r'); }
constexpr bool is_base64(char c) { return is_alphanumeric(c) || c == '+' || c == '/' || c == '='; }
constexpr bool is_base64url(char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '='; }

/// Where the run of characters that pass `test` ends, from `at`.
constexpr std::size_t run_end(std::string_view text, std::size_t at, bool (*test)(char)) {
    while (at < text.size() && test(text[at])) ++at;
    return at;
}

/// Such as `vercel_deploy_settings.py:12`: short lower-case words, a known extension, then only a line or punctuation.
constexpr bool is_source_file_name(std::string_view token) {
    constexpr std::size_t file_name_bytes_max = 255;
    constexpr std::size_t word_bytes_max = 20;
    constexpr auto extensions = std::to_array<std::string_view>(
        {".c",   ".cc",  ".cpp", ".cs", ".go", ".h",  ".hpp", ".java", ".js", ".json", ".jsx",  ".kt", ".md",
         ".mjs", ".php", ".py",  ".rb", ".rs", ".sh", ".sql", ".toml", ".ts", ".tsx",  ".yaml", ".yml"});
    if (token.size() > file_name_bytes_max) return false;
    token = token.substr(0, token.find_last_not_of("0123456789.,:;!?)]'\"`") + 1);
    for (std::size_t at = 0; at < token.size(); ++at) {
        const std::size_t end = run_end(token, at, is_lower_or_digit);
        if (end - at > word_bytes_max) return false;
        if (end < token.size() && std::string_view{"_-./"}.find(token[end]) == std::string_view::npos) return false;
        at = end;
    }
    return std::any_of(extensions.begin(), extensions.end(),
                       [&](std::string_view end) { return token.ends_with(end); });
}

/// Finds the leftmost credential. No byte is looked at more than a fixed number of times.
class Scanner {
public:
    explicit Scanner(std::string_view text) : text_{text} {}

    std::optional<SecretMatch> find() {
        for (std::size_t at = 0; at < text_.size(); ++at) {
            std::optional<SecretMatch> found;
            if (text_[at] == '-') {
                found = private_key(at);
            } else if (text_[at] == ':') {
                found = url_password(at);
            } else if (is_alphanumeric(text_[at]) && (at == 0 || !is_alphanumeric(text_[at - 1]))) {
                found = text_[at] == 'e' ? web_token(at) : vendor_token(at);
            }
            if (found) return found;
        }
        return std::nullopt;
    }

private:
    [[nodiscard]] bool has(std::size_t at, std::string_view word) const { return text_.substr(at).starts_with(word); }

    [[nodiscard]] SecretMatch match(std::string_view detector, std::size_t start, std::size_t end,
                                    std::size_t shown_max = 6) const {
        const std::string_view secret = text_.substr(start, end - start);
        const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
        const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80; };
        std::string mask{secret.substr(0, run_end(secret.substr(0, shown_max), 0, is_printable))};
        mask += "..." + std::to_string(std::count_if(secret.begin(), secret.end(), starts_character)) + "chars";
        return {detector, start, secret.size(), std::move(mask)};
    }

    std::optional<SecretMatch> vendor_token(std::size_t at) {
        if (constexpr std::string_view fly = "FlyV1 "; has(at, fly)) {
            const std::size_t end = run_end(text_, at + fly.size(), is_in_token);
            if (end - at >= fly.size() + 4) return match("fly-token", at, end);
        }
        for (const VendorPrefix& vendor : vendor_prefixes) {
            if (vendor.prefix.front() != text_[at] || !has(at, vendor.prefix)) continue;
            if (token_end_ <= at) token_end_ = run_end(text_, at, is_in_token);
            const std::string_view token = text_.substr(at, token_end_ - at);
            if (vendor.detector.empty() || token.size() < vendor.token_bytes_min || is_source_file_name(token)) break;
            return match(vendor.detector, at, token_end_);
        }
        return std::nullopt;
    }

    std::optional<SecretMatch> web_token(std::size_t at) {
        constexpr std::size_t part_bytes_min = 10;
        // A later start in a first part that failed has the same sequel, and fails too.
        if (at < failed_part_end_ || !has(at, "eyJ")) return std::nullopt;
        const std::size_t first_end = failed_part_end_ = run_end(text_, at, is_base64url);
        if (first_end - at < part_bytes_min || !has(first_end, ".eyJ")) return std::nullopt;
        const std::size_t second_end = run_end(text_, first_end + 1, is_base64url);
        if (second_end - first_end - 1 < part_bytes_min || !has(second_end, ".")) return std::nullopt;
        const std::size_t end = run_end(text_, second_end + 1, is_base64url);
        if (end == second_end + 1) return std::nullopt;
        return match("jwt", at, end);
    }

    [[nodiscard]] std::optional<SecretMatch> url_password(std::size_t at) const {
        if (at == 0 || !is_alphanumeric(text_[at - 1]) || !has(at, "://")) return std::nullopt;
        const auto is_in_authority = [](char c) { return is_in_token(c) && c != '/' && c != '?' && c != '#'; };
        const std::size_t end = run_end(text_, at + 3, is_in_authority);
        const std::string_view authority = text_.substr(at + 3, end - at - 3);
        const std::size_t colon = authority.find(':');
        const std::size_t host = authority.rfind('@') + 1;  // 0 without one
        if (colon == std::string_view::npos || colon + 2 >= host || host == authority.size()) return std::nullopt;
        std::size_t start = at;
        while (start > 0 && (is_alphanumeric(text_[start - 1]) || text_[start - 1] == '+')) --start;
        return match("url-userinfo", start, end, std::min<std::size_t>(6, at + 3 - start));
    }

    [[nodiscard]] std::optional<SecretMatch> private_key(std::size_t at) const {
        constexpr std::string_view begin = "-----BEGIN ";
        constexpr std::size_t label_bytes_max = 64;
        if (!has(at, begin)) return std::nullopt;
        const std::string_view line = text_.substr(at + begin.size(), label_bytes_max);
        const std::string_view label = line.substr(0, line.find("-----"));
        if (label.size() == line.size() || label.find("PRIVATE KEY") == std::string_view::npos) return std::nullopt;
        // Each block is searched only up to the next one.
        const std::size_t start = at + begin.size() + label.size() + 5;
        const std::string_view block = text_.substr(start, text_.find(begin, start) - start);
        const std::string end_line = "-----END " + std::string{label} + "-----";
        const std::size_t end = block.find(end_line);
        const std::size_t size = end != std::string_view::npos ? end + end_line.size() : base64_line_end(block);
        if (size == 0) return std::nullopt;
        return match("pem-private-key", at, start + size);
    }

    /// Where a PEM block's first line of data ends, or 0 if what follows its headers is something else.
    static std::size_t base64_line_end(std::string_view block) {
        constexpr std::size_t line_bytes_min = 40;
        const auto is_in_header = [](char c) { return c != '\n' && c != '\\'; };
        for (std::size_t at = 0; at < block.size();) {
            if (!is_in_token(block[at])) {
                ++at;
            } else if (block[at] == '\\') {  // an escaped line end, perhaps escaped again
                at = std::min(block.find_first_not_of('\\', at), block.size()) + 1;
            } else if (const std::size_t end = run_end(block, at, is_base64); end - at >= line_bytes_min) {
                return end;
            } else if (const std::size_t name_end = run_end(block, at, is_base64url);
                       block.substr(name_end).starts_with(": ")) {
                at = run_end(block, name_end, is_in_header);
            } else {
                break;
            }
        }
        return 0;
    }

    std::string_view text_;
    std::size_t token_end_ = 0;
    std::size_t failed_part_end_ = 0;
};

}  // namespace weir::detail::secrets
