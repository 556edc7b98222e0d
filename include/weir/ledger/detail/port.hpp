#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/checks.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/storage/backend.hpp>

namespace weir::detail {

class BoundBackend;
struct Effect;
struct EngineCore;
struct LentState;

/// The bounds of a transaction that the engine lends out. Zero is none.
struct LoanTerms {
    Duration idle_timeout{};
    Duration time_limit{};
    const Call* patience = nullptr;  ///< How long to wait for a turn. Without it, as long as any call.
};

/// The one way from a use to storage: a namespace of an engine, with a handle's bounds and rights. Cheap to copy.
/// port_calls.hpp, port_loans.hpp and bound_backend.hpp define its functions.
template <class Backend>
struct Port {
    std::shared_ptr<EngineCore> core{};
    std::shared_ptr<Backend> backend{};
    std::string ns{};
    Duration timeout{};
    std::stop_token stop{};
    bool read_only = false;
    std::shared_ptr<LentState> lent{};

    /// Opens an engine. The result is on no namespace yet.
    static Port open(const typename Backend::Options& database, EngineOptions options, ClockReader clock);
    /// The same engine, on that namespace.
    [[nodiscard]] Port of(std::string_view name) const;
    /// The same port, for the handles that have no Backend parameter.
    [[nodiscard]] Port<BoundBackend> erased() const;

    [[nodiscard]] const EngineOptions& options() const;
    [[nodiscard]] const Limits& limits() const;
    /// Starts the deadline of one public call.
    [[nodiscard]] Call call() const;
    /// Checks a read's limits and gives the gauge for its page.
    [[nodiscard]] PageGauge page(std::int64_t limit, std::optional<std::size_t> max_bytes = {}) const;
    void require_writable() const;

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& bounds) const;
    template <class Operation>
    typename Operation::Result perform(const Operation& operation) const {
        return perform(operation, call());
    }

    /// These two read in this namespace, whatever the operation says.
    [[nodiscard]] ReadEntries::Result read(ReadEntries operation, const Call& bounds) const;
    [[nodiscard]] ListHeads::Result list(ListHeads operation, const Call& bounds) const;
    /// One head, without its entries.
    [[nodiscard]] std::optional<Head> head(Address address, const Call& bounds) const;
    [[nodiscard]] ReadEntries::Result head_with_newest(Address address, const Call& bounds) const;
    /// The newest entry of a head: a document's current revision, which may be a delete marker.
    [[nodiscard]] std::optional<StoredEntry> newest(Address address, const Call& bounds) const;
    [[nodiscard]] std::vector<std::string> namespaces(std::string_view after, std::size_t limit) const;
    /// The engine's clock. Given the database's reading, it costs no statement. Under a lock, use `Draft::now`.
    [[nodiscard]] Timestamp now(const Call& bounds, std::optional<Timestamp> of_database = {}) const;

    /// Commits the plan in this namespace, or stages it in the lent transaction. A refusal is thrown.
    void commit(Plan& plan, const Call& bounds) const;
    void commit(Plan& plan) const { commit(plan, call()); }
    /// Runs the effects of one call, or keeps them until the lent transaction commits.
    void after_commit(std::vector<Effect> effects) const;

    /// The same namespace, inside the open transaction of the backend's `Session` or handle.
    [[nodiscard]] Port in(Loan loan) const;
    /// On a port that is inside a transaction.
    [[nodiscard]] const Loan& loan() const;
    /// Commits the lent transaction, then runs the effects of the writes that it still held.
    void commit_lent(CommitLoan how) const;
    /// Runs `body(inner)` in one transaction on a connection of the engine. What it throws rolls all back.
    /// False if the terms' patience ended before its turn came.
    bool transact(const std::function<void(const Port&)>& body, const LoanTerms& terms = {}) const;
    /// Whether another call waits for a transaction of `transact` to end.
    [[nodiscard]] bool is_awaited() const;
    /// The same, and again after a rollback that is proved and whose cause passes by itself.
    void transact_until_done(const std::function<void(const Port&)>& body) const;
};

/// Table, ChangeStreams, ConsumerGroup and Consumer are one type for all backends, and so is their port.
using AnyPort = Port<BoundBackend>;

/// Reaches a backend through a table of functions, which is made at compile time.
class BoundBackend {
public:
    struct Options {};
    using Bound = Operations<ReadEntries, ReadNewest, ListHeads, ReadClock, NumberFeed, ReadRuns, ReadRanges,
                             AwaitCommit, SurveyFeeds, SurveyHeads, Commit>;

    template <class Backend>
    explicit BoundBackend(std::shared_ptr<Backend> backend);

    template <class Operation>
        requires Bound::has<Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);

private:
    struct Table;

    std::shared_ptr<void> backend_;
    const Table* table_;
};

}  // namespace weir::detail
