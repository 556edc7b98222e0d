#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <weir/storage/backend.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/ledger/detail/signal.hpp>
#include <weir/ledger/detail/effects.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/ledger/detail/group_commit.hpp>

namespace weir::detail {

/// What the handles of one engine share.
template <class Backend>
struct EngineCore {
    EngineCore(const typename Backend::Options& backend_options, EngineOptions engine_options, ClockReader reader)
        : options{std::move(engine_options)},
          clock{std::move(reader)},
          backend{backend_options},
          traits{backend.traits()},
          committer{
              {.perform = [this](const Commit& commit, const Call& call) { return backend.perform(commit, call); },
               .commit = {.clock = &clock,
                          .allocate = &Backend::Allocator::allocate,
                          .version_bytes_max = options.limits.version_bytes,
                          .lock_wait = options.group_lock_wait},
               .traits = traits,
               .calls_max = options.group_calls_max,
               .bytes_max = options.group_bytes_max}} {}

    const EngineOptions options;
    const ClockReader clock;
    Backend backend;
    const BackendTraits traits;
    GroupCommitter committer;
};

/// What the handles on one lent session share.
struct LentState {
    Loan loan{};
    WaitingEffects effects{};
};

/// The engine whose own transaction this thread is inside, if any.
inline thread_local const void* transacting_engine = nullptr;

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

/// A scope's way to its engine, and what every other use of the library is built on. Cheap to copy.
template <class Backend>
struct Port {
    std::shared_ptr<EngineCore<Backend>> core{};
    std::string ns{};
    Duration timeout{};
    std::stop_token stop{};
    bool read_only = false;
    std::shared_ptr<LentState> lent{};

    [[nodiscard]] const EngineOptions& options() const { return core->options; }
    [[nodiscard]] const Limits& limits() const { return core->options.limits; }

    /// Starts the deadline of one public call.
    [[nodiscard]] Call call() const { return {deadline_after(timeout), stop, lent ? &lent->loan : nullptr}; }

    /// Checks a read's limits and gives the gauge for its page.
    [[nodiscard]] PageGauge page(std::int64_t limit, std::optional<std::size_t> max_bytes = {}) const {
        require(limit >= 1, "the limit must be at least 1");
        require_within(static_cast<std::size_t>(limit), limits().page_entries, "entries in a page");
        const std::size_t bytes = std::min(max_bytes.value_or(limits().page_bytes), limits().page_bytes);
        return {{static_cast<std::size_t>(limit), bytes}, &Backend::Pager::admits};
    }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& bounds) const {
        if (core->traits.connections == 1) refuse_reentry();
        if (!options().observer) return core->backend.perform(operation, bounds);
        OperationReport report{.name = Operation::name};
        return observed(report, [&] {
            typename Operation::Result result = core->backend.perform(operation, bounds);
            report.bytes = bytes_read(result);
            return result;
        });
    }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation) const {
        return perform(operation, call());
    }

    /// One head, without its entries.
    [[nodiscard]] std::optional<Head> head(Address address, const Call& bounds) const {
        return perform(ReadEntries{.ns = ns, .address = std::move(address)}, bounds).head;
    }

    /// The newest entry of a head: a document's current revision, which may be a delete marker.
    [[nodiscard]] std::optional<StoredEntry> newest(Address address, const Call& bounds) const {
        auto result = perform(
            ReadEntries{
                .ns = ns, .address = std::move(address), .from_seq = seq_max, .backwards = true, .page = page(1)},
            bounds);
        if (result.entries.empty()) return std::nullopt;
        return std::move(result.entries.front());
    }

    /// The engine's clock. Under a lock, use `Draft::now`.
    [[nodiscard]] Timestamp now(const Call& bounds) const {
        return core->clock ? call_user("the clock", core->clock) : perform(ReadClock{}, bounds);
    }

    void require_writable() const {
        if (read_only) throw Error{Errc::read_only, "the scope is read-only"};
        if (core->traits.read_only) throw Error{Errc::read_only, "the database was opened read-only"};
    }

    /// Commits the plan in this namespace, or stages it in the lent transaction. A refusal is thrown.
    void commit(Plan& plan, const Call& bounds) const {
        require_writable();
        if (core->traits.single_writer) refuse_reentry();
        plan.ns = ns;
        OperationReport report{.name = plan.name, .bytes = plan.bytes};
        observed(report, [&] {
            core->committer.commit(plan, bounds, report.group_size);
            return true;
        });
        if (!lent) CommitSubscription::wake_all(ns);
    }

    void commit(Plan& plan) const { commit(plan, call()); }

    /// Runs the effects of one call, or keeps them until the lent transaction commits.
    void after_commit(std::vector<Effect> effects) const {
        if (lent) return lent->effects.add(std::move(effects));
        for (const Effect& effect : effects) run_effect(effect);
    }

    /// The same namespace, inside the open transaction of `session`.
    [[nodiscard]] Port in(soci::session& session) const {
        Port inner = *this;
        inner.lent = std::make_shared<LentState>(LentState{.loan = {.session = &session}});
        return inner;
    }

    /// Commits the lent transaction, then runs the effects of the writes that it still held.
    void commit_lent(soci::transaction& transaction) const {
        const Call bounds = call();
        std::vector<Effect> effects = surviving_effects(bounds);
        drop_earlier_transactions(effects, bounds);
        perform(CommitLoan{&transaction, ns}, bounds);
        lent->effects.clear();
        finish(effects);
    }

    /// Runs `body(inner, session)` in one transaction on a connection of the engine. What it throws rolls all back.
    void transact(const std::function<void(const Port&, soci::session&)>& body, Duration idle_timeout = {}) const {
        require_writable();
        require(!lent, "a transaction is already open on this handle");
        if (core->traits.single_writer) refuse_reentry();
        std::vector<Effect> effects;
        const auto run = [&](Loan& loan) {
            Port inner = *this;
            inner.lent = std::make_shared<LentState>(LentState{.loan = loan});
            const LoanGuard guard{core.get(), *inner.lent};
            body(inner, *loan.session);
            effects = inner.surviving_effects(inner.call());
        };
        perform(Transact{run, idle_timeout, timeout});
        finish(effects);
    }

