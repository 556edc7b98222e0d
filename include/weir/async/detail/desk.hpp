#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>

#include <weir/async/detail/backlog.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/commit_request.hpp>

namespace weir::detail {

/// What the threads of one writer share with those that submit to it.
struct WriterDesk : std::enable_shared_from_this<WriterDesk> {
    /// A `flush` that waits for so many more calls, of those up to its ticket.
    struct Barrier {
        std::uint64_t ticket = 0;
        std::size_t left = 0;
    };

    WriterDesk(AnyPort namespace_port, const AsyncOptions& bounds)
        : port{std::move(namespace_port)}, options{bounds}, backlog{bounds.hold_after_failure} {}

    /// Runs a call's hooks and makes its plan.
    void prepare(QueuedWrite& write) const {
        EarlyRefusals refusals;
        try {
            refusals = prepare_members(port, write.request, write.call);
        } catch (const Error& error) {
            if (!write.keeper) throw;
            write.planned.emplace(write.request, *write.keeper, error);
            return;
        }
        write.planned.emplace(write.request, std::move(refusals), write.keeper, port.options());
    }

    /// The failure of a call that is over, and was not written.
    [[nodiscard]] Error gave_up(const QueuedWrite& write) const {
        return write.call.stop.stop_requested() ? stopped : late;
    }

    /// Under the mutex: makes the courier look for calls that are over, at that time or before.
    void look_by(SteadyClock::time_point time) {
        if (time >= next_look) return;
        next_look = time;
        for_courier.notify_one();
    }

    /// Under the mutex, after calls have finished or landed.
    void pass_on() {
        if (!backlog.finished.empty()) for_courier.notify_one();
        if (!backlog.delayed.waiting.empty()) for_delayed.notify_one();
    }

    const AnyPort port;
    const AsyncOptions options;
    // Made beforehand, so that a call can complete when memory has run out.
    const Error stopped{Errc::cancelled, "stopped while the write was queued"};
    const Error late{Errc::busy, "the deadline passed while the write was queued, or waited for a lock"};
    const Error unanswered{
        Errc::timeout, "the deadline passed while the write was being committed", {}, Disposition::unknown};
    const Error interrupted{Errc::cancelled, "stopped while the write was being committed", {}, Disposition::unknown};

    std::mutex mutex;
    Backlog backlog;
    std::uint64_t tickets = 0;
    std::size_t incomplete = 0;  ///< Submitted calls whose callbacks have not returned.
    std::size_t weight = 0;      ///< Of the calls that the courier has not taken.
    std::list<Barrier> barriers;
    SteadyClock::time_point next_look = SteadyClock::time_point::max();
    bool closed = false;
    std::stop_source ended;  ///< Once it is closed and all calls have completed.
    std::condition_variable for_fresh;
    std::condition_variable for_delayed;
    std::condition_variable for_courier;
    std::condition_variable_any for_callers;
};

}  // namespace weir::detail
