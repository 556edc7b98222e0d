#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include <weir/backends/sql/store.hpp>
#include <weir/backends/sqlite/connection.hpp>
#include <weir/backends/sqlite/path.hpp>
#include <weir/core/durability.hpp>

namespace weir {

/// Where a SQLite database is, and how to open it.
struct SqliteOptions {
    std::string path{};            ///< A file, which is put in WAL mode; or ":memory:", which has one connection.
    std::string prefix = "weir_";  ///< Of all our tables: a-z, 0-9 and _.
    bool create = true;            ///< Otherwise a missing file, or one without our tables, is `not_found`.
    bool read_only = false;        ///< Creates and changes no file, so it needs only the right to read.
    std::size_t connections = 8;   ///< At most; followers share one more.
    Durability durability = Durability::full;
    Duration open_timeout = std::chrono::seconds{30};
};

namespace detail::sqlite {

/// `file` is null for a database in memory.
inline std::unique_ptr<Connection> connect(const SqliteOptions& options, const std::shared_ptr<DatabaseFile>& file,
                                           const Call& call) {
    Opened opened;
    if (file == nullptr) {
        opened.session = open_session(":memory:", options.read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    } else if ((!options.create || options.read_only) && !file->was_opened() && !status_of(file->path()) &&
               errno != EACCES) {
        throw Error{Errc::not_found, "the database file does not exist", {{"path", options.path}}};
    } else {
        opened = options.read_only ? open_reader(*file) : open_writer(*file, options.create);
    }
    sqlite3* db = native_handle(*opened.session);
    auto connection = std::make_unique<Connection>(std::move(opened.session), db, options.prefix);
    if (file != nullptr) connection->attach(file, opened.view);
    connection->serve(call);
    return connection;
}

/// Polls the data version, which changes when another connection commits. A poll reads nothing from the disk.
class Watcher final : public sql::Watcher {
public:
    Watcher(const SqliteOptions& options, const std::shared_ptr<DatabaseFile>& file) : options_{options}, file_{file} {}

private:
    void listen(const Call& call, bool wait) override {
        static constexpr sql::Statement data_version{"PRAGMA data_version"};
        if (file_ == nullptr) return pause(call, wait ? call.remaining() : Duration{0});
        if (connection_ == nullptr) connection_ = connect(options_, file_, call);
        connection_->serve(call);
        for (;;) {
            if (!connection_->reusable()) {
                // The followers' next read finds out what has become of the file.
                reset();
                return heard_of_all();
            }
            const std::optional<std::int64_t> version = connection_->integer(data_version);
            if (std::exchange(version_, version) != version) {
                last_news_ = SteadyClock::now();
                return heard_of_all();
            }
            if (!wait || call.over()) return;
            // A busy database is polled every half millisecond, an idle one every 20.
            const auto quiet = std::chrono::duration_cast<Duration>(SteadyClock::now() - last_news_);
            pause(call, std::clamp<Duration>(quiet / 16, Duration{500}, std::chrono::milliseconds{20}));
        }
    }

    void reset() noexcept override {
        connection_.reset();
        version_.reset();
    }

    const SqliteOptions& options_;
    const std::shared_ptr<DatabaseFile>& file_;
    std::unique_ptr<Connection> connection_;
    std::optional<std::int64_t> version_;
    SteadyClock::time_point last_news_;
};

class Driver final : public sql::Driver {
public:
    explicit Driver(SqliteOptions options) : options_{std::move(options)} {
        require(!options_.path.empty(), "the database's path is empty");
        require(options_.path.find_first_of(std::string_view{"\"\0", 2}) == std::string::npos,
                "the database's path holds a quote or U+0000");
        require(options_.connections >= 1, "connections must be at least 1");
        sql::validate_identifier(options_.prefix, "table prefix");
        require_library(sqlite3_libversion_number());
        if (options_.path != ":memory:") file_ = std::make_shared<DatabaseFile>(resolve_path(options_.path));
    }

    [[nodiscard]] BackendTraits traits() const override {
        return {.single_writer = true,
                .read_only = options_.read_only,
                .connections = file_ == nullptr ? 1 : options_.connections};
    }

    std::unique_ptr<sql::Connection> open(const Call& call) override {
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

    sql::Connection& adopt(Loan& loan) override {
        require(loan.session->get_backend() != nullptr && loan.session->get_backend_name() == "sqlite3",
                "the lent session is not open on SQLite");
        sqlite3* db = native_handle(*loan.session);
        auto connection = std::static_pointer_cast<Connection>(loan.backend_state);
        if (file_ != nullptr) file_->require_intact();
        if (connection == nullptr || connection->closed() || connection->native() != db) {
            require(file_ == nullptr ? db == memory_ : file_->is_main_of(db),
                    "the lent session is on another database: open it on the engine's file, as its main database");
            loan.backend_state = connection = std::make_shared<Connection>(nullptr, db, options_.prefix);
            if (file_ != nullptr) connection->attach(file_, View::lent);
        }
        connection->require_transaction();
        return *connection;
    }

    [[nodiscard]] sql::Watcher& watcher() override { return watcher_; }

private:
    static std::string text_of(Connection& connection, const sql::Statement& pragma) {
        std::string value;
        connection.run(pragma, {}, [&](const sql::Row& row) {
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
        const sql::Format found = sql::stored_format(connection);
        sql::require_admitted(found, steps.back().format.version, !options_.read_only);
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
        }
        sql::open_format(connection, steps, {options_.create, options_.read_only}, call);
    }

    SqliteOptions options_;
    std::shared_ptr<DatabaseFile> file_;      // null for a database in memory
    std::atomic<sqlite3*> memory_ = nullptr;  // the one handle of such a database
    std::shared_ptr<Checkpointer> checkpointer_ = std::make_shared<Checkpointer>();
    Watcher watcher_{options_, file_};
};

}  // namespace detail::sqlite

/// The backend for SQLite 3.35 and later.
class Sqlite : public detail::sql::Store {
public:
    using Options = SqliteOptions;

    explicit Sqlite(const Options& options)
        : Store{std::make_unique<detail::sqlite::Driver>(options), options.open_timeout} {}

    /// A read-only engine reads again if it was overtaken by a writer that opened the database.
    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call) {
        for (int attempt = 0;; ++attempt) {
            try {
                return Store::perform(operation, call);
            } catch (const Error& error) {
                const bool again = error.code() == Errc::busy && call.loan == nullptr && traits().read_only;
                if (!again || !detail::sqlite::back_off(call, attempt, call.deadline)) throw;
            }
        }
    }

    /// The statements that create our tables. An engine runs them itself when they are missing.
    static std::string schema_script(std::string_view prefix = "weir_") {
        return detail::sqlite::schema_script(prefix);
    }
};

}  // namespace weir
