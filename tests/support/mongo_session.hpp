#pragma once

#include <soci/backend-loader.h>
#include <soci/connection-parameters.h>
#include <soci/session.h>
#include <soci/soci-backend.h>

#include <string>

#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/mongodb/bson.hpp>

namespace weir::test {

/// Carries a session of MongoDB's inside one of SOCI's, so that the same cases lend transactions on every backend. It
/// begins, commits and rolls back, and runs no SQL.
class MongoCarrier final : public soci::details::session_backend {
public:
    /// Without a session, it opens a client of its own at the URI.
    struct Factory final : soci::backend_factory {
        explicit Factory(Mongo::Session* lent = nullptr) : session{lent} {}

        [[nodiscard]] MongoCarrier* make_session(const soci::connection_parameters& parameters) const override {
            return new MongoCarrier{session, parameters.get_connect_string()};  // NOLINT(*-owning-memory): SOCI's way
        }

        Mongo::Session* session;
    };

    MongoCarrier(Mongo::Session* lent, const std::string& uri) : session_{lent} {
        if (lent != nullptr) return;
        client_.reset(mongoc_client_new(uri.c_str()));
        mongoc_client_set_error_api(client_.get(), MONGOC_ERROR_API_VERSION_2);
        bson_error_t error{};
        started_.reset(session_ = mongoc_client_start_session(client_.get(), nullptr, &error));
        check(session_ != nullptr, error);
    }

    [[nodiscard]] Mongo::Session& native() const { return *session_; }

    void begin() override {
        bson_error_t error{};
        check(mongoc_client_session_start_transaction(session_, nullptr, &error), error);
    }
    void commit() override {
        bson_error_t error{};
        if (mongoc_client_session_get_transaction_state(session_) == MONGOC_TRANSACTION_COMMITTED) return;
        check(mongoc_client_session_commit_transaction(session_, nullptr, &error), error);
    }
    void rollback() override { mongoc_client_session_abort_transaction(session_, nullptr); }

    bool is_connected() override { return true; }
    [[nodiscard]] std::string get_dummy_from_table() const override { return {}; }
    [[nodiscard]] std::string get_backend_name() const override { return "mongodb"; }
    soci::details::statement_backend* make_statement_backend() override { throw no_sql(); }
    soci::details::rowid_backend* make_rowid_backend() override { throw no_sql(); }
    soci::details::blob_backend* make_blob_backend() override { throw no_sql(); }

private:
    static std::logic_error no_sql() { return std::logic_error{"a case ran SQL on a session of MongoDB's"}; }

    static void check(bool succeeded, const bson_error_t& error) {
        if (!succeeded) throw soci::soci_error{error.message};
    }

    detail::mongodb::Owned<mongoc_client_t, mongoc_client_destroy> client_;
    detail::mongodb::Owned<Mongo::Session, mongoc_client_session_destroy> started_;
    Mongo::Session* session_;
};

inline Mongo::Session& mongo_session(soci::session& session) {
    if (session.get_backend() == nullptr) throw Error{Errc::invalid_argument, "the lent session is not open"};
    return static_cast<MongoCarrier*>(session.get_backend())->native();
}

/// Runs a command of the application's in the session, and throws as its own code would.
inline void run_in(Mongo::Session& session, const detail::mongodb::Bson& command) {
    mongoc_client_t* client = mongoc_client_session_get_client(&session);
    const detail::mongodb::Bson options;
    detail::mongodb::Reply reply;
    bson_error_t error{};
    const bool ran =
        mongoc_client_session_append(&session, options.native(), &error) &&
        mongoc_client_command_with_opts(client, mongoc_uri_get_database(mongoc_client_get_uri(client)),
                                        command.native(), nullptr, options.native(), reply.to_fill(), &error);
    if (!ran || reply["writeErrors"]) throw Mongo::error_from(error, &reply.native());
}

}  // namespace weir::test
