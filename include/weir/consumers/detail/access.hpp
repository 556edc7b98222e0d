#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weir/consumers/detail/loads.hpp>
#include <weir/feed/follow.hpp>

namespace weir {

/// A store that can keep consumer groups.
template <class Backend>
concept ConsumerBackend = FeedBackend<Backend> && Performs<Backend, detail::AwaitCommit>;

namespace detail {

/// What groups need of a Port, without its backend's type, so that their logic is no template.
struct GroupAccess {
    template <class Backend>
    explicit GroupAccess(const Port<Backend>& port)
        : heads{port},
          scan{[port](const Position& from, const ScanOptions& options, const Call& call) {
              return scan_feed(port, from, options, call);
          }},
          feed_end{[port](const Call& call) { return number_all(port, call); }},
          checked{[port](const Position& position, const Call& call) {
              return checked_position(port, number_all(port, call), position, call);
          }},
          runs{[port](ReadRuns read, const Call& call) {
              read.ns = port.ns;
              return port.perform(read, call);
          }},
          waiter{[port] { return std::make_unique<CommitWaiter>(port); }},
          client_clock{port.core->clock},
          single_writer{port.core->traits.single_writer},
          read_only{port.core->traits.read_only} {
        static_assert(ConsumerBackend<Backend>,
                      "weir: consumer groups need a backend that serves the feed and can await a commit");
    }

    TableAccess heads;
    std::function<Scan(const Position&, const ScanOptions&, const Call&)> scan;
    std::function<FeedState(const Call&)> feed_end;
    std::function<Position(const Position&, const Call&)> checked;
    std::function<std::vector<FeedRun>(ReadRuns, const Call&)> runs;
    std::function<std::unique_ptr<CommitWaiter>()> waiter;
    ClockReader client_clock;  ///< Empty when the database's clock is in use.
    bool single_writer = false;
    bool read_only = false;
};

/// Visits the feed's rows from the one that `from` stands in up to version `until`, while `visit` returns true.
inline void for_each_run(const GroupAccess& port, const Position& from, std::int64_t until, const Call& call,
                         const std::function<bool(const FeedRun&)>& visit) {
    ReadRuns read{.version = from.version + (from.complete ? 1 : 0), .run = from.run, .until = until, .limit = 1'000};
    while (read.version <= until) {
        const std::vector<FeedRun> rows = port.runs(read, call);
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
inline std::map<std::string, Head> load_shard_heads(const TableAccess& heads, const StreamDescription& stream,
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

}  // namespace detail
}  // namespace weir
