#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/feed_reads.hpp>
#include <weir/storage/workspace.hpp>

namespace weir::detail::mongodb {

/// Deletes and blanks the entries of one namespace, and gives their bytes back.
inline void apply_removals(Link& link, std::string_view ns, const Workspace& workspace, Statements& deletes) {
    std::vector<const StagedRemoval*> removals;
    std::vector<EntryRange> ranges;
    for (const StagedRemoval& removal : workspace.removals) {
        if (removal.lock->ns != ns) continue;
        removals.push_back(&removal);
        ranges.push_back({removal.lock->slot.head.id, removal.range});
    }
    std::map<const HeldLock*, std::int64_t> refunds;
    std::set<Place> counted;
    std::set<std::size_t> with_parts;
    visit_ranges(link, ns, ranges, {{"size", 1}, {"split_at", 1}}, [&](std::size_t at, std::int64_t seq, View entry) {
        if (!counted.emplace(ranges[at].head_id, seq).second) return;
        for (const HeldLock* charged : {removals[at]->lock, removals[at]->quota})
            refunds[charged] += entry["size"].integer();
        if (entry["split_at"]) with_parts.insert(at);
    });
    Bson content;
    for (const char* name : {"kind", "encoding", "attributes", "payload", "vectors", "vector_size", "split_at"})
        content.add(name, 1);
    const Bson blank{{"$set", Bson{{"status", static_cast<int>(EntryState::erased)}, {"size", 0}}},
                     {"$unset", content}};
    Statements updates{link, Statements::Verb::update};
    for (std::size_t at = 0; at < ranges.size(); ++at) {
        Bson keys = keys_of_entries(ns, ranges[at].head_id, ranges[at].range);
        removals[at]->keep_place ? updates.update(ns, std::move(keys), blank, true)
                                 : deletes.remove(ns, std::move(keys));
        if (with_parts.contains(at)) deletes.remove(ns, keys_of_parts(ns, ranges[at].head_id, ranges[at].range));
    }
    for (const auto& [lock, bytes] : refunds) {
        if (lock != nullptr && lock->slot.exists && bytes > 0)
            updates.update(ns, key_is(head_key(ns, *lock->address)), Bson{{"$inc", Bson{{"bytes", -bytes}}}});
    }
    updates.send();
}

}  // namespace weir::detail::mongodb
