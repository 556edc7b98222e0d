#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/backends/mongodb/commit.hpp>

namespace weir::detail::mongodb {

inline LoanState& state_of(Loan& loan) { return *static_cast<LoanState*>(loan.backend_state.get()); }

inline void note_commit(Link& link, const LoanState& loan, Tick committed) {
    for (const std::string& ns : loan.namespaces) link.home().horizon.raise(ns, committed, link.session());
}

/// The application chose the write concern, and the driver does not tell it. But it repeats a commit with a majority.
inline void commit_loan(Link& link, const LoanState& loan, const CommitLoan& operation) {
    const bool is_ours =
        operation.transaction == nullptr ? !operation.through : operation.transaction == link.session();
    require(is_ours, "the session to commit is not the one that was lent");
    commit(link);
    note_commit(link, loan, commit(link));
}

inline Error ended_by_body() {
    return Error{Errc::no_transaction,
                 "the transaction was ended by the function that it was lent to",
                 {},
                 Disposition::unknown};
}

/// After a commit, the session's next command makes the driver forget how the transaction ended.
inline bool may_have_committed(const Link& link) {
    return !link.in_transaction() &&
           mongoc_client_session_get_transaction_state(link.session()) != MONGOC_TRANSACTION_ABORTED;
}

/// The body may touch several shards, and only the level "snapshot" shows them at one time.
inline void transact(Link& link, const Transact& operation) {
    const auto state = std::make_shared<LoanState>();
    state->own = link.own_client();
    state->began = SteadyClock::now();
    // A handle that outlives the body must not keep the turn.
    const std::unique_ptr<LoanState, void (*)(LoanState*)> ending{state.get(),
                                                                  [](LoanState* ended) { ended->turn.reset(); }};
    Loan loan{link.session(), state};
    const Call call = link.call();
    const auto ends_at = deadline_after(operation.time_limit == Duration{0} ? Duration::max() : operation.time_limit);
    begin(link, MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
    try {
        link.serve({ends_at});
        operation.body(loan);
        if (SteadyClock::now() >= ends_at)
            throw Error{Errc::timeout, "the transaction outlasted its time, and was ended"};
        if (may_have_committed(link)) throw ended_by_body();
        if (!link.in_transaction()) throw ended_by_body().with(Disposition::not_committed);
        link.serve({deadline_after(operation.commit_timeout)});
    } catch (const Error& error) {
        if (error.code() == Errc::unavailable) state->own->retire();
        abort(link);
        state->turn.reset();
        if (may_have_committed(link)) throw error.with(Disposition::unknown);
        if (has_cause(error, cause_contention)) back_off(call, 4);
        throw;
    } catch (...) {
        abort(link);
        throw;
    }
    note_commit(link, *state, commit(link));
}

}  // namespace weir::detail::mongodb
