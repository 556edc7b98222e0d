#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <random>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <weir/sync_protocol/detail/forms.hpp>
#include <weir/sync_protocol/remote.hpp>

namespace weir::detail::wire {

struct Reply {
    Fields fields;
    std::string body{};
};

/// Sends one site's requests, each again until it is answered: all of them may be repeated. So a cut costs one chunk.
class Caller {
public:
    /// Keeps a reference to `remote`.
    Caller(const SyncRemote& remote, const Uuid& site, std::stop_token stop)
        : remote_{remote}, site_{to_string(site)}, stop_{std::move(stop)} {
        const SyncRetryOptions& retry = remote.retry;
        require(remote.send != nullptr, "the remote has no way to send");
        require(retry.attempts >= 1, "retry.attempts must be at least 1");
        require(Duration{0} <= retry.delay && retry.delay <= retry.delay_max && retry.delay_max <= std::chrono::days{1},
                "retry.delay must lie between 0 and retry.delay_max, which is at most a day");
    }

    Reply operator()(std::string_view operation, Json fields, std::string_view chunk = {}) const {
        fields["site"] = site_;
        Duration longest = remote_.retry.delay;
        bool in_doubt = false;
        for (std::int64_t attempt = 1;; ++attempt) {
            try {
                if (stop_.stop_requested()) throw Error{Errc::cancelled, "stopped while waiting for the server"};
                SyncResponse response = remote_.send(operation, body_of(fields, chunk), stop_);
                return {read_response(response), std::move(response.body)};
            } catch (const Error& error) {
                in_doubt = operation == push_chunk && (in_doubt || error.disposition() == Disposition::unknown);
                if (!error.retryable() || attempt == remote_.retry.attempts)
                    throw error.with(in_doubt ? Disposition::unknown : Disposition::not_committed);
                pause(error, longest);
                longest = std::min(2 * longest, remote_.retry.delay_max);
            }
        }
    }

private:
    /// The random part keeps clients that lost the server together from coming back together.
    void pause(const Error& error, Duration longest) const {
        std::random_device random;
        const Duration delay =
            longest - Duration{std::uniform_int_distribution<Duration::rep>{0, longest.count() / 2}(random)};
        const SyncRetryOptions& retry = remote_.retry;
        if (retry.on_retry) call_user("on_retry", [&] { retry.on_retry(error, delay); });
        if (retry.wait) return call_user("wait", [&] { retry.wait(delay); });
        std::mutex mutex;
        std::unique_lock lock{mutex};
        std::condition_variable_any{}.wait_for(lock, stop_, delay, [] { return false; });
    }

    const SyncRemote& remote_;
    std::string site_;
    std::stop_token stop_;
};

}  // namespace weir::detail::wire
