#pragma once

#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>

#include <weir/backends/postgres/native.hpp>

// SOCI blocks and cannot time out. Where weir must call it, a thread that ends with the work keeps the deadline.

namespace weir::detail::postgres {

/// Starts a thread that takes none of the application's signals.
template <class Work>
std::thread start_quiet_thread(Work work) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread thread;
    try {
        thread = std::thread{std::move(work)};
    } catch (const std::system_error&) {  // reported below, once the mask is back
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!thread.joinable())
        throw Error{Errc::unavailable, "the system has no thread, or no memory for one, to keep a deadline with"};
    return thread;
}

/// Shuts a socket if the call is over before it is destroyed, which ends whatever waits there.
class Watchdog {
public:
    Watchdog(int socket, const Call& call)
        : thread_{start_quiet_thread([this, socket, &call] {
              std::unique_lock lock{mutex_};
              if (changed_.wait_until(lock, call.stop, call.deadline, [&] { return done_; })) return;
              if (changed_.wait_for(lock, answer_grace, [&] { return done_; })) return;
              struck_ = true;
              shutdown(socket, SHUT_RDWR);
          })} {}
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog() {
        {
            const std::lock_guard lock{mutex_};
            done_ = true;
        }
        changed_.notify_all();
        thread_.join();
    }

    [[nodiscard]] bool struck() const { return struck_; }

private:
    std::mutex mutex_;
    std::condition_variable_any changed_;
    bool done_ = false;
    std::atomic<bool> struck_ = false;
    std::thread thread_;
};

}  // namespace weir::detail::postgres
