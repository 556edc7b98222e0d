#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/ledger/detail/effects.hpp>
#include <weir/ledger/detail/engine_core.hpp>
#include <weir/ledger/detail/losses.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/detail/signal.hpp>
#include <weir/policies/detail/json_text.hpp>
#include <weir/storage/draft.hpp>

namespace weir::detail {

/// What the handles on one lent session share.
struct LentState {
    Loan loan{};
    WaitingEffects effects{};
};

/// The engine whose own transaction this thread is inside, if any.
inline thread_local const EngineCore* transacting_engine = nullptr;

inline void refuse_reentry(const EngineCore& core, bool lent) {
    require(lent || transacting_engine != &core,
            "this thread is inside a transaction that the call would wait for: use that transaction's scope");
}

template <class Result>
std::size_t bytes_read(const Result& result) {
    std::size_t bytes = 0;
    if constexpr (std::same_as<Result, ReadEntries::Result>) {
        for (const StoredEntry& entry : result.entries) bytes += entry.content.size();
    } else if constexpr (std::same_as<Result, ReadRanges::Result>) {
        for (const ReadRanges::Found& found : result.entries) bytes += found.entry.content.size();
    }
    return bytes;
}

/// A listener's failure must not make a committed write look refused.
template <class Listener, class News>
bool tell(const Listener& listener, const News& news) noexcept {
    try {
        if (listener) listener(news);
        return true;
    } catch (...) {
        return false;
    }
}

template <class Work>
auto observed(const EngineOptions& options, OperationReport& report, Work&& work) {
    if (!options.observer) return std::forward<Work>(work)();
    const auto start = SteadyClock::now();
    const auto publish = [&] {
        report.duration = std::chrono::ceil<Duration>(SteadyClock::now() - start);
        tell(options.observer, report);
    };
    try {
        auto result = std::forward<Work>(work)();
        publish();
        return result;
    } catch (const Error& error) {
        report.error = error.code();
        publish();
        throw;
    }
}

/// What the body of a Transact throws is the user's own, and is passed on as it is.
template <class Backend, class Operation>
typename Operation::Result perform_on(Backend& backend, const Operation& operation, const Call& call) {
    try {
        return backend.perform(operation, call);
    } catch (const std::bad_alloc&) {
        if (std::same_as<Operation, Transact>) throw;
        const bool commits = std::same_as<Operation, Commit> || std::same_as<Operation, CommitLoan>;
        throw out_of_memory(commits ? Disposition::unknown : Disposition::not_committed);
    }
}

inline void run_effects(const EngineOptions& options, const std::vector<Effect>& effects) {
    for (const Effect& effect : effects) {
        try {
            call_user("an effect", effect.run);
        } catch (const Error& error) {
            tell(options.on_effect_error, error);
        }
    }
}

template <class Backend>
Port<Backend> Port<Backend>::open(const typename Backend::Options& database, EngineOptions options, ClockReader clock) {
    options = checked(std::move(options));
    auto store = std::make_shared<Backend>(database);
    auto engine = std::make_shared<EngineCore>(*store, std::move(options), std::move(clock));
    return {.core = engine, .backend = std::move(store), .timeout = engine->options.timeout};
}

template <class Backend>
Port<Backend> Port<Backend>::of(std::string_view name) const {
    validate_namespace(name);
    Port other = *this;
    other.ns = name;
    return other;
}

template <class Backend>
const EngineOptions& Port<Backend>::options() const {
    return core->options;
}

template <class Backend>
const Limits& Port<Backend>::limits() const {
    return core->options.limits;
}

template <class Backend>
Call Port<Backend>::call() const {
    return {deadline_after(timeout), stop, lent ? &lent->loan : nullptr};
}

template <class Backend>
PageGauge Port<Backend>::page(std::int64_t limit, std::optional<std::size_t> max_bytes) const {
    require(limit >= 1, "the limit must be at least 1");
    require_within(static_cast<std::size_t>(limit), limits().page_entries, "entries in a page");
    const std::size_t bytes = std::min(max_bytes.value_or(limits().page_bytes), limits().page_bytes);
    return {{static_cast<std::size_t>(limit), bytes}, core->rules.admits};
}

template <class Backend>
void Port<Backend>::require_writable() const {
    if (read_only) throw Error{Errc::read_only, "the scope is read-only"};
    if (core->traits.read_only) throw Error{Errc::read_only, "the database was opened read-only"};
}

template <class Backend>
template <class Operation>
typename Operation::Result Port<Backend>::perform(const Operation& operation, const Call& bounds) const {
    if constexpr (!PerformsOne<Backend, Operation>) {
        static_assert(demand<Backend>(Operations<Operation>{}));
        return {};
    } else {
        if (core->traits.connections == 1) refuse_reentry(*core, lent != nullptr);
        if (!options().observer) return perform_on(*backend, operation, bounds);
        OperationReport report{.name = Operation::name};
        return observed(options(), report, [&] {
            typename Operation::Result result = perform_on(*backend, operation, bounds);
            report.bytes = bytes_read(result);
            return result;
        });
    }
}

template <class Backend>
ReadEntries::Result Port<Backend>::read(ReadEntries operation, const Call& bounds) const {
    operation.ns = ns;
    return perform(operation, bounds);
}

template <class Backend>
ListHeads::Result Port<Backend>::list(ListHeads operation, const Call& bounds) const {
    operation.ns = ns;
    return perform(operation, bounds);
}

template <class Backend>
std::optional<Head> Port<Backend>::head(Address address, const Call& bounds) const {
    return read({.address = std::move(address)}, bounds).head;
}

template <class Backend>
ReadEntries::Result Port<Backend>::head_with_newest(Address address, const Call& bounds) const {
    return read({.address = std::move(address), .from_seq = seq_max, .backwards = true, .page = page(1)}, bounds);
}

template <class Backend>
std::optional<StoredEntry> Port<Backend>::newest(Address address, const Call& bounds) const {
    ReadEntries::Result found = head_with_newest(std::move(address), bounds);
    if (found.entries.empty()) return std::nullopt;
    return std::move(found.entries.front());
}

template <class Backend>
std::vector<std::string> Port<Backend>::namespaces(std::string_view after, std::size_t limit) const {
    return perform(ListNamespaces{after, limit});
}

template <class Backend>
Timestamp Port<Backend>::now(const Call& bounds, std::optional<Timestamp> of_database) const {
    if (core->clock) return call_user("the clock", core->clock);
    return of_database ? *of_database : perform(ReadClock{}, bounds);
}

template <class Backend>
void Port<Backend>::commit(Plan& plan, const Call& bounds) const {
    require_writable();
    if (core->traits.single_writer) refuse_reentry(*core, lent != nullptr);
    plan.ns = ns;
    OperationReport report{.name = plan.name, .bytes = plan.bytes};
    observed(options(), report, [&] {
        core->committer.commit(plan, bounds, report.group_size);
        return true;
    });
    if (!lent) CommitSubscription::wake_all(ns);
}

template <class Backend>
void Port<Backend>::after_commit(std::vector<Effect> effects) const {
    if (lent) return lent->effects.add(std::move(effects));
    run_effects(options(), effects);
}

}  // namespace weir::detail
