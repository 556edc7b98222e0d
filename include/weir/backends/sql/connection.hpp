#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/sql/names.hpp>
#include <weir/backends/sql/soci_statement.hpp>
#include <weir/backends/sql/soci_types.hpp>
#include <weir/core/detail/deadline.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/storage/decide.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/operations.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::sql {

/// One statement, known by its address: declare it `static constexpr`, and each connection prepares it once.
/// `@name` is one of our tables or functions, `@#name` one of our constants, and `$1` a parameter. `@[table alias:
/// condition]` is a left join that looks up at most one row for each outer row. `@{head alias}` and `@{entry alias}`
/// list the columns that `head_at` and `entry_at` read.
struct Statement {
    std::string_view text;
    /// The last column is called `size`. A server that sends whole results stops near the byte limit, the last
    /// parameter.
    bool byte_limited = false;
    bool many_rows = false;  ///< Rows are handed over as they arrive, so that the server and the reader work at once.
};

/// Marks a parameter as bytes, not text.
struct Bytes {
    std::string_view value;
};

/// A bound value. It refers to its text, which must outlive the statement's run.
struct Param {
    enum class Type : std::uint8_t { null, integer, text, bytes, native };

    // Implicit, so that parameters can be listed in braces.
    // NOLINTBEGIN(google-explicit-constructor)
    Param(std::int64_t value) : type{Type::integer}, integer{value} {}
    Param(std::size_t value) : Param{static_cast<std::int64_t>(std::min<std::size_t>(value, seq_max))} {}
    Param(Space value) : Param{static_cast<std::int64_t>(value)} {}
    Param(std::optional<std::int64_t> value) : type{value ? Type::integer : Type::null}, integer{value.value_or(0)} {}
    Param(std::string_view value) : type{Type::text}, bytes{value} {}
    Param(const std::string& value) : Param{std::string_view{value}} {}
    Param(Bytes value) : type{Type::bytes}, bytes{value.value} {}
    // NOLINTEND(google-explicit-constructor)

    /// A value in the server's own binary form, of the type with that id.
    Param(std::int64_t type_id, std::string_view value) : type{Type::native}, integer{type_id}, bytes{value} {}

    Type type;
    std::int64_t integer = 0;
    std::string_view bytes{};
};

using Params = std::span<const Param>;

/// What the guards in the schema let through. They refuse every other write to heads, entries and the feed.
enum class Pass : std::uint8_t {
    write,   ///< New entries and feed rows, and moving heads.
    remove,  ///< Also changing and deleting entries and feed rows: retention and erasure only.
};

/// The ways to run a statement on `Self`, all through its `execute`. A `RowType` is valid during the callback, and has
/// `is_null`, `integer`, `bytes` and `text` for a column's place. NULL reads as 0 or as empty.
template <class Self, class RowType>
class Runner {
public:
    using Row = RowType;
    /// Takes a row, and says whether it wants the next.
    using OnRow = std::function<bool(const Row&)>;

    /// A statement with its values, for `run_all`.
    struct Step {
        const Statement* statement = nullptr;
        std::vector<Param> params{};
        OnRow on_row{};
    };

    Runner() = default;
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;

    /// Takes the bounds of the call that comes next.
    void serve(const Call& call) { call_ = call; }

    void run(const Statement& statement, std::initializer_list<Param> params = {}, const OnRow& on_row = {}) {
        static_cast<Self&>(*this).execute(statement, {params.begin(), params.size()}, on_row);
    }

    /// The first column of the first row, unless there is none or it is NULL.
    std::optional<std::int64_t> integer(const Statement& statement, std::initializer_list<Param> params = {}) {
        std::optional<std::int64_t> value;
        run(statement, params, [&](const Row& row) {
            if (!row.is_null(0)) value = row.integer(0);
            return false;
        });
        return value;
    }

protected:
    ~Runner() = default;
    [[nodiscard]] const Call& call() const { return call_; }

private:
    Call call_;
};

