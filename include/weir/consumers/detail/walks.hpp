#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weir/consumers/detail/loads.hpp>
#include <weir/feed/detail/follow.hpp>

namespace weir::detail {

/// Visits the feed's rows from the one that `from` stands in up to version `until`, while `visit` returns true.
inline void for_each_run(const AnyPort& port, const Position& from, std::int64_t until, const Call& call,
                         const std::function<bool(const FeedRun&)>& visit) {
    ReadRuns read{.ns = port.ns,
                  .version = from.version + (from.complete ? 1 : 0),
                  .run = from.run,
                  .until = until,
                  .limit = 1'000};
    while (read.version <= until) {
        const std::vector<FeedRun> rows = port.perform(read, call);
        for (const FeedRun& run : rows) {
            if (run.has_head && !visit(run)) return;
        }
        if (rows.size() < read.limit) return;
        read.version = rows.back().version;
        read.run = rows.back().run + 1;
    }
}

/// The heads of a stream's shards, by id, as a rule in one statement. It may also hold some of other streams, which
/// lie between them: each page starts at a shard of this one, and has room for only a few strangers.
inline std::map<std::string, Head> load_shard_heads(const AnyPort& heads, const StreamDescription& stream,
                                                    const Call& call) {
    constexpr std::int64_t strangers_max = 32;
    std::map<std::string, Head> found;
    for (auto next = stream.shards.begin(); next != stream.shards.end();) {
        const std::string& last = stream.shards.back().id;
        const auto differs = std::mismatch(last.begin(), last.end(), next->id.begin(), next->id.end()).first;
        ListHeads list = heads_under(heads, shard_address(std::string{last.begin(), differs}),
                                     (stream.shards.end() - next) + strangers_max);
        // Ids are of one length, so only a few lie between this and the shard's own.
        list.after = shard_address(next->id.substr(0, next->id.size() - 1));
        if (!found.empty()) list.after->name = std::max(list.after->name, found.rbegin()->first);
        if (list.after->name < list.prefix) list.after.reset();
        const ListHeads::Result page = heads.list(std::move(list), call);
        for (const ListedHead& listed : page.heads) found.emplace(listed.address.name, listed.head);
        if (!page.more) break;
        while (next != stream.shards.end() && next->id <= found.rbegin()->first) ++next;
    }
    return found;
}

}  // namespace weir::detail
