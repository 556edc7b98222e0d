#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/feed_reads.hpp>
#include <weir/backends/mongodb/setup.hpp>
#include <weir/storage/site_reset.hpp>

namespace weir::detail::mongodb {

inline ReadAgedRuns::Result execute(Link& link, const ReadAgedRuns& read) {
    return untorn(link, [&] {
        Bson keys = read.backwards
                        ? keys_between(key_of(Sort::feed, read.ns), key_of(Sort::feed, read.ns, read.version, read.run))
                        : keys_of_runs(read.ns, read.version, read.run, read.until);
        ReadAgedRuns::Result runs;
        std::vector<Place> places;
        for (FeedRun& run : find_runs(link, read.ns, std::move(keys), read.limit, read.backwards)) {
            places.emplace_back(run.head.id, run.range.last);
            runs.push_back({std::move(run)});
        }
        const auto entries = entries_at(link, read.ns, places, Fetch::none);
        for (std::size_t at = 0; at < runs.size(); ++at) {
            const std::optional<FoundEntry>& last = entries[at];
            AgedRun& run = runs[at];
            expect_whole(link,
                         last || !run.has_head || !is_published(run.address.space) || run.range.last < run.head.floor);
            if (!last) continue;
            run.written_at = last->entry.header.created_at;
            run.last_state = last->entry.header.state;
        }
        return runs;
    });
}

inline ReadSizes::Result execute(Link& link, const ReadSizes& read) {
    ReadSizes::Result sizes(read.ranges.size());
    visit_ranges(link, read.ns, read.ranges, {{"size", 1}}, [&](std::size_t range, std::int64_t seq, View entry) {
        sizes[range].push_back({seq, entry["size"].integer()});
    });
    return sizes;
}

inline ListExpired::Result execute(Link& link, const ListExpired& list) {
    ListExpired::Result heads;
    if (list.limit == 0) return heads;
    Bson filter{{"ns", list.ns}, {"expires_at", Bson{{"$lte", to_micros(list.now)}}}};
    link.find({list.ns, std::move(filter), expiry_index, {{"expires_at", 1}}, list.limit, {{"state", 0}}},
              [&](View head) {
                  heads.push_back(listed_head_in(head));
                  return true;
              });
    return heads;
}

inline RewriteFeed::Result execute(Link& link, const RewriteFeed& rewrite) {
    using Action = RewriteFeed::Action;
    if (rewrite.edits.empty()) return {};
    const auto apply = [&] {
        const std::int64_t forgotten = find_head(link, rewrite.ns, rewrite.forgotten).value_or(Head{}).id;
        Statements updates{link, Statements::Verb::update};
        Array removed;
        for (const auto& [version, run, action] : rewrite.edits) {
            const std::string key = key_of(Sort::feed, rewrite.ns, version, run);
            Bson fields{{"first", 1}};
            if (action == Action::remove) {
                removed.add(key);
            } else {
                updates.update(rewrite.ns, key_is(key),
                               Bson{{"$set", fields.add_if(action == Action::forget, "head", forgotten)}});
            }
        }
        updates.send();
        Statements deletes{link, Statements::Verb::remove};
        if (removed.count() > 0) deletes.remove(rewrite.ns, key_in(removed));
        deletes.send();
    };
    link.lent() ? apply() : in_transaction_within(link, rewrite.ns, rewrite.lock_wait, apply);
    return {};
}

/// The server uses freed pages again by itself.
inline ReclaimSpace::Result execute(Link& /*link*/, const ReclaimSpace& /*reclaim*/) { return false; }

inline Bson keys_of_all(Sort sort) { return keys_before(key_of(sort, ""), end_of(sort, "~")); }

/// Gives the old site all that was written here.
inline void disown(Link& link, Statements& updates, std::string_view old_site) {
    link.find({.filter = keys_of_all(Sort::ledger)}, [&](View ledger) {
        const std::string_view ns = ledger["ns"].text();
        Bson own = keys_before(head_key(ns, {Space::table}), end_of_space(ns, Space::notice));
        own.add("site", Bson{{"$not", Bson{{"$gt", ""}}}});
        updates.update(ns, std::move(own), Bson{{"$set", Bson{{"site", old_site}}}}, true);
        return true;
    });
    Bson own = keys_of_all(Sort::feed);
    own.add("origin_site", Bson{{"$exists", false}});
    link.find({.filter = std::move(own), .fields = {{"ns", 1}}}, [&](View row) {
        const std::string key{row["_id"].text()};
        const Bson origin{{"origin_site", old_site}, {"origin_version", number_in(key, 0)}};
        updates.update(row["ns"].text(), key_is(key), Bson{{"$set", origin}});
        return true;
    });
}

inline ResetSite::Result execute(Link& link, const ResetSite& reset) {
    bool done = false;
    in_transaction_within(link, "", std::chrono::seconds{10}, [&] {
        done = read_meta(link).value_or(Meta{}).site == reset.old_site;
        if (!done) return;
        Statements updates{link, Statements::Verb::update};
        for (const Sort sort : {Sort::meta, Sort::ledger})
            updates.update("", keys_of_all(sort), Bson{{"$set", Bson{{"site", reset.new_site}}}}, true);
        if (reset.disown) disown(link, updates, reset.old_site);
        updates.send();
    });
    return done;
}

}  // namespace weir::detail::mongodb
