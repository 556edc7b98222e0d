#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include <weir/core/detail/checks.hpp>

namespace weir::detail {

/// Where a server is. cpp-httplib reads no URL with a path, and takes one that it cannot read for a host's name.
struct ServerUrl {
    bool is_tls = false;
    std::string host{};  ///< An IPv6 address has no brackets.
    int port = 0;
    std::string path{};  ///< Without a slash at its end.

    /// Throws `invalid_argument`, whose message holds nothing of the URL.
    static ServerUrl parse(std::string_view rest) {
        ServerUrl url{.is_tls = rest.starts_with("https://")};
        require(url.is_tls || rest.starts_with("http://"), "the URL must start with http:// or https://");
        require(rest.find_first_of("@?#") == std::string_view::npos,
                "the URL must have no user, query or fragment: the token is given apart");
        require(std::all_of(rest.begin(), rest.end(), [](char c) { return c > ' ' && c <= '~'; }),
                "the URL holds a space, or a character that is not printable ASCII");
        rest.remove_prefix(rest.find("//") + 2);
        const std::size_t slash = std::min(rest.find('/'), rest.size());
        url.path = rest.substr(slash);
        url.path.erase(url.path.find_last_not_of('/') + 1);
        rest = rest.substr(0, slash);

        const bool is_bracketed = rest.starts_with('[') && rest.find(']') != std::string_view::npos;
        const std::size_t host_end = is_bracketed ? rest.find(']') + 1 : std::min(rest.find(':'), rest.size());
        url.host = is_bracketed ? rest.substr(1, host_end - 2) : rest.substr(0, host_end);
        require(!url.host.empty() && url.host.find_first_of("[]") == std::string::npos, "the URL has no valid host");
        rest.remove_prefix(host_end);

        url.port = url.is_tls ? 443 : 80;
        if (rest.empty()) return url;
        const auto [end, failure] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), url.port);
        require(rest.front() == ':' && failure == std::errc{} && end == rest.data() + rest.size() && url.port >= 1 &&
                    url.port <= 65'535,
                "the URL's port must be a number from 1 to 65535");
        return url;
    }
};

}  // namespace weir::detail
