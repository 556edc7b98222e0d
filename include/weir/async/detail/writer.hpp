#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <weir/async/detail/courier.hpp>
#include <weir/async/detail/pump.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/ledger/detail/batch.hpp>

namespace weir::detail {

/// Admits calls to a writer's desk, and owns the threads that work there.
class WriteQueue {
public:
    WriteQueue(AnyPort port, const AsyncOptions& options)
        : desk_{std::make_shared<WriterDesk>(std::move(port), options)} {
        try {
            threads_.reserve(3);
            start([](WriterDesk& desk) { Courier{desk}.run(); });
            start([](WriterDesk& desk) { Pump{desk, desk.backlog.fresh}.run(desk.for_fresh); });
            if (!desk_->port.core->traits.single_writer)
                start([](WriterDesk& desk) { Pump{desk, desk.backlog.delayed}.run(desk.for_delayed); });
        } catch (const std::exception&) {
            close();
            throw Error{Errc::out_of_memory, "the system gave the writer no thread"};
        }
    }

    void submit(BatchParts parts, Call call, WhenFull when_full, std::unique_ptr<Completion> done) {
        const auto write = std::make_shared<QueuedWrite>();
        write->request = request_of(std::move(parts));
        write->call = std::move(call);
        write->done = std::move(done);
        if (desk_->port.options().observer) write->submitted_at = SteadyClock::now();
        std::vector<Address> targets = targets_of(write->request);
        std::unique_lock lock{desk_->mutex, std::defer_lock};
        try {
            prepare(*write);
            lock.lock();
            await_room(lock, *write, when_full == WhenFull::wait);
        } catch (const Error& error) {
            if (when_full != WhenFull::fail) throw;
            if (lock.owns_lock()) lock.unlock();
            write->turn_away(error);
            lock.lock();
        }
        if (desk_->closed) throw Error{Errc::cancelled, "the writer was destroyed"};
        desk_->backlog.add(write, std::move(targets));
        write->ticket = ++desk_->tickets;
        ++desk_->incomplete;
        desk_->weight += write->weight;
        desk_->look_by(write->call.stop.stop_requested() ? SteadyClock::time_point{} : write->call.deadline);
        if (write->list == nullptr) desk_->pass_on();
        lock.unlock();
        desk_->for_fresh.notify_one();
    }

    void flush(const Call& call) {
        require(working_at != desk_.get(), "a callback cannot wait for its own writer");
        refuse_reentry(*desk_->port.core, false);
        std::unique_lock lock{desk_->mutex};
        const auto barrier = desk_->barriers.insert(desk_->barriers.end(), {desk_->tickets, desk_->incomplete});
        const bool passed =
            desk_->for_callers.wait_until(lock, call.stop, call.deadline, [&] { return barrier->left == 0; });
        desk_->barriers.erase(barrier);
        if (!passed) throw call.gave_up(Errc::timeout, "the writer's calls").with(Disposition::unknown);
    }

    void resume(std::optional<std::string_view> name) {
        const std::lock_guard lock{desk_->mutex};
        desk_->backlog.resume(name);
    }

    /// From a callback it cannot wait, so the threads then finish by themselves.
    void close() noexcept {
        {
            const std::lock_guard lock{desk_->mutex};
            desk_->closed = true;
        }
        desk_->for_courier.notify_one();
        desk_->for_callers.notify_all();
        for (std::thread& thread : threads_) working_at == desk_.get() ? thread.detach() : thread.join();
    }

private:
    static inline thread_local const WriterDesk* working_at = nullptr;

    void start(void (*work)(WriterDesk&)) {
        threads_.emplace_back([desk = desk_, work] {
            working_at = desk.get();
            work(*desk);
        });
    }

    static std::vector<Address> targets_of(const Request& request) {
        std::vector<Lock> locks;
        for (const auto& member : request.members) member->add_locks(locks);
        std::vector<Address> targets;
        for (Lock& lock : locks) {
            if (lock.mode == LockMode::exclusive) targets.push_back(std::move(lock.address));
        }
        std::sort(targets.begin(), targets.end());
        targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
        return targets;
    }

    void prepare(QueuedWrite& write) const {
        constexpr std::size_t call_weight = 768;
        constexpr std::size_t entry_weight = 256;
        write.keeper = check_atomic(desk_->port, write.request);
        bool reads_first = false;
        for (const auto& member : write.request.members) {
            require(!member->queued.exchange(true), "a member of the batch is queued twice");
            ++write.claimed;
            reads_first = reads_first || member->needs_current(desk_->port.options());
            write.weight += member->entries() * entry_weight;
        }
        if (!reads_first) desk_->prepare(write);
        write.bytes = write.request.bytes();
        write.weight += call_weight + write.bytes;
        if (!write.call.stop.stop_possible()) return;
        write.on_stop.emplace(write.call.stop, [&desk = *desk_] {
            const std::lock_guard lock{desk.mutex};
            desk.look_by({});
        });
    }

    /// First come, first served, so that small calls cannot starve a large one.
    void await_room(std::unique_lock<std::mutex>& lock, const QueuedWrite& write, bool waits) {
        const std::size_t bound = desk_->options.queue_bytes_max;
        const auto fits = [&](std::size_t shares) {
            return desk_->closed || desk_->weight == 0 || (desk_->weight + write.weight) / shares <= bound;
        };
        // A callback that waited would hold up the completions that make room, so it has room of its own.
        const bool is_callback = working_at == desk_.get();
        if (is_callback ? fits(2) : callers_.empty() && fits(1)) return;
        if (is_callback || !waits) {
            throw Error{Errc::busy, "the writer's queue is full", {{"queue_bytes_max", std::to_string(bound)}}};
        }
        const auto place = callers_.insert(callers_.end(), &write);
        const bool has_room = desk_->for_callers.wait_until(lock, write.call.stop, write.call.deadline,
                                                            [&] { return place == callers_.begin() && fits(1); });
        callers_.erase(place);
        if (!callers_.empty()) desk_->for_callers.notify_all();
        if (!has_room) throw write.call.gave_up(Errc::busy, "room in the writer's queue");
    }

    std::shared_ptr<WriterDesk> desk_;
    std::list<const QueuedWrite*> callers_;  // those that wait for room, under the desk's mutex
    std::vector<std::thread> threads_;
};

WEIR_INLINE std::shared_ptr<WriteQueue> open_queue(AnyPort port, const AsyncOptions& options) {
    require(port.lent == nullptr, "an asynchronous writer cannot work inside a transaction");
    require(options.group_calls_max >= 1, "group_calls_max must be at least 1");
    port.require_writable();
    return within_memory([&] { return std::make_shared<WriteQueue>(std::move(port), options); });
}

WEIR_INLINE void submit_to(WriteQueue& queue, BatchParts parts, Call call, WhenFull when_full,
                           std::unique_ptr<Completion> done) {
    queue.submit(std::move(parts), std::move(call), when_full, std::move(done));
}

WEIR_INLINE void flush_queue(WriteQueue& queue, const Call& call) { queue.flush(call); }

WEIR_INLINE void resume_queue(WriteQueue& queue, std::optional<std::string_view> name) { queue.resume(name); }

WEIR_INLINE void close_queue(WriteQueue& queue) noexcept { queue.close(); }

}  // namespace weir::detail
