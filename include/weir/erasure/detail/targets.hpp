#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <weir/erasure/detail/search.hpp>
#include <weir/feed/detail/position.hpp>

namespace weir::detail {

/// Finds the head that a notice from a source names. A forgotten name is found by its digest.
template <class Backend>
bool find_erased_head(const ErasureSearch<Backend>& search) {
    const ErasureNotice& notice = search.job.notice;
    const std::string& prefix = search.job.source.allowed_prefix;
    ErasureProgress& progress = search.progress;
    if (notice.name_digest.empty()) {
        progress.name = notice.name;
        if (!notice.name.starts_with(prefix)) return true;
        progress.head_id = search.port.head(search.target(), search.call).value_or(Head{}).id;
        return true;
    }
    const ListHeads::Result page = search.list(erased_space(notice.target), notice.kind, prefix);
    for (const ListedHead& listed : page.heads) {
        search.pass(listed.address);
        if (!notice.is_about(listed.address.name)) continue;
        progress.name = listed.address.name;
        progress.head_id = listed.head.id;
        return true;
    }
    return !page.more;
}

/// Decides which head is erased, and up to which number.
template <class Backend>
bool locate_erased(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    ErasureProgress& progress = search.progress;
    if (job.is_local() || search.takes_everything()) {
        progress = {.name = job.name, .head_id = job.head_id, .last_seq = job.last_seq};
        return true;
    }
    if (!search.has_target() && !find_erased_head(search)) return false;
    const std::optional<Head> head = search.target_head();
    if (!head) return true;
    if (job.notice.seq > 0) {
        progress.last_seq = std::min(job.notice.seq, head->seq);
        return true;
    }
    // The numbers of revisions differ between sites once a key was forgotten at one, but their times do not.
    const auto found = search.port.perform(
        ReadEntries{.ns = search.port.ns,
                    .address = search.target(),
                    .from_seq = progress.cursor.seq > 0 ? progress.cursor.seq - 1 : seq_max,
                    .backwards = true,
                    .page = step_page(search.port, std::min<std::int64_t>(search.step.room.rows, 16))},
        search.call);
    progress.last_seq = head->floor - 1;
    for (const StoredEntry& entry : found.entries) {
        progress.cursor.seq = entry.header.seq;
        if (entry.header.created_at > job.notice.through) continue;
        progress.last_seq = entry.header.seq;
        return true;
    }
    return found.entries.empty();
}

/// Blanks as much of `range` after the cursor's number as there is room for. True when all of it is blanked.
template <class Backend>
bool blank_range(const ErasureSearch<Backend>& search, const Address& address, const Head& head, SeqRange range) {
    std::int64_t& done = search.progress.cursor.seq;
    done = std::max({done, range.first - 1, head.floor - 1});
    if (done >= range.last) return true;
    const std::int64_t count = search.step.room.take(head, range.last - done);
    search.step.blank(address, head, {done + 1, done + count});
    done += count;
    return done == range.last;
}

/// Whether the erasure of a namespace takes a run that lies before its notice in this database's feed.
inline bool erases_run(const ErasureJob& job, const FeedRun& run, const std::string& this_site) {
    const Space space = run.address.space;
    if (!run.has_head || space < Space::document || space > Space::annotation) return false;
    if (job.is_local()) return true;
    if (!owner_name(run.address).starts_with(job.source.allowed_prefix)) {
        return false;
    }
    if (run.origin.site == job.source.site) return true;
    const bool is_ours = run.origin.site.empty();
    const auto held = job.notice.sites.find(is_ours ? this_site : run.origin.site);
    return held != job.notice.sites.end() && (is_ours ? run.version : run.origin.version) <= held->second;
}

/// Walks the feed up to the erasure's own notice, which parts what came before the erasure from what came after.
template <class Backend>
bool blank_namespace(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    ErasureCursor& cursor = search.progress.cursor;
    const FeedState state = number_some(search.port, search.call);
    const auto limit = static_cast<std::size_t>(search.step.room.rows) + 1;
    const auto runs =
        search.port.perform(ReadRuns{search.port.ns, cursor.version, cursor.run, state.version, limit}, search.call);
    if (runs.empty() && state.drained) throw Error{Errc::corrupt, "the notice of a pending erasure is not in the feed"};
    for (const FeedRun& run : runs) {
        if (run.version != cursor.version || run.run != cursor.run) cursor = {.version = run.version, .run = run.run};
        if (run.address == erasure_notices_address(job.notices_name) && run.range.last >= job.notice_seq) return true;
        if (search.step.room.spent()) return false;
        if (erases_run(job, run, state.site)) {
            const Space space = run.address.space;
            const bool forgets = job.notice.forget_names || space == Space::item || space == Space::annotation;
            const bool whole = forgets && run.range.last == run.head.seq
                                   ? search.step.drop(run.address, run.head)
                                   : blank_range(search, run.address, run.head, run.range);
            if (!whole) return false;
        }
        cursor = {.version = run.version, .run = run.run + 1};
    }
    return false;
}

template <class Backend>
bool blank_erased(const ErasureSearch<Backend>& search) {
    if (search.takes_everything()) return blank_namespace(search);
    const std::optional<Head> head = search.target_head();
    return !head || blank_range(search, search.target(), *head, search.range());
}

/// Removes the head with its name, unless it was written to after the erasure.
template <class Backend>
bool forget_erased(const ErasureSearch<Backend>& search) {
    const std::optional<Head> head = search.job.notice.forget_names ? search.target_head() : std::nullopt;
    return !head || head->seq != search.progress.last_seq || search.step.drop(search.target(), *head);
}

}  // namespace weir::detail
