#include "sync_tokens.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <system_error>

#include <weir/sync_protocol.hpp>

#include "input.hpp"

namespace weirctl {

constexpr std::size_t token_line_bytes_max = std::size_t{16} << 10U;

std::vector<weir::SyncGrant> read_grants(const std::string& path) try {
    LineReader lines{path, token_line_bytes_max};
    std::vector<weir::SyncGrant> grants;
    std::map<std::string, std::int64_t> first_lines;
    while (const std::optional<std::string> line = lines.next()) {
        try {
            grants.push_back(weir::SyncGrant::parse(*line));
        } catch (const weir::Error& error) {
            throw std::runtime_error{fmt::format("line {}: {}{}", lines.number(), error.what(), hint_for(*line))};
        }
        if (const auto [first, is_new] = first_lines.emplace(grants.back().token, lines.number()); !is_new) {
            throw std::runtime_error{
                fmt::format("line {}: its token is that of line {}", lines.number(), first->second)};
        }
    }
    if (grants.empty()) throw std::runtime_error{"it holds no token"};
    return grants;
} catch (const std::system_error& error) {
    throw std::runtime_error{"the tokens file cannot be read: " + error.code().message()};
} catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("the tokens file: {}", error.what())};
}

std::string read_token(const std::string& path) try {
    LineReader lines{path, token_line_bytes_max};
    std::string token = lines.next().value_or("");
    token.erase(token.find_last_not_of(" \t\r") + 1);
    token.erase(0, token.find_first_not_of(" \t\r"));
    if (token.empty()) throw std::runtime_error{"it holds no token"};
    if (lines.next() || (token.starts_with('{') && weir::Json::accept(token)))
        throw std::runtime_error{"it must hold one token and nothing else, unlike the server's tokens file"};
    return token;
} catch (const std::system_error& error) {
    // Whoever gives the token in place of its file must not find it in a log.
    throw std::runtime_error{"the token file cannot be read: " + error.code().message()};
} catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("the token file: {}", error.what())};
}

}  // namespace weirctl
