#pragma once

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
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/plan.hpp>

namespace weir::detail::sql {

/// One statement, known by its address: declare it `static constexpr`, and each connection prepares it once.
/// `@name` is one of our tables or functions, and `$1` a parameter. `@[table alias: condition]` is a left join that
/// looks up at most one row for each outer row. `@{head alias}` and `@{entry alias}` list the columns that
/// `head_at` and `entry_at` read.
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

/// One row of a result, valid during the callback. NULL reads as 0 or as empty.
class Row {
public:
    Row() = default;
    Row(const Row&) = delete;
    Row& operator=(const Row&) = delete;
    virtual ~Row() = default;

    [[nodiscard]] virtual bool is_null(int column) const = 0;
    [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
    [[nodiscard]] virtual std::string_view bytes(int column) const = 0;  ///< Text or bytes.
    [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }
};

/// Takes a row, and says whether it wants the next.
using OnRow = std::function<bool(const Row&)>;

/// A statement with its values, for `Connection::run_all`.
struct Step {
    const Statement* statement = nullptr;
    std::vector<Param> params{};
    OnRow on_row{};
};

/// What the guards in the schema let through. They refuse every other write to heads, entries and the feed.
enum class Pass : std::uint8_t {
    write,   ///< New entries and feed rows, and moving heads.
    remove,  ///< Also changing and deleting entries and feed rows: retention and erasure only.
};

/// One session with its prepared statements, used by one thread at a time. It is all that differs between the two
/// databases. Every failure is an Error, and every wait ends with the call that is being served.
class Connection {
public:
    Connection() = default;
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    virtual ~Connection() = default;

    /// Runs its argument on one of the engine's own connections.
    using Borrow = std::function<void(const std::function<void(Connection&)>&)>;

    /// Takes the bounds of the call that comes next. A lent session also gets a way to the engine's connections.
    void serve(const Call& call, Borrow borrow = {}) {
        call_ = call;
        borrow_ = std::move(borrow);
    }

    void run(const Statement& statement, std::initializer_list<Param> params = {}, const OnRow& on_row = {}) {
        execute(statement, {params.begin(), params.size()}, on_row);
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

    virtual void execute(const Statement& statement, Params params, const OnRow& on_row) = 0;

    /// Runs the steps in order, in one round trip.
    virtual void run_all(std::span<const Step> steps) = 0;

    /// Starts a write transaction of our own, or a savepoint in the lent one. A lock is waited for that long at most.
    virtual void begin(Duration lock_wait) = 0;
    /// Commits, or releases the savepoint. A failure is `unknown` unless the database proved the rollback.
    virtual void commit() = 0;
    /// Undoes all since `begin`, if anything is left to undo. A connection of our own that cannot is given up.
    virtual void rollback() noexcept = 0;
    /// Opens the guards until the commit or rollback.
    virtual void admit(Pass pass) = 0;

    /// Takes the workspace's wanted locks in order, loads what they hold and reads the clock.
    virtual void lock(Workspace& workspace) = 0;
    /// Stores the changed heads, the entries and the versions. It may wait to send them with the next statement.
    virtual void write(Workspace& workspace) = 0;
    /// A whole transaction for a commit with `allow_plain`.
    virtual Commit::Result append_plain(const Commit& commit) { return {commit.plans.size(), Commit::needs_plan()}; }

    virtual FeedState number_feed(const NumberFeed& operation) = 0;
    /// Gives rows of (index of the range, the entry's columns), in order.
    virtual void read_ranges(const ReadRanges& operation, const OnRow& on_row) = 0;
    /// Takes (namespace, space, kind, name, first number, row limit, with vectors, byte limit). The first row is the
    /// head; the others are entries, in order and from the same snapshot.
    virtual void read_entries(bool backwards, Params params, const OnRow& on_row) = 0;
    /// The statement for `take_census`.
    [[nodiscard]] virtual const Statement& census_statement() const = 0;
    /// The database's clock, from the first row of `read_entries` or, given none, by asking.
    virtual Timestamp clock(const Row* page_row) = 0;

    /// Starts a transaction for the user's own statements, on a connection of ours. It ends by `commit` or `rollback`.
    virtual Loan begin_loan(Duration idle_timeout) = 0;
    /// Commits the lent transaction, and wakes the namespace's followers.
    virtual void commit_loan(soci::transaction& transaction, std::string_view ns) = 0;

    /// Gives up to that many free pages back to the file system, where that is ours to do. True while more remain.
    virtual bool reclaim_space(std::size_t /*pages*/) { return false; }

    /// Whether it works inside a transaction of the user's.
    [[nodiscard]] virtual bool lent() const = 0;

    /// Whether it is open and outside any transaction, as far as can be told without a round trip.
    [[nodiscard]] virtual bool reusable() = 0;

protected:
    [[nodiscard]] const Call& call() const { return call_; }
    void on_own_connection(const std::function<void(Connection&)>& work) const { borrow_(work); }

private:
    Call call_;
    Borrow borrow_;
};

/// Runs `work` between `begin` and `commit`, and rolls back if it throws or returns false.
template <class Work>
void in_transaction(Connection& connection, Duration lock_wait, Work&& work) {
    try {
        connection.begin(lock_wait);
        if (std::forward<Work>(work)()) {
            connection.commit();
            return;
        }
    } catch (...) {
        connection.rollback();
        throw;
    }
    connection.rollback();
}

}  // namespace weir::detail::sql
