#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <weir/backends/common/pool.hpp>
#include <weir/backends/mongodb/audit_reads.hpp>
#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/mongodb/housekeeping.hpp>
#include <weir/backends/mongodb/loans.hpp>
#include <weir/backends/mongodb/sharding.hpp>
#include <weir/backends/mongodb/surveys.hpp>
#include <weir/backends/mongodb/watcher.hpp>
#include <weir/core/detail/durations.hpp>

namespace weir::detail::mongodb {

/// Performs every operation, on a pooled client or a lent session.
class Store {
public:
    /// Opens the first connection at once, so that a database which cannot be used says so here.
    explicit Store(const MongoOptions& options)
        : home_{.uri = parse_uri(options.uri), .collection = options.collection, .read_only = options.read_only},
          connections_{options.connections},
          pool_{connections_, [this](const Call& call) { return connect(call); }} {
        const auto is_allowed = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; };
        const std::string& name = options.collection;
        require(!name.empty() && name.size() <= 63 && std::all_of(name.begin(), name.end(), is_allowed),
                "the collection's name is 1 to 63 of a-z, 0-9 and _");
        require(connections_ >= 1, "connections must be at least 1");
        require_no_overflow(options.open_timeout, "open_timeout");
        home_.database = mongoc_uri_get_database(home_.uri.get());
        on_own_client({deadline_after(options.open_timeout)}, [&](Link& link) {
            collection_id_ = collection_id(link);
            require_meta(link, options.create);
            if (!collection_id_) collection_id_ = collection_id(link);
        });
    }

    [[nodiscard]] BackendTraits traits() const {
        return {.read_only = home_.read_only, .connections = connections_, .spreads_namespaces = home_.routed};
    }

    void shard(const Call& call) { on_own_client(call, shard_collection); }

    AwaitCommit::Result perform(const AwaitCommit& await, const Call& call) { return watcher_.await(await, call); }

    Commit::Result perform(const Commit& commit, const Call& call) {
        if (commit.allow_plain) return {commit.plans.size(), Commit::needs_plan()};
        if (call.loan != nullptr)
            return on_loan(call, [&](Link& link) { return stage_in_loan(link, state_of(*call.loan), commit); });
        return on_own_client(call, [&](Link& link) { return Committer{link, commit}.run(); });
    }

    Transact::Result perform(const Transact& operation, const Call& call) {
        bool began = false;
        on_own_client(
            call,
            [&](Link& link) {
                began = true;
                transact(link, operation);
            },
            &began);
        return {};
    }

    CommitLoan::Result perform(const CommitLoan& operation, const Call& call) {
        on_loan(call, [&](Link& link) { commit_loan(link, state_of(*call.loan), operation); });
        return {};
    }

    static UseTables::Result perform(const UseTables& /*operation*/, const Call& /*call*/) { return false; }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call) {
        const auto work = [&](Link& link) { return execute(link, operation); };
        return call.loan == nullptr ? on_own_client(call, work) : on_loan(call, work);
    }

private:
    std::unique_ptr<Client> connect(const Call& call) {
        auto client = std::make_unique<Client>(home_.uri);
        greet(home_, *client, call);
        return client;
    }

    /// Work that provably stored nothing is tried once more on a new client, and then for as long as an election lasts.
    template <class Work>
    std::invoke_result_t<Work&, Link&> on_own_client(const Call& call, Work work, const bool* is_final = nullptr) {
        if (call.stop.stop_requested()) throw call.gave_up(Errc::cancelled, "the call to start");
        const Quiet quiet;
        for (bool is_first = true;; is_first = false) {
            try {
                const auto client = pool_.borrow(call);
                Link link{home_, client->native(), &*client, call};
                end_abandoned(link);
                return work(link);
            } catch (const Error& error) {
                const bool passes = error.code() == Errc::unavailable && (is_first || has_cause(error, cause_election));
                if (!passes || error.disposition() == Disposition::unknown || (is_final != nullptr && *is_final)) throw;
                if (!is_first) pause(call, std::chrono::milliseconds{100});
                if (call.over()) throw;
            }
        }
    }

    template <class Work>
    std::invoke_result_t<Work&, Link&> on_loan(const Call& call, Work work) {
        Loan& loan = *call.loan;
        if (call.stop.stop_requested()) throw call.gave_up(Errc::cancelled, "the call to start");
        require(loan.handle == nullptr, "the lent handle is not MongoDB's");
        if (loan.session == nullptr) throw Error{Errc::no_transaction, "the handle's transaction has ended"};
        auto& session = *static_cast<mongoc_client_session_t*>(loan.session);
        if (!mongoc_client_session_in_transaction(&session))
            throw Error{Errc::no_transaction, "the lent session has no open transaction"};
        if (loan.backend_state == nullptr) {
            require_same_database(Link{home_, session, nullptr, call}.outside(), call);
            loan.backend_state = std::make_shared<LoanState>();
        }
        Client* own = state_of(loan).own;
        // The body's own statements go on under its limit, which also bounds this call.
        const Call outer = own == nullptr ? call : own->call();
        const auto restore = [&outer](Client* client) { client->serve(outer); };
        const std::unique_ptr<Client, decltype(restore)> restoring{own, restore};
        Link link{home_, session, own, {std::min(call.deadline, outer.deadline), call.stop}};
        return work(link);
    }

    /// The collection may have been restored since its id was noted.
    void require_same_database(Link lent, const Call& call) {
        const std::optional<std::string> theirs = collection_id(lent);
        std::unique_lock lock{mutex_};
        if (theirs && theirs == collection_id_) return;
        lock.unlock();
        const std::optional<std::string> ours = on_own_client({call.deadline, call.stop}, collection_id);
        lock.lock();
        collection_id_ = ours;
        require(theirs && theirs == ours, "the lent session is on another database than the engine");
    }

    Home home_;
    std::size_t connections_;
    Pool<Client> pool_;
    std::mutex mutex_;
    std::optional<std::string> collection_id_;
    Watcher watcher_{home_};
};

}  // namespace weir::detail::mongodb
