#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/documents.hpp>
#include <weir/backends/mongodb/link.hpp>

namespace weir::detail::mongodb {

/// Which of an entry's bytes a query fetches.
enum class Fetch : std::uint8_t { none, vectors, record, all };

inline Fetch fetch_record(bool with_vectors) { return with_vectors ? Fetch::all : Fetch::record; }

inline Bson fields_of(Fetch fetch) {
    Bson fields;
    fields.add_if(fetch == Fetch::none || fetch == Fetch::record, "vectors", 0);
    if (fetch == Fetch::none || fetch == Fetch::vectors) fields.add("payload", 0).add("attributes", 0);
    return fields;
}

/// Fills in the bytes of an entry that has them in parts.
inline void join_parts(Link& link, std::string_view ns, FoundEntry& found, Fetch fetch) {
    if (!found.split_at || fetch == Fetch::none) return;
    const std::int64_t seq = found.entry.header.seq;
    std::string whole;
    link.find({ns, keys_of_parts(ns, found.head_id, {seq, seq}), "_id_", by_key()}, [&](View part) {
        whole += part["payload"].text();
        return true;
    });
    const bool is_whole = whole.size() == found.size && *found.split_at + found.vector_size <= found.size;
    expect_whole(link, is_whole);
    if (!is_whole) throw Error{Errc::corrupt, "a part of a large entry is missing"};
    Content& content = found.entry.content;
    if (fetch != Fetch::record) content.vectors = whole.substr(found.bytes(false));
    if (fetch == Fetch::vectors) return;
    content.attributes = whole.substr(0, *found.split_at);
    whole.resize(found.bytes(false));
    content.payload = std::move(whole.erase(0, *found.split_at));
}

/// The entries that a filter on their keys finds, in the order of their keys.
inline std::vector<FoundEntry> find_entries(Link& link, std::string_view ns, Bson filter, Fetch fetch,
                                            std::size_t limit = 0, bool backwards = false) {
    std::vector<FoundEntry> entries;
    link.find({ns, std::move(filter), "_id_", by_key(backwards), limit, fields_of(fetch)}, [&](View entry) {
        entries.push_back(entry_in(entry));
        return true;
    });
    for (FoundEntry& found : entries) join_parts(link, ns, found, fetch);
    return entries;
}

/// A head's id and an entry's number.
using Place = std::pair<std::int64_t, std::int64_t>;

/// The entry at each place, if it has one.
inline std::vector<std::optional<FoundEntry>> entries_at(Link& link, std::string_view ns, std::span<const Place> places,
                                                         Fetch fetch) {
    constexpr std::size_t keys_max = 20'000;
    std::vector<std::optional<FoundEntry>> entries(places.size());
    for (std::size_t start = 0; start < places.size(); start += keys_max) {
        std::multimap<Place, std::size_t> wanted;
        Array keys;
        for (std::size_t at = start; at < std::min(places.size(), start + keys_max); ++at) {
            wanted.emplace(places[at], at);
            keys.add(key_of(Sort::entry, ns, places[at].first, places[at].second));
        }
        for (FoundEntry& found : find_entries(link, ns, key_in(keys), fetch)) {
            const auto [first, end] = wanted.equal_range({found.head_id, found.entry.header.seq});
            for (auto again = std::next(first); again != end; ++again) entries[again->second] = found;
            entries[first->second] = std::move(found);
        }
    }
    return entries;
}

/// The newest entry of each head, from the state in which the heads were read.
inline std::vector<std::optional<FoundEntry>> newest_entries(Link& link, std::string_view ns,
                                                             std::span<const Head* const> heads, Fetch fetch) {
    std::vector<Place> places;
    places.reserve(heads.size());
    for (const Head* head : heads) places.emplace_back(head->id, head->seq);
    std::vector<std::optional<FoundEntry>> entries = entries_at(link, ns, places, fetch);
    for (std::size_t at = 0; at < heads.size(); ++at)
        expect_whole(link, entries[at] || heads[at]->floor > heads[at]->seq);
    return entries;
}

/// A filter for the entries of several ranges.
inline Bson keys_of_ranges(std::string_view ns, std::span<const EntryRange> ranges) {
    Array any;
    for (const EntryRange& wanted : ranges) any.add(keys_of_entries(ns, wanted.head_id, wanted.range));
    return {{"$or", any}};
}

inline std::optional<Head> find_head(Link& link, std::string_view ns, const Address& address) {
    std::optional<Head> head;
    link.find({ns, key_is(head_key(ns, address))}, [&](View found) { return (head = head_in(found)).has_value(); });
    return head;
}

/// The heads that still have these ids.
inline std::map<std::int64_t, ListedHead> heads_with(Link& link, std::string_view ns, std::vector<std::int64_t> ids) {
    std::sort(ids.begin(), ids.end());
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    Array wanted;
    for (const std::int64_t id : ids) wanted.add(id);
    std::map<std::int64_t, ListedHead> heads;
    if (ids.empty()) return heads;
    link.find({ns, {{"ns", ns}, {"id", Bson{{"$in", wanted}}}}, heads_index}, [&](View found) {
        heads.emplace(found["id"].integer(), listed_head_in(found));
        return true;
    });
    return heads;
}

/// The count of the documents that a filter on their keys finds, and the sum of one of their fields.
inline std::pair<std::int64_t, std::int64_t> count_and_sum(Link& link, std::string_view ns, Bson filter,
                                                           const char* field) {
    const Bson sums{{"_id", 0}, {"count", Bson{{"$sum", 1}}}, {"sum", Bson{{"$sum", field}}}};
    const Array pipeline{Bson{{"$match", link.within(ns, std::move(filter))}}, Bson{{"$group", sums}}};
    std::pair<std::int64_t, std::int64_t> totals;
    link.read(ns, {{"aggregate", link.home().collection}, {"pipeline", pipeline}, {"hint", "_id_"}, {"cursor", Bson{}}},
              [&](View found) {
                  totals = {found["count"].integer(), found["sum"].integer()};
                  return true;
              });
    return totals;
}

/// The server's clock, in milliseconds.
inline Timestamp server_clock(Link& link) {
    Bson hello{{"hello", 1}};
    Reply reply;
    link.in_transaction() ? link.outside().send(hello, reply, "admin") : link.send(hello, reply, "admin");
    return from_micros(reply["localTime"].integer() * 1'000);
}

/// Every field that a head, a ledger or a claim is read for, and the server's clock.
inline Bson fields_and_clock() {
    Bson fields{{"now", "$$NOW"}};
    for (const char* name : {"id", "seq", "floor", "bytes", "trimmed", "site", "state", "expires_at", "largest",
                             "touch", "format", "oldest_reader", "oldest_writer", "until", "heads"}) {
        fields.add(name, 1);
    }
    return fields;
}

inline Timestamp clock_in(View found) { return from_micros(found["now"].integer() * 1'000); }

}  // namespace weir::detail::mongodb
