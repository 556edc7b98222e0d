#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <weir/erasure/detail/copies.hpp>
#include <weir/erasure/detail/derived.hpp>
#include <weir/erasure/detail/targets.hpp>

// An erasure is one transaction that stores a notice and queues a job, then bounded steps that carry the job out.
//
// A replica stores a source's notice like any other entry. In the same plan, which locks `erasure_queue_address()`, it
// calls `queue_arrived_erasure`. It calls `finish_erasures` before it applies any later version, also after a restart.

namespace weir::detail {

inline void queue_erasure(Draft& draft, const ErasureJob& job) {
    draft.append(erasure_queue_address(), {.created_at = draft.now()}, draft.keep({.payload = job.pack()}));
}

/// Queues what a source's notice asks for. `seq` is the notice's number at `notices` in this database. A notice that
/// was itself erased asks for nothing. Throws `invalid_argument` for one that is malformed.
inline void queue_arrived_erasure(Draft& draft, const Address& notices, std::int64_t seq, EntryState state,
                                  const Content& content, ErasureSource source) {
    if (state != EntryState::live) return;
    require(!source.site.empty(), "an erasure from a source needs that source's site");
    ErasureNotice notice = ErasureNotice::parse(content.payload);
    if (notice.within.size() > source.allowed_prefix.size()) source.allowed_prefix = notice.within;
    queue_erasure(draft, {std::move(notice), std::move(source), notices.name, seq});
}

/// Whether an erasure is still to be finished, for a plan that locked `erasure_queue_address()`.
inline bool erasure_pending(const Draft& draft) { return entries_kept(draft.at(erasure_queue_address()).head) > 0; }

template <class Backend>
bool run_erasure_phase(const ErasureSearch<Backend>& search) {
    switch (search.progress.phase) {
        case ErasurePhase::locate:
            return locate_erased(search);
        case ErasurePhase::blank:
            return blank_erased(search);
        case ErasurePhase::annotations:
            return erase_annotations(search);
        case ErasurePhase::images:
            return erase_images(search);
        case ErasurePhase::receipts:
            return erase_receipts(search);
        case ErasurePhase::failures:
            return erase_failures(search);
        case ErasurePhase::staging:
            return erase_staging(search);
        case ErasurePhase::notices:
            return erase_notices(search);
        case ErasurePhase::forget:
            erase_walks(search);
            return forget_erased(search);
        case ErasurePhase::snapshots:
            return erase_snapshots(search);
        case ErasurePhase::scheduled:
            return erase_scheduled(search);
        default:
            return true;
    }
}

/// One bounded transaction of the oldest pending erasure. False when none is pending. Any number of processes may
/// run it at once: a step counts only if the progress that it started from is still the stored one.
template <class Backend>
bool erasure_step(const Port<Backend>& port, std::int64_t rows, const Call& call) {
    const Address queue = erasure_queue_address();
    const auto first = port.perform(ReadEntries{.ns = port.ns, .address = queue, .page = step_page(port, 1)}, call);
    if (!first.head || first.entries.empty()) return false;
    const Head& before = *first.head;
    const ErasureJob job = ErasureJob::unpack(first.entries.front());
    ErasureProgress progress = ErasureProgress::unpack(before.state);
    ErasureStep step;
    step.room.rows = rows;
    const ErasureSearch<Backend> search{port, call, job, progress, step};
    // A phase reads what the one before it committed, so a step ends with the first that removes anything.
    while (progress.phase != ErasurePhase::done && step.empty() && !step.room.spent() && run_erasure_phase(search)) {
        progress.next_phase();
    }
    step.note_dropped_streams([&] { return port.head(tag_index_address(), call).has_value(); });

    Plan plan{.name = "erase", .locks = {{queue}}, .solo = true};
    step.add_locks(plan.locks);
    plan.decide = [&](Draft& draft) {
        const Head& now = draft.at(queue).head;
        if (now.floor != before.floor || now.state != before.state || !step.apply(draft)) return;
        const bool done = progress.phase == ErasurePhase::done;
        if (done) draft.trim(queue, before.floor + 1);
        draft.set_state(queue, done ? std::string{} : progress.pack());
    };
    for (;;) {
        try {
            commit_or_yield(port, plan, call);
            return true;
        } catch (const Error& error) {
            if (!is_lock_conflict(error.code()) || port.lent || call.over()) throw;
        }
    }
}

/// Carries out every pending erasure. One read when there is none. Each step has the scope's whole timeout.
template <class Backend>
void finish_erasures(const Port<Backend>& port) {
    while (erasure_step(port, step_rows_max, port.call())) {
    }
}

}  // namespace weir::detail
