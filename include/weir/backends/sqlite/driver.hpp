#pragma once

#include <unistd.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include <weir/backends/sql/store.hpp>
#include <weir/backends/sqlite/connection.hpp>
#include <weir/core/durability.hpp>

namespace weir {

/// Where a SQLite database is, and how to open it.
struct SqliteOptions {
    std::string path{};            ///< A file, which is put in WAL mode; or ":memory:", which has one connection.
    std::string prefix = "weir_";  ///< Of all our tables: a-z, 0-9 and _.
    bool create = true;            ///< Otherwise a missing file, or one without our tables, is `not_found`.
    bool read_only = false;
    std::size_t connections = 8;  ///< At most; followers share one more.
    Durability durability = Durability::full;
    Duration open_timeout = std::chrono::seconds{30};
};

namespace detail::sqlite {

inline bool in_memory(const SqliteOptions& options) { return options.path == ":memory:"; }

inline std::unique_ptr<Connection> connect(const SqliteOptions& options, const Call& call) {
    if ((!options.create || options.read_only) && !in_memory(options) && access(options.path.c_str(), F_OK) != 0) {
        throw Error{Errc::not_found, "the database file does not exist", {{"path", options.path}}};
    }
    // Some builds of SQLite read a name that starts with "file:" as a URI.
    const std::string target = fmt::format("db=\"{}{}\"{}", options.path.starts_with("file:") ? "./" : "", options.path,
                                           options.read_only ? " readonly=true" : "");
    std::unique_ptr<soci::session> session;
    try {
        session = std::make_unique<soci::session>(*soci::factory_sqlite3(), target);
    } catch (const soci::sqlite3_soci_error& error) {
        throw translate(error.result()).with("path", options.path);
    } catch (const soci::soci_error&) {
        throw Error{Errc::unavailable, "the database file cannot be opened", {{"path", options.path}}};
    }
    sqlite3* db = native_handle(*session);
    auto connection = std::make_unique<Connection>(std::move(session), db, options.prefix);
    connection->serve(call);
    return connection;
}

/// Polls the data version, which changes when another connection commits. Each poll reads only shared memory.
class Watcher final : public sql::Watcher {
public:
    explicit Watcher(const SqliteOptions& options) : options_{options} {}

private:
    void listen(const Call& call, bool wait) override {
        static constexpr sql::Statement data_version{"PRAGMA data_version"};
        if (in_memory(options_)) return pause(call, wait ? call.remaining() : Duration{0});
        if (connection_ == nullptr) connection_ = connect(options_, call);
        connection_->serve(call);
        for (;;) {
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
    }

    [[nodiscard]] BackendTraits traits() const override {
        return {.single_writer = true,
                .read_only = options_.read_only,
                .connections = in_memory(options_) ? 1 : options_.connections};
    }

    std::unique_ptr<sql::Connection> open(const Call& call) override {
        std::unique_ptr<Connection> connection = connect(options_, call);
        // Changing the journal mode fails at once, not through the busy handler, when several processes race.
        for (int attempt = 0;; ++attempt) {
            try {
                set_up(*connection, call);
                return connection;
            } catch (const Error& error) {
                if (error.code() != Errc::busy || !connection->back_off(attempt, call.deadline))
                    throw error.with(Disposition::not_committed);
            }
        }
    }

    sql::Connection& adopt(Loan& loan) override {
        require(loan.session->get_backend() != nullptr && loan.session->get_backend_name() == "sqlite3",
                "the lent session is not open on SQLite");
        sqlite3* db = native_handle(*loan.session);
        auto connection = std::static_pointer_cast<Connection>(loan.backend_state);
        if (connection == nullptr || connection->native() != db) {
            loan.backend_state = connection = std::make_shared<Connection>(nullptr, db, options_.prefix);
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
            if (sqlite3_db_readonly(connection.native(), "main") == 1) {
                throw Error{Errc::read_only,
                            "the database file is read-only: set read_only to read it",
                            {{"path", options_.path}}};
            }
            if (connection.integer(page_count) == 0) connection.run_once("PRAGMA auto_vacuum = INCREMENTAL");
            if (!in_memory(options_) && text_of(connection, use_wal) != "wal")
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
    Watcher watcher_{options_};
};

}  // namespace detail::sqlite

/// The backend for SQLite 3.35 and later.
class Sqlite : public detail::sql::Store {
public:
    using Options = SqliteOptions;

    explicit Sqlite(const Options& options)
        : Store{std::make_unique<detail::sqlite::Driver>(options), options.open_timeout} {}

    /// The statements that create our tables. An engine runs them itself when they are missing.
    static std::string schema_script(std::string_view prefix = "weir_") {
        return detail::sqlite::schema_script(prefix);
    }
};

}  // namespace weir
