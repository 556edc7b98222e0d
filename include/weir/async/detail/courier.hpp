#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>

#include <weir/async/detail/desk.hpp>

namespace weir::detail {

/// The work of the thread that completes calls. It never waits for the database, so it also ends those that are over.
class Courier {
public:
    explicit Courier(WriterDesk& desk) : desk_{desk} {}

    /// Returns once the desk is closed and every call has completed.
    void run() {
        std::unique_lock lock{desk_.mutex};
        while (!desk_.closed || desk_.incomplete > 0) {
            if (SteadyClock::now() >= desk_.next_look) end_overdue();
            if (!desk_.backlog.finished.empty()) {
                deliver_finished(lock);
            } else if (desk_.next_look == SteadyClock::time_point::max()) {
                desk_.for_courier.wait(lock);
            } else {
                desk_.for_courier.wait_until(lock, SteadyClock::time_point{desk_.next_look});
            }
        }
        lock.unlock();
        desk_.ended.request_stop();
        lock.lock();
        desk_.for_fresh.notify_one();
        desk_.for_delayed.notify_one();
    }

private:
    /// A call in flight gets this long to learn its outcome.
    static constexpr std::chrono::milliseconds grace{500};

    void end_overdue() {
        const SteadyClock::time_point now = SteadyClock::now();
        desk_.next_look = SteadyClock::time_point::max();
        for (Backlog::Track* track : {&desk_.backlog.fresh, &desk_.backlog.delayed}) {
            end_overdue(*track, track->flying, now);
            end_overdue(*track, track->waiting, now);
        }
        // Each look visits every call, and deadlines lie microseconds apart.
        desk_.next_look = std::max(desk_.next_look, now + std::chrono::milliseconds{1});
        desk_.pass_on();
    }

    void end_overdue(const Backlog::Track& track, QueuedWrites& list, SteadyClock::time_point now) {
        const bool in_flight = &list == &track.flying;
        // A failure removes later calls too, so the walk goes on from the last one that stays.
        auto kept = list.end();
        for (auto at = list.begin(); at != list.end(); at = kept == list.end() ? list.begin() : std::next(kept)) {
            QueuedWrite& write = **at;
            const bool stopped = write.call.stop.stop_requested();
            const bool over = stopped || now >= write.call.deadline;
            if (over && !write.abandon_at) write.abandon_at = now + grace;
            if (over && !(in_flight && track.committing)) {
                write.abandoned = in_flight;
                fail_waiting(write, kept, list);
            } else if (over && now >= write.abandon_at) {
                write.abandoned = true;
                desk_.backlog.fail(write, stopped ? desk_.interrupted : desk_.unanswered);
            } else {
                desk_.next_look = std::min(desk_.next_look, write.abandon_at.value_or(write.call.deadline));
                kept = at;
            }
        }
    }

    /// Among the delayed, a call may stand in the list before one that it is behind.
    void fail_waiting(QueuedWrite& write, QueuedWrites::iterator& kept, QueuedWrites& list) {
        const QueuedWrite* last = kept == list.end() ? nullptr : kept->get();
        desk_.backlog.fail(write, desk_.gave_up(write));
        if (last != nullptr && last->list == nullptr) kept = list.end();
    }

    void deliver_finished(std::unique_lock<std::mutex>& lock) {
        QueuedWrites writes;
        writes.splice(writes.end(), desk_.backlog.finished);
        for (const auto& write : writes) desk_.weight -= write->weight;
        lock.unlock();
        desk_.for_callers.notify_all();
        for (const auto& write : writes) deliver(write);
        lock.lock();
        desk_.incomplete -= writes.size();
        for (auto& [ticket, left] : desk_.barriers) {
            for (const auto& write : writes) left -= write->ticket <= ticket ? 1 : 0;
        }
        const bool flushes = !desk_.barriers.empty();
        lock.unlock();
        if (flushes) desk_.for_callers.notify_all();
        writes.clear();
        lock.lock();
    }

    /// Ends the hold of a failed call on its lines when the result is dropped: at once, if memory is short.
    [[nodiscard]] Unheard unheard(const std::shared_ptr<QueuedWrite>& write) const noexcept {
        if (!write->error) return nullptr;
        try {
            return {write.get(), [desk = desk_.shared_from_this(), write](void* /*same*/) {
                        const std::lock_guard lock{desk->mutex};
                        desk->backlog.hear(*write);
                    }};
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
    }

    void deliver(const std::shared_ptr<QueuedWrite>& finished) const noexcept {
        QueuedWrite& write = *finished;
        const EngineOptions& options = desk_.port.options();
        write.on_stop.reset();
        Outcome<BatchReceipt> outcome =
            write.error ? Outcome<BatchReceipt>{*write.error} : Outcome<BatchReceipt>{write.planned->take_receipt()};
        if (options.observer) report(write);
        if (outcome && !outcome->replayed) start_effects(desk_.port, write.request);
        if (!write.abandoned) write.release_members();
        try {
            const std::unique_ptr<Completion> done = std::move(write.done);
            call_user("a callback", [&] { done->complete(std::move(outcome), unheard(finished)); });
        } catch (const Error& error) {
            tell(options.on_effect_error, error);
        } catch (...) {
            tell(options.on_effect_error, out_of_memory());
        }
    }

    void report(const QueuedWrite& write) const noexcept {
        OperationReport report{write.request.name, std::chrono::ceil<Duration>(SteadyClock::now() - write.submitted_at),
                               write.bytes, write.group_size};
        if (write.error) report.error = write.error->code();
        tell(desk_.port.options().observer, report);
    }

    WriterDesk& desk_;
};

}  // namespace weir::detail
