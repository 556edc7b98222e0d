#pragma once

// What the verbs of replication share.

#include <cstddef>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <weir/replication.hpp>

#include "verb.hpp"

namespace weirctl::replication {

inline std::optional<weir::Uuid> site_option(const Invocation& call, const std::string& name) {
    if (!call.has(name)) return std::nullopt;
    const std::optional<weir::Uuid> site = weir::parse_uuid(call.text(name));
    if (!site) throw std::invalid_argument{name + " takes a site id, as `weirctl site` prints it"};
    return site;
}

inline std::optional<weir::SiteFilter> filter_option(const Invocation& call) {
    const auto only = site_option(call, "--only-site");
    const auto except = site_option(call, "--except-site");
    if (only && except) throw std::invalid_argument{"give --only-site or --except-site, not both"};
    if (only) return weir::SiteFilter::only(*only);
    if (except) return weir::SiteFilter::all_but(*except);
    return std::nullopt;
}

inline std::optional<std::size_t> size_option(const Invocation& call, const std::string& name) {
    const std::optional<std::int64_t> value = call.integer(name);
    if (!value) return std::nullopt;
    return static_cast<std::size_t>(*value);
}

inline Line& add_watermark(Line& line, const weir::Watermark& watermark) {
    return line.add("watermark", watermark.version()).add("position", watermark.to_string());
}

/// Names on standard error, once each, what a prefix kept out.
class LeftOut {
public:
    void tell(const std::vector<std::string>& names) {
        for (const std::string& name : names) {
            if (told_.size() == weir::left_out_max || !told_.insert(name).second) continue;
            print_error(fmt::format("left out '{}', which lies outside the prefix{}", name,
                                    told_.size() == weir::left_out_max ? "; no further names are listed" : ""));
        }
    }

private:
    std::set<std::string> told_;
};

inline const Parameter only_site = text("--only-site", "Only what this site wrote");
inline const Parameter except_site = text("--except-site", "All but what this site wrote");
inline const Parameter chunk_bytes = integer("--chunk-bytes", "The size of a chunk, from 4096 to 33554432", 1);
inline const Parameter window_bytes =
    integer("--max-window-bytes", "End a window at the next version past this size", 1);
inline const Parameter allowed_prefix = text("--allowed-prefix", "Refuse streams and keys outside this prefix");
inline const Parameter accept_loss = flag("--accept-loss", "Go on past entries that the source has removed");
inline const Parameter only_prefix = text("--prefix", "Only the streams and keys that start with this");
inline const Parameter zstd = flag("--zstd", "Compress the chunks");

}  // namespace weirctl::replication
