#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include <weir/changes/detail/tables.hpp>
#include <weir/erasure/detail/steps.hpp>
#include <weir/retention/detail/settings.hpp>
#include <weir/retention/detail/staged_erasure.hpp>

// Begins an erasure at this site. Carrying it out is the same as for one from a source.

namespace weir::detail {

/// Each site whose writes are in this feed, with the newest version that came from there.
template <class Backend>
std::map<std::string, std::int64_t> sites_in_feed(const Port<Backend>& port) {
    const FeedState state = number_all(port, port.call());
    std::map<std::string, std::int64_t> sites;
    ReadRuns read{.ns = port.ns, .until = state.version, .limit = numbering_pass};
    for (bool more = true; more;) {
        const std::vector<FeedRun> runs = port.perform(read);
        for (const FeedRun& run : runs) {
            if (run.origin.site.empty()) continue;
            sites[run.origin.site] = std::max(sites[run.origin.site], run.origin.version);
        }
        more = runs.size() == read.limit;
        if (more) std::tie(read.version, read.run) = std::pair{runs.back().version, runs.back().run + 1};
    }
    return sites;
}

template <class Backend>
std::int64_t newest_receipt_id(const Port<Backend>& port) {
    std::int64_t id = 0;
    for (ListHeads list{.ns = port.ns, .space = Space::receipt, .page = step_page(port, step_rows_max)};;) {
        const ListHeads::Result page = port.perform(list);
        for (const ListedHead& receipt : page.heads) id = std::max(id, receipt.head.id);
        if (!page.more) return id;
        list.after = page.heads.back().address;
    }
}

inline ErasureJob job_for(ErasureTarget target, const Address& address, bool forget_name) {
    ErasureJob job{.notice = {.target = target, .kind = address.kind, .forget_names = forget_name},
                   .name = address.name};
    if (forget_name) {
        job.notice.name_digest = to_hex(digest(address.name));
        // No export under a prefix has tables.
        if (target != ErasureTarget::item) job.notice.prefix_marks = new_prefix_marks(address.name);
    } else {
        job.notice.name = address.name;
    }
    return job;
}

/// Fixes, under the target's lock, what the erasure takes, and blanks the newest of it at once: so a document has
/// no holder from now on, and no update can carry its content past the erasure.
inline void bound_erasure(Draft& draft, const Address& address, ErasureJob& job) {
    const Slot& slot = draft.at(address);
    ErasureNotice& notice = job.notice;
    if (!slot.exists) return;
    if (notice.target == ErasureTarget::entry && notice.seq > slot.head.seq) {
        throw Error{Errc::not_found,
                    "the stream has no such entry",
                    {{"stream", address.name}, {"seq", std::to_string(notice.seq)}}};
    }
    if (notice.target == ErasureTarget::stream) notice.seq = slot.head.seq;
    if (slot.last_content != nullptr) notice.through = std::max(notice.through, slot.last.created_at);
    job.head_id = slot.head.id;
    job.last_seq = notice.target == ErasureTarget::entry ? notice.seq : slot.head.seq;
    if (address.space == Space::item) reindex(draft, {{address}});
    draft.erase(address, {job.last_seq, job.last_seq});
}

/// Commits the notice and the job, then carries the job out unless the transaction is lent.
template <class Backend>
Erased erase_stored(const Port<Backend>& port, ErasureJob asked) {
    const ErasureTarget target = asked.notice.target;
    const bool everything = target == ErasureTarget::everything;
    if (everything) {
        asked.notice.sites = sites_in_feed(port);
        asked.receipts_end = newest_receipt_id(port);
    }
    const Call call = port.call();
    const FeedState feed = number_some(port, call);
    if (everything || target == ErasureTarget::item) {
        for (const ListedHead& shard : list_space(port, Space::shard, call)) {
            asked.shard_ends[shard.head.id] = shard.head.seq;
        }
    }
    asked.notices_name = feed.site;
    const Address notices = erasure_notices_address(feed.site);
    const Address address{erased_space(target), asked.notice.kind, asked.name};
    const Uuid id = new_uuid();
    Erased outcome{.finished = !port.lent};
    Plan plan{.name = "erase", .locks = {{notices}, {erasure_queue_address()}}, .solo = true};
    if (!everything) plan.locks.push_back({address, LockMode::exclusive, address.space != Space::stream});
    plan.decide = [&](Draft& draft) {
        ErasureJob job = asked;
        job.notice.through = draft.now();
        if (!everything) bound_erasure(draft, address, job);
        outcome.found = everything ? feed.version > 0 : job.head_id != 0;
        const Content& notice = draft.keep({.encoding = std::string{json_encoding}, .payload = job.notice.to_string()});
        job.notice_seq = draft.append(notices, {.id = id, .created_at = draft.now()}, notice);
        queue_erasure(draft, job);
    };
    port.commit(plan, call);
    try {
        if (outcome.finished) finish_erasures(port);
    } catch (const Error& error) {
        throw error.with("erasure", "pending").with(Disposition::unknown);
    }
    return outcome;
}

template <class Backend>
Erased erase(const Port<Backend>& port, ErasureJob asked) {
    port.require_writable();
    if constexpr (PerformsOne<Backend, UseTables>) {
        if (const std::optional<user::CaptureState> state = staged_for(port, asked)) {
            try {
                erase_staged(port, *state);
                return erase_stored(port, std::move(asked));
            } catch (const Error& error) {
                throw error.with(Disposition::unknown);  // some staged changes may be gone
            }
        }
    }
    return erase_stored(port, std::move(asked));
}

inline ErasureJob job_for_item(const Table& table, const Json& key, const Limits& limits) {
    const TableDescription found = table.describe();
    // A key is part of its item's data, so it never stays.
    ErasureJob job =
        job_for(ErasureTarget::item, item_address(found.id, found.keys, checked_key(found.keys, key, limits)), true);
    job.notice.table = found.name;
    return job;
}

}  // namespace weir::detail
