#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/schema.hpp>
#include <weir/backends/postgres/watcher.hpp>
#include <weir/backends/sql/store.hpp>

namespace weir {

/// Where a PostgreSQL database is, and how to use it.
struct PostgresOptions {
    std::string uri{};            ///< Any libpq URI or connection string. Of several hosts, the primary is chosen.
    std::string schema = "weir";  ///< Holds all our tables and functions: a-z, 0-9 and _.
    bool create = true;           ///< Otherwise a database without our tables is `not_found`.
    bool read_only = false;       ///< Writes nothing, so the feed shows only what others have numbered.
    std::size_t connections = 8;  ///< At most; followers share one more.
    Durability durability = Durability::full;
    bool transaction_pooling = false;  ///< Keeps no state on a session. PgBouncer is detected without it.
    Duration open_timeout = std::chrono::seconds{30};
};

namespace detail::postgres {

inline std::string qualifier_of(std::string_view schema) {
    sql::validate_identifier(schema, "schema's name");
    return fmt::format("\"{}\".", schema);
}

class Driver final : public sql::Driver {
public:
    explicit Driver(const PostgresOptions& options)
        : parameters_{parse_parameters(options.uri, options.read_only)},
          settings_{qualifier_of(options.schema), options.transaction_pooling, options.read_only, options.durability},
          migrations_{migrations(options.schema)},
          create_{options.create},
          connections_{options.connections} {
        require(connections_ >= 1, "connections must be at least 1");
    }

    [[nodiscard]] BackendTraits traits() const override {
        return {.plain_appends = true, .read_only = settings_.read_only, .connections = connections_};
    }

    std::unique_ptr<sql::Connection> open(const Call& call) override {
        std::unique_ptr<Connection> connection = connect(parameters_, settings_, call);
        const char* encoding = PQparameterStatus(connection->native(), "server_encoding");
        if (encoding != nullptr && std::string_view{encoding} != "UTF8" && std::string_view{encoding} != "SQL_ASCII") {
            throw Error{Errc::unsupported_format,
                        fmt::format("the database's encoding is {}, and weir needs UTF8", encoding)};
        }
        try {
            if (!connection->pooled()) connection->configure_session();
            const bool only_reads = settings_.read_only || connection->on_standby();
            sql::open_format(*connection, migrations_, {create_, only_reads}, call);
            if (!only_reads) connection->catch_up_sequences();
        } catch (const Error& error) {
            throw error.with(Disposition::not_committed);
        }
        // Tables that vanish under an open engine are being restored, or were lost. New ones would hide either.
        create_ = false;
        return connection;
    }

    sql::Connection& adopt(Loan& loan) override {
        require(loan.session->get_backend() != nullptr && loan.session->get_backend_name() == "postgresql",
                "the lent session is not open on PostgreSQL");
        PGconn* native = native_handle(*loan.session);
        const std::string_view encoding = pg_encoding_to_char(PQclientEncoding(native));
        require(encoding == "UTF8" || encoding == "SQL_ASCII" || PQstatus(native) != CONNECTION_OK,
                "the lent session's client_encoding is not UTF8");
        auto connection = std::static_pointer_cast<Connection>(loan.backend_state);
        if (connection == nullptr || !connection->runs_on(native)) {
            loan.backend_state = connection = std::make_shared<Connection>(nullptr, native, settings_);
        }
        connection->require_transaction();
        return *connection;
    }

    [[nodiscard]] sql::Watcher& watcher() override { return watcher_; }

private:
    Parameters parameters_;
    Settings settings_;
    std::vector<sql::Migration> migrations_;
    std::atomic<bool> create_;
    std::size_t connections_;
    Watcher watcher_{parameters_, settings_};
};

}  // namespace detail::postgres

/// The backend for PostgreSQL 14 and later, through libpq 14 or later.
class Postgres : public detail::sql::Store {
public:
    using Options = PostgresOptions;

    explicit Postgres(const Options& options)
        : Store{std::make_unique<detail::postgres::Driver>(options), options.open_timeout} {}

    /// What creates our tables and functions, for an engine whose role may not. It is one statement, so it is atomic
    /// by itself, and part of a transaction that is open.
    static std::string schema_script(std::string_view schema = "weir") {
        const std::string qualifier = detail::postgres::qualifier_of(schema);
        return fmt::format(
            "DO $weir$ BEGIN\nIF to_regnamespace('\"{0}\"') IS NULL THEN CREATE SCHEMA \"{0}\"; END IF;\n{1}END "
            "$weir$;\n",
            schema, detail::sql::script_of(detail::postgres::migrations(schema), qualifier, "gen_random_uuid()::text"));
    }
};

}  // namespace weir
