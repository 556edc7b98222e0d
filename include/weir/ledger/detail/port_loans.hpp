#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <weir/ledger/detail/port_calls.hpp>

// A port inside a transaction: the application's own, or one that the engine lends out.

namespace weir::detail {

/// Marks the thread as inside the engine's transaction, and ends the loan for handles that outlive it.
class LoanGuard {
public:
    LoanGuard(const EngineCore* engine, LentState& state)
        : outer_{std::exchange(transacting_engine, engine)}, state_{state} {}
    LoanGuard(const LoanGuard&) = delete;
    LoanGuard& operator=(const LoanGuard&) = delete;
    ~LoanGuard() {
        transacting_engine = outer_;
        state_ = {};
    }

private:
    const EngineCore* outer_;
    LentState& state_;
};

template <class Backend>
std::vector<Effect> surviving_effects(const Port<Backend>& port, const Call& bounds) {
    return port.lent->effects.surviving([&](const Effect& effect) {
        const auto found =
            port.read({.address = effect.address, .from_seq = effect.seq, .page = port.page(1)}, bounds).entries;
        return !found.empty() && found[0].header.id == effect.id && found[0].header.created_at == effect.written_at;
    });
}

/// The session may have committed behind the handle's back. What it wrote then comes first, and is what the
/// engine's own connections already see. They may all be waiting for this very transaction, so without an answer
/// soon the effects are taken for its own.
template <class Backend>
void drop_earlier_transactions(const Port<Backend>& port, std::vector<Effect>& effects, const Call& bounds) {
    if (port.core->traits.connections == 1 && transacting_engine == port.core.get()) return;
    const auto is_committed = [&](const Effect& effect) {
        const Duration patience = std::min<Duration>(bounds.remaining() / 2, std::chrono::seconds{1});
        try {
            const std::optional<Head> seen = port.head(effect.address, {deadline_after(patience), port.stop});
            return seen && seen->seq >= effect.seq;
        } catch (const Error& error) {
            if (error.code() == Errc::cancelled) throw;
            return false;
        }
    };
    effects.erase(effects.begin(), std::find_if_not(effects.begin(), effects.end(), is_committed));
}

template <class Backend>
Port<Backend> Port<Backend>::in(Loan loan) const {
    Port inner = *this;
    inner.lent = std::make_shared<LentState>(LentState{.loan = std::move(loan)});
    return inner;
}

template <class Backend>
const Loan& Port<Backend>::loan() const {
    return lent->loan;
}

template <class Backend>
void Port<Backend>::commit_lent(CommitLoan how) const {
    const Call bounds = call();
    std::vector<Effect> effects = surviving_effects(*this, bounds);
    drop_earlier_transactions(*this, effects, bounds);
    how.ns = ns;
    perform(how, bounds);
    lent->effects.clear();
    CommitSubscription::wake_all(ns);
    run_effects(options(), effects);
}

template <class Backend>
bool Port<Backend>::transact(const std::function<void(const Port&)>& body, const LoanTerms& terms) const {
    require_writable();
    require(!lent, "a transaction is already open on this handle");
    if (core->traits.single_writer) refuse_reentry(*core, false);
    std::vector<Effect> effects;
    const auto run = [&](const Loan& given) {
        const Port inner = in(given);
        const LoanGuard guard{core.get(), *inner.lent};
        body(inner);
        effects = surviving_effects(inner, inner.call());
    };
    const Transact operation{run, terms.idle_timeout, timeout, terms.time_limit};
    const Call bounds = call();
    if (transacting_engine == core.get()) {
        perform(operation, bounds);  // in the turn that this thread already has
    } else if (const Turnstile::Place turn{core->loans, terms.patience != nullptr ? *terms.patience : bounds}; !turn) {
        if (terms.patience != nullptr) return false;
        throw bounds.gave_up(Errc::busy, "one of the connections that the engine lends out");
    } else if (core->traits.single_writer) {
        core->committer.take_turn(bounds, [&] { perform(operation, bounds); });
    } else {
        perform(operation, bounds);
    }
    CommitSubscription::wake_all(ns);
    run_effects(options(), effects);
    return true;
}

template <class Backend>
bool Port<Backend>::is_awaited() const {
    return core->loans.has_queue() || (core->traits.single_writer && core->committer.has_queue());
}

template <class Backend>
void Port<Backend>::transact_until_done(const std::function<void(const Port&)>& body) const {
    constexpr int attempts_max = 10;
    const Call whole = call();
    for (int failures = 0;;) {
        Port bounded = *this;
        bounded.timeout = std::min(timeout, whole.remaining());
        bool began = false;
        try {
            bounded.transact([&](const Port& inner) {
                began = true;
                body(inner);
            });
            return;
        } catch (const Error& error) {
            const bool passes = error.code() == Errc::serialization_failure || error.code() == Errc::unavailable;
            const bool rolled_back = began && error.disposition() == Disposition::not_committed;
            // Where writers wait, contention costs time and no attempt.
            failures += has_cause(error, cause_contention) ? 0 : 1;
            if (!passes || !rolled_back || failures == attempts_max || whole.over()) throw;
        }
    }
}

}  // namespace weir::detail