private:
    /// Marks the thread as inside the engine's transaction, and ends the loan for handles that outlive it.
    class LoanGuard {
    public:
        LoanGuard(const void* engine, LentState& state)
            : outer_{std::exchange(transacting_engine, engine)}, state_{state} {}
        LoanGuard(const LoanGuard&) = delete;
        LoanGuard& operator=(const LoanGuard&) = delete;
        ~LoanGuard() {
            transacting_engine = outer_;
            state_ = {};
        }

    private:
        const void* outer_;
        LentState& state_;
    };

    void refuse_reentry() const {
        require(lent || transacting_engine != core.get(),
                "this thread is inside a transaction that the call would wait for: use that transaction's scope");
    }

    [[nodiscard]] std::vector<Effect> surviving_effects(const Call& bounds) const {
        return lent->effects.surviving([&](const Effect& effect) {
            const ReadEntries read{.ns = ns, .address = effect.address, .from_seq = effect.seq, .page = page(1)};
            const auto found = perform(read, bounds).entries;
            return !found.empty() && found[0].header.id == effect.id && found[0].header.created_at == effect.written_at;
        });
    }

    /// The session may have committed behind the handle's back. What it wrote then comes first, and is what the
    /// engine's own connections already see. They may all be waiting for this very transaction, so without an answer
    /// soon the effects are taken for its own.
    void drop_earlier_transactions(std::vector<Effect>& effects, const Call& bounds) const {
        if (core->traits.connections == 1 && transacting_engine == core.get()) return;
        const auto is_committed = [&](const Effect& effect) {
            const Duration patience = std::min<Duration>(bounds.remaining() / 2, std::chrono::seconds{1});
            try {
                const std::optional<Head> seen = head(effect.address, {deadline_after(patience), stop});
                return seen && seen->seq >= effect.seq;
            } catch (const Error& error) {
                if (error.code() != Errc::busy && error.code() != Errc::timeout) throw;
                return false;
            }
        };
        effects.erase(effects.begin(), std::find_if_not(effects.begin(), effects.end(), is_committed));
    }

    void finish(const std::vector<Effect>& effects) const {
        CommitSubscription::wake_all(ns);
        for (const Effect& effect : effects) run_effect(effect);
    }

    void run_effect(const Effect& effect) const {
        try {
            call_user("an effect", effect.run);
        } catch (const Error& error) {
            tell(options().on_effect_error, error);
        }
    }

    /// A listener's failure must not make a committed write look refused.
    template <class Listener, class News>
    static bool tell(const Listener& listener, const News& news) noexcept {
        try {
            if (listener) listener(news);
            return true;
        } catch (...) {
            return false;
        }
    }

    template <class Work>
    auto observed(OperationReport& report, Work&& work) const {
        if (!options().observer) return std::forward<Work>(work)();
        const auto start = SteadyClock::now();
        const auto publish = [&] {
            report.duration = std::chrono::ceil<Duration>(SteadyClock::now() - start);
            tell(options().observer, report);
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
};

/// Opens a public handle to the parts of the library that are built over it.
struct Gate {
    template <class Handle>
    static const auto& access(const Handle& handle) {
        return handle.port_;
    }

    template <class Handle>
    static const auto& write(const Handle& member) {
        return member.write_;
    }

    template <class Handle, class Inner>
    static Handle make(Inner inner) {
        return Handle{std::move(inner)};
    }
};

}  // namespace weir::detail
