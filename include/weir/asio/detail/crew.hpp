#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <weir/core/detail/memory.hpp>

namespace weir::detail {

/// Threads for blocking calls, started as they are needed, and the bounded queue before them.
class Crew : public std::enable_shared_from_this<Crew> {
public:
    /// One call. It gets `work` or `fail`, and then `finish`.
    class Job {
    public:
        Job() = default;
        Job(const Job&) = delete;
        Job& operator=(const Job&) = delete;
        virtual ~Job() = default;

        virtual void work() noexcept = 0;
        virtual void fail(std::exception_ptr error) noexcept = 0;
        virtual void finish() noexcept = 0;

    private:
        friend class Crew;

        std::optional<std::list<std::shared_ptr<Job>>::iterator> place_;  // in the queue; under the crew's mutex
        std::optional<std::stop_callback<std::function<void()>>> on_stop_;
    };

    /// `bound` names the option, for the error of a job that finds no room.
    Crew(std::size_t threads_max, std::size_t queued_max, Details bound)
        : threads_max_{threads_max}, queued_max_{queued_max}, bound_{std::move(bound)} {}

    /// Never waits. A job that is refused, or is stopped before a thread has it, fails at once.
    void run(const std::shared_ptr<Job>& job, const std::stop_token& stop) noexcept {
        std::exception_ptr refusal;
        try {
            within_memory([&] {
                // On a copy of the pointer, because the job's end destroys this callback.
                job->on_stop_.emplace(stop, [crew = shared_from_this(), &job = *job] {
                    std::shared_ptr { crew } -> withdraw(job);
                });
                admit(job, stop);
            });
            return;
        } catch (const Error&) {
            refusal = std::current_exception();
        }
        job->fail(std::move(refusal));
        job->finish();
    }

    /// Waits for the jobs that it has. On a thread of its own, that one ends by itself.
    void close() noexcept {
        {
            std::unique_lock lock{mutex_};
            closed_ = true;
            withdrawn_.wait(lock, [&] { return withdrawing_ == 0; });
        }
        has_work_.notify_all();
        for (std::thread& thread : threads_) {
            thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
        }
    }

private:
    void admit(const std::shared_ptr<Job>& job, const std::stop_token& stop) {
        const std::lock_guard lock{mutex_};
        if (closed_ || stop.stop_requested()) throw Error{stopped_};
        const std::size_t jobs = queue_.size() + working_;
        if (jobs >= threads_max_ && jobs - threads_max_ >= queued_max_) {
            throw Error{Errc::busy, "too many calls of this kind are outstanding", bound_};
        }
        if (jobs >= threads_.size() && threads_.size() < threads_max_) hire();
        job->place_ = queue_.insert(queue_.end(), job);
        has_work_.notify_one();
    }

    void hire() {
        try {
            threads_.emplace_back([crew = shared_from_this()] { crew->serve(); });
        } catch (const std::system_error&) {
            throw Error{Errc::out_of_memory, "the system gave the call no thread"};
        }
    }

    /// Under the mutex.
    std::shared_ptr<Job> take(Job& job) {
        std::shared_ptr<Job> taken = std::move(**job.place_);
        queue_.erase(*std::exchange(job.place_, std::nullopt));
        return taken;
    }

    void withdraw(Job& queued) noexcept {
        std::unique_lock lock{mutex_};
        if (!queued.place_) return;
        const std::shared_ptr<Job> job = take(queued);
        ++withdrawing_;
        lock.unlock();
        job->fail(std::make_exception_ptr(stopped_));
        job->finish();
        lock.lock();
        if (--withdrawing_ == 0) withdrawn_.notify_all();
        lock.unlock();
    }

    void serve() {
        for (;;) {
            std::unique_lock lock{mutex_};
            has_work_.wait(lock, [&] { return closed_ || !queue_.empty(); });
            if (queue_.empty()) return;
            const std::shared_ptr<Job> job = take(*queue_.front());
            ++working_;
            lock.unlock();
            job->work();
            // The place is free before the caller hears, so that its next call finds room.
            lock.lock();
            --working_;
            lock.unlock();
            job->finish();
        }
    }

    const std::size_t threads_max_;
    const std::size_t queued_max_;
    const Details bound_;
    const Error stopped_{Errc::cancelled, "stopped before the call began"};

    std::mutex mutex_;
    std::condition_variable has_work_;
    std::condition_variable withdrawn_;
    std::list<std::shared_ptr<Job>> queue_;
    std::size_t working_ = 0;
    std::size_t withdrawing_ = 0;  // jobs that are being finished by the threads that stopped them
    bool closed_ = false;
    std::vector<std::thread> threads_;
};

}  // namespace weir::detail
