#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/postgres/schema.hpp>
#include <weir/backends/postgres/user/staging.hpp>
#include <weir/backends/postgres/user/targets.hpp>
#include <weir/backends/postgres/watcher.hpp>
#include <weir/backends/sql/store.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

namespace detail::postgres {

inline std::string qualifier_of(std::string_view schema) {
    sql::validate_identifier(schema, "schema's name");
    return fmt::format("\"{}\".", schema);
}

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

    explicit Driver(const PostgresOptions& options)
        : parameters_{parse_parameters(options.uri, options.read_only)},
          settings_{qualifier_of(options.schema), options.transaction_pooling, options.read_only, options.durability},
          migrations_{migrations(options.schema)},
          create_{options.create},
          connections_{options.connections} {
        require(connections_ >= 1, "connections must be at least 1");
    }

    [[nodiscard]] BackendTraits traits() const {
        return {.plain_appends = true, .read_only = settings_.read_only, .connections = connections_};
    }

    std::unique_ptr<Connection> open(const Call& call) {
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

    Connection& adopt(Loan& loan, Pool<Connection>& pool) {
        PGconn* native = handle_of(loan);
        const std::string_view encoding = pg_encoding_to_char(PQclientEncoding(native));
        require(encoding == "UTF8" || encoding == "SQL_ASCII" || PQstatus(native) != CONNECTION_OK,
                "the lent session's client_encoding is not UTF8");
        auto connection = std::static_pointer_cast<Connection>(loan.backend_state);
        if (connection == nullptr || !connection->runs_on(native)) {
            loan.backend_state = connection = std::make_shared<Connection>(nullptr, native, settings_);
            connection->reach_engine_through([&pool](const Call& call, const auto& work) {
                work(*pool.borrow({.deadline = call.deadline, .stop = call.stop}));
            });
        }
        connection->require_no_query();
        connection->require_transaction();
        return *connection;
    }

    [[nodiscard]] Watcher& watcher() { return watcher_; }

private:
    static PGconn* handle_of(const Loan& loan) {
        if (loan.session == nullptr) {
            require(loan.handle_name == Postgres::handle_name, "the lent handle is not PostgreSQL's");
            return static_cast<PGconn*>(loan.handle);
        }
        auto& session = *static_cast<soci::session*>(loan.session);
        require(session.get_backend() != nullptr && session.get_backend_name() == "postgresql",
                "the lent session is not open on PostgreSQL");
        return native_handle(session);
    }

    Parameters parameters_;
    Settings settings_;
    std::vector<sql::Migration> migrations_;
    std::atomic<bool> create_;
    std::size_t connections_;
    Watcher watcher_{parameters_, settings_};
};

class Store : public sql::Store<Driver> {
public:
    using sql::Store<Driver>::Store;
};

}  // namespace detail::postgres

WEIR_INLINE Postgres::Postgres(const Options& options) : store_{std::make_unique<detail::postgres::Store>(options)} {}

WEIR_INLINE Postgres::~Postgres() = default;

WEIR_INLINE BackendTraits Postgres::traits() const { return store_->traits(); }

template <class Operation>
    requires detail::is_operation<Operation>
typename Operation::Result Postgres::perform(const Operation& operation, const Call& call) {
    return store_->perform(operation, call);
}

WEIR_INLINE std::string Postgres::schema_script(std::string_view schema) {
    const std::string qualifier = detail::postgres::qualifier_of(schema);
    return fmt::format(
        "DO $weir$ BEGIN\nIF to_regnamespace('\"{0}\"') IS NULL THEN CREATE SCHEMA \"{0}\"; END IF;\n{1}END "
        "$weir$;\n",
        schema, detail::sql::script_of(detail::postgres::migrations(schema), qualifier, "gen_random_uuid()::text"));
}

}  // namespace weir
