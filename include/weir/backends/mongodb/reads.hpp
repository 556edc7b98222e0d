#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/entries.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/storage/reads.hpp>

namespace weir::detail::mongodb {

/// A page of one head. Where its largest entry does not show that the page fits, the sizes are read first.
inline std::vector<StoredEntry> page_of(Link& link, const ReadEntries& read, const Head& head) {
    const std::int64_t start = read.backwards ? std::min(read.from_seq, head.seq) : std::max(read.from_seq, head.floor);
    const std::int64_t kept =
        std::max<std::int64_t>(read.backwards ? start - (head.floor - 1) : head.seq - (start - 1), 0);
    std::size_t limit = read.page.limit.entries;
    const auto find = [&](Fetch fetch) {
        const SeqRange range = read.backwards ? SeqRange{lowest, read.from_seq} : SeqRange{read.from_seq, head.seq};
        return find_entries(link, read.ns, keys_of_entries(read.ns, head.id, range), fetch, limit, read.backwards);
    };
    const std::size_t count = std::min(limit, static_cast<std::size_t>(kept));
    if (count > 1 && static_cast<std::size_t>(head.largest) > read.page.limit.bytes / count) {
        PageGauge trial = read.page;
        for (const FoundEntry& found : find(Fetch::none)) {
            if (!trial.take(found.bytes(read.with_vectors))) break;
        }
        limit = std::max<std::size_t>(trial.fill.entries, 1);
    }
    std::vector<FoundEntry> found = find(fetch_record(read.with_vectors));
    expect_whole(link, found.size() == std::min(limit, count));
    PageGauge page = read.page;
    std::vector<StoredEntry> entries;
    entries.reserve(found.size());
    for (FoundEntry& one : found) {
        const auto place = static_cast<std::int64_t>(entries.size());
        expect_whole(link, one.entry.header.seq == (read.backwards ? start - place : start + place));
        if (!page.take(one.entry.content.size())) break;
        entries.push_back(std::move(one.entry));
    }
    return entries;
}

inline ReadEntries::Result execute(Link& link, const ReadEntries& read) {
    if (read.page.limit.entries == 0) return {find_head(link, read.ns, read.address), {}};
    return untorn(link, [&] {
        ReadEntries::Result result;
        link.find({.ns = read.ns, .filter = key_is(head_key(read.ns, read.address)), .fields = fields_and_clock()},
                  [&](View found) {
                      result.head = head_in(found);
                      result.now = clock_in(found);
                      return true;
                  });
        if (result.head && result.head->seq >= (read.backwards ? 1 : read.from_seq))
            result.entries = page_of(link, read, *result.head);
        return result;
    });
}

/// The first key that a filter finds.
inline std::optional<std::string> first_key(Link& link, std::string_view ns, Bson filter) {
    std::optional<std::string> key;
    link.find({ns, std::move(filter), "_id_", by_key(), 1, {{"_id", 1}}}, [&](View found) {
        key = found["_id"].text();
        return true;
    });
    return key;
}

/// Makes the link's reads see one state, at least as new as the call.
inline void take_snapshot(Link& link, std::string_view ns) {
    if (link.has_snapshot()) return;
    first_key(link, ns, key_is(key_of(Sort::ledger, ns)));
    link.hold_snapshot();
}

/// Drops the heads after the one whose newest entry passes the limit.
inline void keep_within(Link& link, std::string_view ns, std::vector<const Head*>& heads, std::size_t bytes_max) {
    std::size_t bytes = 0;
    for (const Head* head : heads) bytes += static_cast<std::size_t>(head->largest);
    if (std::exchange(bytes, 0) <= bytes_max) return;
    std::size_t count = 0;
    for (const std::optional<FoundEntry>& newest : newest_entries(link, ns, heads, Fetch::none)) {
        if (bytes > bytes_max) break;
        bytes += newest ? newest->bytes(false) : 0;
        ++count;
    }
    heads.resize(count);
}

inline ReadNewest::Result execute(Link& link, const ReadNewest& read) {
    if (read.together_bytes) take_snapshot(link, read.ns);
    return untorn(link, [&] {
        Array keys;
        for (const Address& address : read.addresses) keys.add(head_key(read.ns, address));
        std::map<Address, Head> found;
        link.find({read.ns, key_in(keys)}, [&](View head) {
            found.emplace(address_in(head["_id"].text()), head_in(head));
            return true;
        });
        std::vector<const Head*> heads;
        heads.reserve(read.addresses.size());
        for (const Address& address : read.addresses) heads.push_back(&found[address]);
        if (read.together_bytes) keep_within(link, read.ns, heads, *read.together_bytes);
        ReadNewest::Result result;
        for (std::optional<FoundEntry>& newest :
             newest_entries(link, read.ns, heads, fetch_record(!read.together_bytes)))
            result.push_back(newest ? std::optional{std::move(newest->entry)} : std::nullopt);
        return result;
    });
}

inline Bson keys_of_list(const ListHeads& list) {
    const bool resumes = list.after && (!list.kind || list.after->name >= list.prefix);
    const auto key = [&](const std::string& kind, const std::string& name) {
        return head_key(list.ns, {list.space, list.kind.value_or(kind), name});
    };
    if (list.range) return keys_before(key("", list.range->first), key("", list.range->end));
    const std::string start = resumes ? key(list.after->kind, list.after->name) : key("", list.kind ? list.prefix : "");
    if (!list.kind) return keys_before(start, end_of_space(list.ns, list.space), resumes);
    return keys_before(start,
                       list.prefix.empty() ? end_of_kind(list.ns, list.space, *list.kind)
                                           : key("", prefix_end(list.prefix, address_bytes_max)),
                       resumes);
}

/// Gives each head its newest entry, and drops the heads for which the page has no room.
inline void add_newest(Link& link, const ListHeads& list, ListHeads::Result& result) {
    std::vector<const Head*> heads;
    std::size_t bytes_at_most = 0;
    for (const ListedHead& listed : result.heads) {
        heads.push_back(&listed.head);
        bytes_at_most += listed.head.state.size() + static_cast<std::size_t>(listed.head.largest);
    }
    const auto fitting = [&](Fetch fetch) {
        std::vector<std::optional<FoundEntry>> entries = newest_entries(link, list.ns, heads, fetch);
        PageGauge page = list.page;
        for (std::size_t at = 0; at < heads.size(); ++at) {
            if (!page.take(heads[at]->state.size() + (entries[at] ? entries[at]->bytes(false) : 0))) heads.resize(at);
        }
        result.more = result.more || page.is_full() || heads.size() < result.heads.size();
        return entries;
    };
    if (bytes_at_most > list.page.limit.bytes) fitting(Fetch::none);
    std::vector<std::optional<FoundEntry>> entries = fitting(Fetch::record);
    result.heads.resize(heads.size());
    for (std::size_t at = 0; at < heads.size(); ++at) {
        if (std::optional<FoundEntry>& newest = entries[at]) result.heads[at].last = std::move(newest->entry);
    }
}

inline ListHeads::Result execute(Link& link, const ListHeads& list) {
    return untorn(link, [&] {
        ListHeads::Result result;
        PageGauge page = list.page;
        link.find({list.ns, keys_of_list(list), "_id_", by_key(list.backwards), page.limit.entries}, [&](View head) {
            const bool fits = page.take(head["state"].text().size());
            if (fits) result.heads.push_back(listed_head_in(head));
            result.more = !fits || page.is_full();
            return !result.more;
        });
        if (list.with_last) add_newest(link, list, result);
        return result;
    });
}

inline std::string namespace_in(std::string_view key) { return std::string{key.substr(2, key.find(' ', 2) - 2)}; }

/// Hops from kind to kind, so the cost does not grow with the documents.
inline FindKinds::Result execute(Link& link, const FindKinds& find) {
    const std::string end = end_of_space(find.ns, find.space);
    Array keys;
    for (std::string from = head_key(find.ns, {find.space});
         const auto key = first_key(link, find.ns, keys_before(from, end));) {
        const std::string kind = address_in(*key).kind;
        keys.add(head_key(find.ns, {find.space, kind, std::string{find.head_name}}));
        from = end_of_kind(find.ns, find.space, kind);
    }
    FindKinds::Result kinds;
    link.find({find.ns, key_in(keys), "_id_", by_key(), 0, {{"_id", 1}}}, [&](View head) {
        kinds.push_back(address_in(head["_id"].text()).kind);
        return true;
    });
    return kinds;
}

inline CountEntries::Result execute(Link& link, const CountEntries& count) {
    take_snapshot(link, count.ns);
    const std::optional<Head> head = find_head(link, count.ns, count.address);
    if (!head) return {};
    return {head, count_and_sum(link, count.ns, keys_of_entries(count.ns, head->id, {lowest, highest}), "$size").first};
}

/// Adds the vectors of a stream's entries after a number, until there are enough.
inline void add_stream_vectors(Link& link, const ListVectors& list, const ListedHead& stream, std::int64_t after,
                               ListVectors::Result& result) {
    if (after >= stream.head.seq || result.size() == list.limit) return;
    Bson filter = keys_of_entries(list.ns, stream.head.id, {after + 1, stream.head.seq});
    filter.add("vector_size", Bson{{"$gt", 0}});
    for (FoundEntry& found : find_entries(link, list.ns, std::move(filter), Fetch::vectors, list.limit - result.size()))
        result.push_back(
            {stream.address, found.entry.header.seq, found.entry.header.id, std::move(found.entry.content.vectors)});
}

inline void add_document_vectors(Link& link, const ListVectors& list, const std::vector<ListedHead>& documents,
                                 ListVectors::Result& result) {
    std::vector<const Head*> heads;
    heads.reserve(documents.size());
    for (const ListedHead& listed : documents) heads.push_back(&listed.head);
    const auto newest = newest_entries(link, list.ns, heads, Fetch::none);
    for (std::size_t at = 0; at < documents.size(); ++at) {
        const std::optional<FoundEntry>& found = newest[at];
        if (found && found->vector_size > 0) add_stream_vectors(link, list, documents[at], heads[at]->seq - 1, result);
    }
}

inline ListVectors::Result execute(Link& link, const ListVectors& list) {
    const bool of_streams = list.after.space == Space::stream;
    ListVectors::Result result;
    take_snapshot(link, list.ns);
    if (const auto begun = of_streams ? find_head(link, list.ns, list.after) : std::nullopt)
        add_stream_vectors(link, list, {list.after, *begun}, list.after_seq, result);
    ListHeads next{.ns = list.ns, .space = list.after.space, .after = list.after, .page = {{list.limit, SIZE_MAX}}};
    for (bool more = true; more && result.size() < list.limit;) {
        const ListHeads::Result page = execute(link, next);
        if (!of_streams) add_document_vectors(link, list, page.heads, result);
        for (const ListedHead& stream : page.heads) {
            if (of_streams) add_stream_vectors(link, list, stream, 0, result);
        }
        more = page.more;
        if (more) next.after = page.heads.back().address;
    }
    return result;
}

inline ListNamespaces::Result execute(Link& link, const ListNamespaces& list) {
    ListNamespaces::Result names;
    while (names.size() < list.limit) {
        const std::string from = end_of(Sort::head, names.empty() ? list.after : names.back());
        const std::optional<std::string> key = first_key(link, "", keys_before(from, end_of(Sort::head, "~")));
        if (!key) break;
        names.push_back(namespace_in(*key));
    }
    return names;
}

inline Timestamp execute(Link& link, const ReadClock& /*read*/) { return server_clock(link); }

}  // namespace weir::detail::mongodb
