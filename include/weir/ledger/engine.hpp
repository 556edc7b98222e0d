#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/rules.hpp>
#include <weir/core/time.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/clocks.hpp>
#include <weir/policies/codec.hpp>
#include <weir/policies/json_codec.hpp>
#include <weir/storage/backend.hpp>
#include <weir/storage/operations.hpp>
#include <weir/storage/plan.hpp>

namespace weir {

/// Ordered, durable streams in one database. It is safe to share between threads, owns a bounded set of connections,
/// reconnects after a lost one and does no background work. Copies and scopes share it; the last closes it.
template <class Backend, class Clock = DatabaseClock, class Codec = JsonCodec>
class StreamEngine {
    static_assert(OpensAsBackend<Backend>,
                  "weir: a Backend needs Options, a constructor that takes them, and traits()");
    static_assert(detail::demand<Backend>(detail::LedgerOperations{}));
#ifdef WEIR_SEPARATE
    static_assert(
        requires { requires std::same_as<typename Backend::Compiled, Backend>; },
        "weir: the compiled library holds only weir's own backends, so use the headers alone for a wrapper");
#endif
    static_assert(SequenceAllocator<typename Backend::Allocator>,
                  "weir: the backend's Allocator must number densely, keep the head on refusal and never wrap");
    static_assert(Pager<typename Backend::Pager>,
                  "weir: the backend's Pager must fill pages to their limits and neither skip nor repeat at an edge");
    static_assert(OwnershipPredicate<typename Backend::Ownership>,
                  "weir: the backend's Ownership must compare the account, the table and the label exactly");
    static_assert(
        EventClock<Clock>,
        "weir: a Clock needs now() returning a system_clock time point; the order is <Backend, Clock, Codec>");
    static_assert(RecordCodec<Codec>,
                  "weir: a Codec needs a Record type, encode(record, limits) giving Encoded, and decode(encoded) "
                  "giving a Record");

public:
    /// What `scope` gives.
    using Scope = weir::Scope<Backend, Codec>;

    /// Opens the database, and creates weir's tables if they are missing.
    explicit StreamEngine(const typename Backend::Options& database, EngineOptions options = {}, Clock clock = {})
        : port_{detail::Port<Backend>::open(database, std::move(options), reader_of(std::move(clock)))} {}

    /// One namespace: segments of `A-Z a-z 0-9 - _ .` joined by single colons, 256 bytes at most. It needs no creation.
    [[nodiscard]] Scope scope(std::string_view name = "local") const { return Scope{port_.of(name)}; }

    /// The same as `scope().transact(work)`: one transaction, on a session of the engine's own.
    template <class Work>
    auto transact(Work&& work) const {
        return scope().transact(std::forward<Work>(work));
    }

    /// The same as `scope(name).transact(work)`.
    template <class Work>
    auto transact(std::string_view name, Work&& work) const {
        return scope(name).transact(std::forward<Work>(work));
    }

    /// The namespaces that hold anything, in byte order.
    [[nodiscard]] PagedView<std::string> namespaces() const {
        return PagedView<std::string>{[port = port_, after = std::string{}](auto& out) mutable {
            constexpr std::size_t limit = 100;
            out = port.namespaces(after, limit);
            if (!out.empty()) after = out.back();
            return out.size() == limit;
        }};
    }

    /// The backend, for what only it offers.
    [[nodiscard]] Backend& backend() const { return *port_.backend; }

private:
    static detail::ClockReader reader_of([[maybe_unused]] Clock clock) {
        if constexpr (EventClock<Clock> && !std::same_as<Clock, DatabaseClock>) {
            return [clock = std::move(clock)] { return std::chrono::floor<Duration>(clock.now()); };
        } else {
            return {};
        }
    }

    detail::Port<Backend> port_;
};

}  // namespace weir
