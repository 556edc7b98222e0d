#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <weir/erasure/detail/search.hpp>
#include <weir/erasure/detail/shared_states.hpp>
#include <weir/feed/detail/handover_notice.hpp>
#include <weir/feed/detail/position.hpp>
#include <weir/ledger/detail/receipts.hpp>

namespace weir::detail {

template <class Backend>
bool erase_annotations(const ErasureSearch<Backend>& search) {
    if (!search.has_target() || search.target().space != Space::stream) return true;
    const SeqRange range = search.range();
    const std::string prefix = search.job.notice.target == ErasureTarget::entry ? annotation_name(range.first) : "";
    return search.drop_listed(search.list(Space::annotation, search.progress.name, prefix),
                              [&](const ListedHead& note) { return annotated_seq(note.address) <= range.last; });
}

/// Whether an erasure of everything takes this site's own writes, of which alone it has change records and receipts.
template <class Backend>
bool takes_local_writes(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    return job.is_local() ||
           (job.source.allowed_prefix.empty() && job.notice.sites.contains(number_some(search.port, search.call).site));
}

/// Blanks the change records of an item, or of every table. A record's kind is the start of its item's digest.
template <class Backend>
bool erase_images(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    const bool everything = search.takes_everything();
    if (everything ? !takes_local_writes(search) : job.notice.target != ErasureTarget::item) return true;
    const auto may_hold = [&](const ListedHead& shard) {
        return everything ||
               shard_start_layout.unpack<ShardStateStart>(shard.head.state).owner.table == job.notice.table;
    };
    const auto later = [&](const ListedHead& shard, const StoredEntry& record) {
        if (!job.is_local()) return record.header.created_at > job.notice.through;
        const auto end = job.shard_ends.find(shard.head.id);
        return (end == job.shard_ends.end() || record.header.seq > end->second) &&
               record.header.created_at >= job.noted_at;
    };
    return search.blank_listed(
        search.list(Space::shard, std::nullopt), may_hold, later, [&](const ListedHead&, const StoredEntry& record) {
            return everything ||
                   (!record.content.kind.empty() && job.notice.name_digest.starts_with(record.content.kind));
        });
}

/// The ids that the receipts of a page name and that erased entries of the target have.
template <class Backend>
std::set<Uuid> erased_ids(const ErasureSearch<Backend>& search, const ListHeads::Result& receipts) {
    const SeqRange range = search.range();
    std::vector<EntryRange> places;
    if (search.target().space == Space::stream) {
        std::set<std::int64_t> numbers;
        for (const ListedHead& receipt : receipts.heads) {
            for (const MemberReceipt& member : StoredReceipt::unpack(receipt.head.state).members) {
                if (member.seq >= range.first && member.seq <= range.last) numbers.insert(member.seq);
            }
        }
        for (const std::int64_t seq : numbers) places.push_back({search.progress.head_id, {seq, seq}});
    } else if (const std::optional<Head> head = search.target_head(); head && !receipts.heads.empty()) {
        for (std::int64_t done = head->floor - 1; done < range.last; done = places.back().range.last) {
            places.push_back({head->id, {done + 1, done + std::min(range.last - done, step_rows_max)}});
        }
    }
    std::set<Uuid> ids;
    const std::size_t batch = search.target().space == Space::stream ? static_cast<std::size_t>(step_rows_max) : 1;
    for (std::size_t at = 0; at < places.size(); at += batch) {
        const ReadRanges read{search.port.ns, std::span{places}.subspan(at, std::min(batch, places.size() - at)),
                              step_page(search.port, step_rows_max)};
        for (const auto& found : search.port.perform(read, search.call).entries) ids.insert(found.entry.header.id);
    }
    return ids;
}

/// Drops the receipts that the next of the target's erased entries lead to.
template <class Backend>
bool erase_linked_receipts(const ErasureSearch<Backend>& search) {
    const std::optional<Head> head = search.target_head();
    if (!head) return true;
    const SeqRange erased = search.range();
    std::int64_t& done = search.progress.cursor.seq;
    done = std::max({done, erased.first - 1, head->floor - 1});
    // Reads are short, because one entry may lead to the receipt of a thousand.
    constexpr std::int64_t entries_max = 100;
    for (int reads = 0; reads < 20 && done < erased.last && search.step.empty(); ++reads) {
        const std::int64_t count = std::min({erased.last - done, search.step.room.rows, entries_max});
        const EntryRange next{head->id, {done + 1, done + count}};
        for (const auto& [entry_id, receipt] :
             search.port.perform(ReadReceipts{search.port.ns, {&next, 1}, true}, search.call)) {
            const std::vector<MemberReceipt> members = StoredReceipt::unpack(receipt.head.state).members;
            const auto is_erased = [&id = entry_id](const MemberReceipt& member) { return member.id == id; };
            if (std::any_of(members.begin(), members.end(), is_erased)) search.step.drop(receipt.address, receipt.head);
        }
        done = next.range.last;
    }
    return done >= erased.last;
}

/// A receipt holds the caller's idempotency key and a digest of what was written.
template <class Backend>
bool erase_receipts(const ErasureSearch<Backend>& search) {
    const bool everything = search.takes_everything();
    if (everything ? !takes_local_writes(search) : !search.has_target()) return true;
    if (!everything && !search.port.head(unlinked_receipts_address(), search.call))
        return erase_linked_receipts(search);
    const ListHeads::Result page = search.list(Space::receipt, std::nullopt);
    const std::set<Uuid> ids = everything ? std::set<Uuid>{} : erased_ids(search, page);
    return search.drop_listed(page, [&](const ListedHead& receipt) {
        // Times alone would miss some: a revision's time runs ahead of a clock that stands still or goes back.
        if (receipt.head.id <= search.job.receipts_end) return true;
        const std::vector<MemberReceipt> members = StoredReceipt::unpack(receipt.head.state).members;
        return std::any_of(members.begin(), members.end(), [&](const MemberReceipt& member) {
            return everything ? member.written_at <= search.job.notice.through : ids.contains(member.id);
        });
    });
}

/// Takes a forgotten name out of the consumers' failures.
template <class Backend>
bool erase_failures(const ErasureSearch<Backend>& search) {
    const ErasureNotice& notice = search.job.notice;
    if (!notice.forget_names && !search.takes_everything()) return true;
    const ListHeads::Result page = search.list(Space::failure, std::nullopt);
    for (const ListedHead& failure : page.heads) {
        if (search.step.room.spent()) return false;
        search.pass(failure.address);
        if (!holds_failure(failure.address)) continue;
        auto start = failure_start_layout.unpack<FailureStateStart>(failure.head.state);
        Address& at = start.address;
        const bool is_annotation = at.space == Space::annotation;
        const Address owner = is_annotation ? stream_address(at.kind) : at;
        const bool forgotten = search.takes_everything() ? (notice.forget_names || at.space == Space::item) &&
                                                               !search.port.head(owner, search.call)
                                                         : search.has_target() && owner == search.target();
        if (!forgotten || owner.name.empty()) continue;
        if (is_annotation) at.kind.clear();
        at.name.clear();
        search.step.restate(failure.address, failure.head, failure_start_layout.pack(start));
    }
    return !page.more;
}

/// Staged parts are opaque, so all go that may hold a copy. Their source sends them again.
template <class Backend>
bool erase_staging(const ErasureSearch<Backend>& search) {
    const std::string& spared = search.job.source.staged_under;
    // One source's erasures must not keep another's large version from ever landing.
    const auto lies_apart = [&](const ListedHead& staged) {
        const std::string& limit = search.job.source.allowed_prefix;
        if (limit.empty()) return false;
        const auto first =
            search.port.read({.address = staged.address, .page = search.port.page(1)}, search.call).entries;
        return !first.empty() && !overlap(first.front().content.kind, limit);
    };
    const ListHeads::Result page = search.list(Space::staging, std::nullopt);
    for (const ListedHead& staged : page.heads) {
        if (search.step.room.spent()) return false;
        const bool is_newer = !spared.empty() && (staged.address.kind == spared || staged.address.name == spared);
        if (!is_newer && !lies_apart(staged)) search.step.drop_whole(staged.address, staged.head);
        search.pass(staged.address);
    }
    return !page.more;
}

/// A walk through a table notes the name of an item. It starts again if that is erased.
template <class Backend>
void erase_walks(const ErasureSearch<Backend>& search) {
    const ErasureNotice& notice = search.job.notice;
    if (notice.target != ErasureTarget::item && !search.takes_everything()) return;
    for (const ListedHead& walk : list_space(search.port, Space::table_walk, search.call)) {
        const std::string after = walk_layout<WalkStart>().unpack<WalkStart>(walk.head.state).after;
        if (!after.empty() && notice.is_about(after)) search.step.drop_whole(walk.address, walk.head);
    }
}

/// What an earlier notice spells out, in the terms of an erasure.
inline ErasureNotice subject_of_notice(const Address& notices, const StoredEntry& entry) {
    if (is_erasure_notice(notices)) return ErasureNotice::parse(entry.content.payload);
    const HandoverNotice handover = HandoverNotice::parse(entry.content.payload);
    return {.target = handover.kind.empty() ? ErasureTarget::stream : ErasureTarget::document,
            .kind = handover.kind,
            .name = handover.name,
            .through = entry.header.created_at};
}

/// Blanks the earlier notices that spell out a name which is now forgotten. This erasure takes all that they took.
template <class Backend>
bool erase_notices(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    if (!job.notice.forget_names) return true;
    const auto later = [&](const ListedHead& notices, const StoredEntry& entry) {
        return notices.address == erasure_notices_address(job.notices_name) && entry.header.seq >= job.notice_seq;
    };
    const auto names_it = [&](const ListedHead& notices, const StoredEntry& entry) {
        const ErasureNotice earlier = subject_of_notice(notices.address, entry);
        if (earlier.name.empty() || earlier.through > job.notice.through) return false;
        if (!earlier.name.starts_with(job.source.allowed_prefix)) return false;
        return search.takes_everything() || (erased_space(earlier.target) == erased_space(job.notice.target) &&
                                             earlier.kind == job.notice.kind && job.notice.is_about(earlier.name));
    };
    // Another site's erasure of everything says nothing about what a third site erased.
    const auto may_hold = [&](const ListedHead& notices) {
        if (!is_erasure_notice(notices.address) && !is_handover_notice(notices.address)) return false;
        return job.is_local() || !search.takes_everything() || notices.address.name == job.notices_name;
    };
    return search.blank_listed(search.list(Space::notice, std::nullopt), may_hold, later, names_it);
}

}  // namespace weir::detail
