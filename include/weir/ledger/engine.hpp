#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weir/storage/backend.hpp>
#include <weir/core/detail/durations.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/clocks.hpp>

namespace weir {

/// Ordered, durable streams in one database. It is safe to share between threads, owns a bounded set of connections,
/// reconnects after a lost one and starts no thread. Copies and scopes share it; the last of them closes it.
template <class Backend, class Clock = DatabaseClock, class Codec = JsonCodec>
class StreamEngine {
    static_assert(LedgerBackend<Backend>,
                  "weir: a Backend needs Options, traits() and perform() for each operation of the ledger");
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
        : core_{std::make_shared<detail::EngineCore<Backend>>(database, checked(std::move(options)),
                                                              reader_of(std::move(clock)))} {}

    /// One namespace: segments of `A-Z a-z 0-9 - _ .` joined by single colons, 256 bytes at most. It needs no creation.
    [[nodiscard]] Scope scope(std::string_view name = "local") const {
        detail::validate_namespace(name);
        return detail::Gate::make<Scope>(detail::Port<Backend>{core_, std::string{name}, core_->options.timeout});
    }

    /// The namespaces that hold anything, in byte order.
    [[nodiscard]] PagedView<std::string> namespaces() const {
        return PagedView<std::string>{[any = scope(), after = std::string{}](auto& out) mutable {
            constexpr std::size_t limit = 100;
            out = detail::Gate::access(any).perform(detail::ListNamespaces{after, limit});
            if (!out.empty()) after = out.back();
            return out.size() == limit;
        }};
    }

    /// The backend, for what only it offers.
    [[nodiscard]] Backend& backend() const { return core_->backend; }

private:
    static EngineOptions checked(EngineOptions options) {
        detail::require_positive(options.timeout, "the engine's timeout");
        detail::require_positive(options.receipt_lifetime, "receipt_lifetime");
        detail::require_no_overflow(options.group_lock_wait, "group_lock_wait");
        detail::require(options.limits.page_entries >= 1, "page_entries must be at least 1");
        for (const auto& [kind, hooks] : options.kinds) detail::validate_kind(kind);
        for (const auto& [model, embedder] : options.embedders)
            detail::require(embedder.embed != nullptr, "an embedder has no function");
        return options;
    }

    static detail::ClockReader reader_of([[maybe_unused]] Clock clock) {
        if constexpr (EventClock<Clock> && !std::same_as<Clock, DatabaseClock>) {
            return [clock = std::move(clock)] { return std::chrono::floor<Duration>(clock.now()); };
        } else {
            return {};
        }
    }

    std::shared_ptr<detail::EngineCore<Backend>> core_;
};

}  // namespace weir
