#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>

#include <weir/consumers/detail/handler.hpp>
#include <weir/consumers/values.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

class Consumer;

/// How one thread runs several members.
struct RunOptions {
    /// Hears of a member that failed for good, by its place. It has left its group, and the others go on. Without a
    /// listener all leave, and the error is thrown.
    std::function<void(std::size_t member, const Error&)> on_failure{};
};

/// Does on this one thread what `Consumer::run` does for each of the members, which may be of any groups and namespaces
/// of one engine. They take turns, a step each, so a slow handler delays the others. Returns early if none is left.
void run_together(std::span<Consumer> members, const std::stop_token& stop, const RunOptions& options = {});

/// One member of a consumer group, in any process. Members share the partitions, and take over from one that dies.
/// Use it from one thread at a time; for more threads, make more members. Its destructor leaves the group.
/// The members of an engine share one thread, which the first call of a handler starts and which ends with the engine.
/// It renews the leases of those whose handlers are slow, and calls the engine's clock and observer as it does.
class Consumer {
public:
    /// The handler takes a `const Delivery&`, or a batch as `std::span<const Delivery>`, and fails by throwing.
    /// With that alone, delivery is at least once. If it also takes a reference to the backend's session, or its
    /// driver's handle, and perhaps then a `const Scope&`, it runs inside the checkpoint's transaction, and what it
    /// writes through those two happens exactly once. It must not commit or roll back there, and is cut off once that
    /// transaction is as old as `handler_time_max`. Touches no database.
    template <class Backend, class Codec, class Function>
    Consumer(const Scope<Backend, Codec>& scope, std::string_view group, Function handler, ConsumerOptions options = {})
        : Consumer{port_of(scope).erased(), group, detail::make_handler(scope, std::move(handler)),
                   std::move(options)} {
        static_assert(detail::demand<Backend>(detail::FollowOperations{}));
    }
    Consumer(Consumer&& other) noexcept;
    Consumer& operator=(Consumer&& other) noexcept;
    ~Consumer();

    /// Works until a stop is requested, then leaves the group. It outlasts a lost connection or lease.
    /// Throws `callback_failed` once the group is stopped, `trimmed`, and `not_found` when there is no such group.
    void run(const std::stop_token& stop);

    /// One round, which never waits for entries: it tends the leases, lands scheduled entries that are due, and
    /// handles at most `batch_size` new entries and as many replayed ones. It throws as `run` does, and also what is
    /// `retryable()`; it may be called again.
    StepResult step(const std::stop_token& stop = {});

    /// Frees its partitions at once. A later `step` or `run` joins again.
    void leave();

private:
    friend void run_together(std::span<Consumer> members, const std::stop_token& stop, const RunOptions& options);

    Consumer(detail::AnyPort port, std::string_view group, detail::Handler handler, ConsumerOptions options);

    std::unique_ptr<detail::Worker> worker_;
};

}  // namespace weir