/// One session with its prepared statements, used by one thread at a time. It is all that differs between the two
/// databases. Every failure is an Error, and every wait ends with the call that is being served.
template <class C>
concept Connection = requires(C& connection, const Statement& statement, Params params, const typename C::OnRow& on_row,
                              std::span<const typename C::Step> steps, const std::string& text, const Words& values,
                              Duration wait, Workspace& workspace) {
    // On the native handle. The steps run in order, in one round trip.
    connection.execute(statement, params, on_row);
    connection.run_all(steps);
    // Through SOCI: as `ask_soci`, and for a statement that changes the schema.
    { connection.ask(text, values, 0) } -> std::same_as<Words>;
    connection.define(text);
    // The tables, views and indexes under our prefix or in our schema, by their bare names.
    { connection.catalogue() } -> std::same_as<Words>;
    // Inside a transaction: keeps every other opener out until its end.
    connection.lock_schema();
    { connection.census_statement() } -> std::same_as<const Statement&>;

    // Starts a write transaction of our own, or a savepoint in the lent one. A lock is waited for that long at most.
    connection.begin(wait);
    // Commits, or releases the savepoint. A failure is `unknown` unless the database proved the rollback.
    connection.commit();
    // Undoes all since `begin`, if anything is left to undo. A connection of our own that cannot is given up.
    { connection.rollback() } noexcept;
    // Opens the guards until the commit or rollback.
    connection.admit(Pass::write);
    // Takes the workspace's wanted locks in order, loads what they hold and reads the clock.
    connection.lock(workspace);
    // Stores the changed heads, the entries and the versions. It may wait to send them with the next statement.
    connection.write(workspace);

    { connection.number_feed(NumberFeed{}) } -> std::same_as<FeedState>;
    { connection.survey_feeds(SurveyFeeds{}) } -> std::same_as<SurveyFeeds::Result>;
    // Gives a ChangeMark, and reads the database's clock.
    { connection.change_mark(workspace.now) } -> std::same_as<std::int64_t>;
    // Gives rows of (index of the shelf, name, the head's columns).
    connection.read_shelves(SurveyHeads{}, on_row);
    // Gives rows of (index of the range, the entry's columns), in order.
    connection.read_ranges(ReadRanges{}, on_row);
    // Gives a row of an entry's columns for each address in turn, from one snapshot, up to just past the byte limit.
    connection.read_together(ReadNewest{}, std::size_t{}, on_row);
    // Takes (namespace, space, kind, name, first number, row limit, with vectors, byte limit), forwards or backwards.
    // The first row is the head; the others are entries, in order and from the same snapshot.
    connection.read_entries(true, params, on_row);
    // The database's clock, from the first row of `read_entries` or, given none, by asking.
    { connection.clock(nullptr) } -> std::same_as<Timestamp>;

    // Starts a transaction for the user's own statements, on a connection of ours. It ends by `commit` or `rollback`.
    { connection.begin_loan(wait) } -> std::same_as<Loan>;
    // Runs the user's work, and ends its statements once that time is up.
    connection.bound_loan(wait, [] {});
    // Commits the lent transaction, and wakes the followers of that namespace.
    connection.commit_loan(CommitLoan{});
    // Whether it is open and outside any transaction, as far as can be told without a round trip.
    { connection.reusable() } -> std::same_as<bool>;
};

/// Runs `work` between `begin` and `commit`, and rolls back if it throws or returns false.
template <class Transactions, class Work>
void in_transaction(Transactions& connection, Duration lock_wait, Work&& work) {
    Disposition disposition = Disposition::not_committed;
    try {
        connection.begin(lock_wait);
        if (std::forward<Work>(work)()) {
            disposition = Disposition::unknown;
            connection.commit();
            return;
        }
    } catch (const std::bad_alloc&) {
        connection.rollback();
        throw out_of_memory(disposition);
    } catch (...) {
        connection.rollback();
        throw;
    }
    connection.rollback();
}

}  // namespace weir::detail::sql
