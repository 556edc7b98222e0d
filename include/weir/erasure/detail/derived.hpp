#pragma once

#include <weir/erasure/detail/copies.hpp>
#include <weir/schedule/detail/stored.hpp>

// Erases what was made from a stream's entries, and what waits to become one.

namespace weir::detail {

/// It follows the blanking, after which no snapshot of the old content can be saved.
template <class Backend>
bool erase_snapshots(const ErasureSearch<Backend>& search) {
    const bool everything = search.takes_everything();
    if (!everything && (!search.has_target() || search.target().space != Space::stream)) return true;
    const ListHeads::Result page =
        search.list(Space::snapshot, everything ? std::nullopt : std::optional{search.progress.name});
    for (const ListedHead& snapshot : page.heads) {
        if (search.step.room.spent()) return false;
        if (snapshot.address.kind.starts_with(search.job.source.allowed_prefix))
            search.step.drop_whole(snapshot.address, snapshot.head);
        search.pass(snapshot.address);
    }
    return !page.more;
}

/// Nothing lands while an erasure is pending. With a namespace, the memory of which tags were in use goes too.
template <class Backend>
bool erase_scheduled(const ErasureSearch<Backend>& search) {
    const ErasureJob& job = search.job;
    const bool everything = search.takes_everything();
    if (everything ? !takes_local_writes(search) : job.notice.target != ErasureTarget::stream) return true;
    if (everything && search.port.head(tag_index_address(), search.call)) search.step.forgive_losses();
    const ListHeads::Result page = search.list(Space::scheduled, "");
    for (const ListedHead& key : page.heads) {
        if (search.step.room.spent()) return false;
        const StoredSchedule entry = StoredSchedule::unpack(key.head.state);
        const bool is_named = everything || job.notice.is_about(entry.stream);
        if (is_named && entry.stream.starts_with(job.source.allowed_prefix) && entry.scheduled_at <= job.noted_at) {
            search.step.drop(key.address, key.head);
            search.step.drop_whole(entry.due_address(), {});
        }
        search.pass(key.address);
    }
    return !page.more;
}

}  // namespace weir::detail
