#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include <weir/backends/sql/store.hpp>
#include <weir/backends/sqlite/backend.hpp>
#include <weir/backends/sqlite/path.hpp>
#include <weir/backends/sqlite/user/staging.hpp>
#include <weir/backends/sqlite/user/targets.hpp>
#include <weir/backends/sqlite/watcher.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

namespace detail::sqlite {

inline UseTables::Result execute(Connection& connection, const UseTables& operation) {
    UserCatalogue catalogue{connection};
    UserStaging staging{connection};
    UserTargets targets{connection};
    operation.body({catalogue, staging, targets});
    return true;
}

class Driver {
public:
    using Link = Connection;

    explicit Driver(SqliteOptions options) : options_{std::move(options)} {
        require(!options_.path.empty(), "the database's path is empty");
        require(options_.path.find_first_of(std::string_view{"\"\0", 2}) == std::string::npos,
                "the database's path holds a quote or U+0000");
        require(options_.connections >= 1, "connections must be at least 1");
        sql::validate_identifier(options_.prefix, "table prefix");
        require_library(sqlite3_libversion_number());
        if (options_.path != ":memory:") file_ = std::make_shared<DatabaseFile>(resolve_path(options_.path));
    }

    [[nodiscard]] BackendTraits traits() const {
        return {.single_writer = true,
                .read_only = options_.read_only,
                .connections = file_ == nullptr ? 1 : options_.connections};
    }

    std::unique_ptr<Connection> open(const Call& call) {
        std::unique_ptr<Connection> connection;
        // Changing the journal mode fails at once, not through the busy handler, when several processes race.
        for (int attempt = 0;; ++attempt) {
            try {
                if (connection == nullptr || !connection->reusable()) connection = connect(options_, file_, call);
                set_up(*connection, call);
                enlist(*connection);
                return connection;
            } catch (const Error& error) {
                if (error.code() != Errc::busy || !back_off(call, attempt, call.deadline))
                    throw error.with(Disposition::not_committed);
            }
        }
    }

    Connection& adopt(Loan& loan, Pool<Connection>& /*pool*/) {
        sqlite3* db = handle_of(loan);
        auto connection = std::static_pointer_cast<Connection>(loan.backend_state);
        if (file_ != nullptr) file_->require_intact();
        if (connection == nullptr || connection->closed() || connection->native() != db) {
            require(file_ == nullptr ? db == memory_ : file_->is_main_of(db),
                    "the lent session is on another database: open it on the engine's file, as its main database");
            loan.backend_state = connection = std::make_shared<Connection>(nullptr, db, options_.prefix);
            if (file_ != nullptr) connection->attach(file_, View::lent);
            if (loan.session == nullptr) connection->serve_one_call();
        }
        connection->require_transaction();
        return *connection;
    }

    [[nodiscard]] Watcher& watcher() { return watcher_; }

private:
    static sqlite3* handle_of(const Loan& loan) {
        if (loan.session == nullptr) {
            require(loan.handle_name == Sqlite::handle_name, "the lent handle is not SQLite's");
            return static_cast<sqlite3*>(loan.handle);
        }
        auto& session = *static_cast<soci::session*>(loan.session);
        require(session.get_backend() != nullptr && session.get_backend_name() == "sqlite3",
                "the lent session is not open on SQLite");
        return native_handle(session);
    }

    static std::string text_of(Connection& connection, const sql::Statement& pragma) {
        std::string value;
        connection.run(pragma, {}, [&](const NativeRow& row) {
            value = row.text(0);
            return true;
        });
        return value;
    }

    /// Makes a connection that is set up one of the engine's.
    void enlist(Connection& connection) {
        static constexpr sql::Statement page_size{"PRAGMA page_size"};
        if (file_ == nullptr) {
            memory_ = connection.native();
            return;
        }
        connection.attachment()->hold_log();
        if (!options_.read_only)
            connection.care_for_log({checkpointer_, connection.integer(page_size).value_or(0), options_.durability});
    }

    /// Nothing is changed until the format is known to admit us.
    void set_up(Connection& connection, const Call& call) const {
        static constexpr sql::Statement encoding{"PRAGMA encoding"};
        static constexpr sql::Statement page_count{"PRAGMA page_count"};
        static constexpr sql::Statement use_wal{"PRAGMA journal_mode = WAL"};
        const std::vector<sql::Migration> steps = migrations();
        const Format found = sql::stored_format(connection);
        require_admitted(found, steps.back().format.version, !options_.read_only);
        if (text_of(connection, encoding) != "UTF-8")
            throw Error{Errc::unsupported_format, "the database's text encoding is not UTF-8"};
        if (!options_.read_only && (found.version > 0 || options_.create)) {
            if (connection.integer(page_count) == 0) connection.run_once("PRAGMA auto_vacuum = INCREMENTAL");
            if (file_ != nullptr && text_of(connection, use_wal) != "wal")
                throw Error{Errc::storage, "the database cannot be put in WAL mode"};
            connection.run_once(options_.durability == Durability::full ? "PRAGMA synchronous = FULL"
                                                                        : "PRAGMA synchronous = NORMAL");
            connection.run_once("PRAGMA fullfsync = ON");
            connection.run_once("PRAGMA journal_size_limit = 67108864");
            connection.run_once("PRAGMA foreign_keys = ON");
            // The pages of a full group must fit, or they go to the log more than once.
            connection.run_once("PRAGMA cache_size = -16000");
        }
        sql::open_format(connection, steps, {options_.create, options_.read_only}, call);
    }

    SqliteOptions options_;
    std::shared_ptr<DatabaseFile> file_;      // null for a database in memory
    std::atomic<sqlite3*> memory_ = nullptr;  // the one handle of such a database
    std::shared_ptr<Checkpointer> checkpointer_ = std::make_shared<Checkpointer>();
    Watcher watcher_{options_, file_};
};

class Store : public sql::Store<Driver> {
public:
    using sql::Store<Driver>::Store;
};

}  // namespace detail::sqlite

WEIR_INLINE Sqlite::Sqlite(const Options& options) : store_{std::make_unique<detail::sqlite::Store>(options)} {}

WEIR_INLINE Sqlite::~Sqlite() = default;

WEIR_INLINE BackendTraits Sqlite::traits() const { return store_->traits(); }

template <class Operation>
    requires detail::is_operation<Operation>
typename Operation::Result Sqlite::perform(const Operation& operation, const Call& call) {
    // The owner of a bare handle may finalise every statement that it finds there, so none of ours outlasts the call.
    const auto forget = [](Loan* loan) { loan->backend_state.reset(); };
    const bool is_bare = call.loan != nullptr && call.loan->session == nullptr;
    const std::unique_ptr<Loan, decltype(forget)> forgetting{is_bare ? call.loan : nullptr, forget};
    // A read-only engine reads again if it was overtaken by a writer that opened the database.
    for (int attempt = 0;; ++attempt) {
        try {
            return store_->perform(operation, call);
        } catch (const Error& error) {
            const bool again = error.code() == Errc::busy && call.loan == nullptr && traits().read_only;
            if (!again || !detail::sqlite::back_off(call, attempt, call.deadline)) throw;
        }
    }
}

WEIR_INLINE std::string Sqlite::schema_script(std::string_view prefix) { return detail::sqlite::schema_script(prefix); }

}  // namespace weir
