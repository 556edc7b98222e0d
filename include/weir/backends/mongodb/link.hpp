#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/backends/mongodb/home.hpp>

namespace weir::detail::mongodb {

/// One `find`. It always names its index, so the server does no planning.
struct Query {
    std::string_view ns{};  ///< Empty to look in all.
    Bson filter{};
    const char* index = "_id_";
    Bson order{};
    std::size_t limit = 0;  ///< 0 for none.
    Bson fields{};          ///< Empty for all.
    std::size_t batch = 0;  ///< Documents in one reply, if fewer than fit.
};

/// Takes a document, and says whether it wants another.
using OnDocument = std::function<bool(View)>;

/// One session, for one call. Outside a transaction it reads only what a majority has.
class Link {
public:
    /// A new session. `own` is the client again, if it is weir's.
    Link(Home& home, mongoc_client_t* client, Client* own, Call call)
        : home_{home}, client_{client}, own_{own}, call_{std::move(call)} {
        serve(call_);
        const Owned<mongoc_session_opt_t, mongoc_session_opts_destroy> options{mongoc_session_opts_new()};
        mongoc_session_opts_set_causal_consistency(options.get(), false);
        bson_error_t error{};
        started_.reset(session_ = mongoc_client_start_session(client_, options.get(), &error));
        if (session_ != nullptr) return;
        if (error.domain != MONGOC_ERROR_CLIENT) throw failure(error, nullptr);
        throw Error{Errc::unavailable, "no server that has sessions can be reached"};
    }

    /// On a session that is lent.
    Link(Home& home, mongoc_client_session_t& lent, Client* own, Call call)
        : home_{home},
          client_{mongoc_client_session_get_client(&lent)},
          own_{own},
          call_{std::move(call)},
          session_{&lent} {
        serve(call_);
    }

    [[nodiscard]] Home& home() const { return home_; }
    [[nodiscard]] const Call& call() const { return call_; }
    [[nodiscard]] mongoc_client_session_t* session() const { return session_; }
    [[nodiscard]] Client* own_client() const { return own_; }
    [[nodiscard]] bool lent() const { return started_ == nullptr; }
    [[nodiscard]] bool in_transaction() const { return mongoc_client_session_in_transaction(session_); }
    /// Whether all its reads see one state.
    [[nodiscard]] bool has_snapshot() const { return in_transaction() || snapshot_; }

    /// Another session of the same client, outside this one's transaction.
    [[nodiscard]] Link outside() const { return {home_, client_, own_, call_}; }

    void serve(const Call& call) {
        call_ = {call.deadline, call.stop};
        if (own_ != nullptr) own_->serve(call_);
    }

    /// Later reads see what the last one did, or a little more, and nothing newer.
    void hold_snapshot() { snapshot_ = read_at_; }
    /// Later reads also see what an election could still take back.
    void read_newest() { level_ = "local"; }

    /// Runs a command that ends with the call, and throws unless all of it succeeded.
    void run(Bson& command, Reply& reply, const char* database = nullptr) {
        if (call_.over()) throw call_.gave_up(Errc::timeout, "the server");
        const std::int64_t ms = std::chrono::ceil<std::chrono::milliseconds>(call_.remaining()).count();
        send(command.add("maxTimeMS", std::clamp<std::int64_t>(ms, 1, INT32_MAX)), reply, database);
    }

    void run(Bson command, const char* database = nullptr) {
        Reply reply;
        run(command, reply, database);
    }

    /// The command as it is.
    void send(const Bson& command, Reply& reply, const char* database = nullptr) {
        Bson options;
        bson_error_t error{};
        if (!mongoc_client_session_append(session_, options.native(), &error)) throw failure(error, nullptr);
        // A cursor lives on one `mongos`. In a transaction the driver keeps to one by itself.
        if (home_.routed && !in_transaction()) options.add("serverId", router());
        const bool ran =
            mongoc_client_command_with_opts(client_, database == nullptr ? home_.database.c_str() : database,
                                            command.native(), nullptr, options.native(), reply.to_fill(), &error);
        if (!ran || reply["writeErrors"] || reply["writeConcernError"]) throw failure(error, &reply.native());
    }

    /// The filter of a statement in one namespace.
    [[nodiscard]] Bson within(std::string_view ns, Bson filter) const {
        if (home_.routed && !ns.empty() && !filter.view()["ns"]) filter.add("ns", ns);
        return filter;
    }

    void find(Query query, const OnDocument& take) {
        const auto is_given = [](const Bson& part) { return !bson_empty(part.native()); };
        Bson command{
            {"find", home_.collection}, {"filter", within(query.ns, std::move(query.filter))}, {"hint", query.index}};
        command.add_if(is_given(query.order), "sort", query.order)
            .add_if(is_given(query.fields), "projection", query.fields);
        command.add_if(query.limit > 0, "limit", query.limit)
            .add("batchSize", query.batch > 0 ? query.batch : INT32_MAX);
        read(query.ns, std::move(command), take, query.batch);
    }

    /// Runs a command that gives a cursor over weir's collection.
    void read(std::string_view ns, Bson command, const OnDocument& take, std::size_t batch = 0) {
        if (!in_transaction()) command.add("readConcern", read_concern(ns));
        Reply reply;
        run(command, reply);
        if (!has_snapshot() && level_ == "majority")
            home_.horizon.raise(ns, read_at_ = reply["operationTime"].tick(), session_);
        drain(reply, take, batch);
    }

    /// Goes through the cursor in the reply, and closes it.
    void drain(Reply& reply, const OnDocument& take, std::size_t batch = 0) {
        for (const char* part = "firstBatch";; part = "nextBatch") {
            const View cursor = reply["cursor"].inner();
            const bool wants_more =
                cursor[part].inner().each([&](auto, const Element& one) { return take(one.inner()); });
            const std::int64_t id = cursor["id"].integer();
            if (id == 0) return;
            const std::string where{cursor["ns"].text()};
            const std::string database = where.substr(0, where.find('.'));
            const std::string collection = where.substr(database.size() + 1);
            if (!wants_more)
                return send({{"killCursors", collection}, {"cursors", Array{id}}}, reply, database.c_str());
            Bson next{{"getMore", id}, {"collection", collection}};
            send(next.add_if(batch > 0, "batchSize", batch), reply, database.c_str());
        }
    }

    /// What to throw for a failure of the driver's.
    [[nodiscard]] Error failure(const bson_error_t& native, const bson_t* reply) const {
        Error error = translate(native, reply);
        if (error.code() != Errc::unavailable) return error;
        if (own_ != nullptr) own_->retire();
        if (call_.over()) return call_.gave_up(Errc::timeout, "the server");
        const bool has_no_primary = native.domain == MONGOC_ERROR_SERVER_SELECTION && hears_a_server(client_);
        return has_no_primary ? error.with("cause", std::string{cause_election}) : error;
    }

private:
    Bson read_concern(std::string_view ns) {
        if (snapshot_) return {{"level", "snapshot"}, {"atClusterTime", *snapshot_}};
        const Tick reached = home_.horizon.show(ns, session_);
        Bson concern{{"level", level_}};
        concern.add_if(reached != Tick{}, "afterClusterTime", reached);
        return concern;
    }

    std::uint32_t router() {
        if (router_ != 0) return router_;
        bson_error_t error{};
        const Owned<mongoc_server_description_t, mongoc_server_description_destroy> chosen{
            mongoc_client_select_server(client_, true, nullptr, &error)};
        if (chosen == nullptr) throw failure(error, nullptr);
        return router_ = mongoc_server_description_id(chosen.get());
    }

    Home& home_;
    mongoc_client_t* client_;
    Client* own_;
    Call call_;
    Owned<mongoc_client_session_t, mongoc_client_session_destroy> started_;
    mongoc_client_session_t* session_ = nullptr;
    std::uint32_t router_ = 0;
    std::string_view level_ = "majority";
    Tick read_at_{};
    std::optional<Tick> snapshot_;
};

/// Thrown by a read of several queries that do not fit together, because a commit came between them.
struct Torn {};

inline void expect_whole(const Link& link, bool is_whole) {
    if (!is_whole && !link.has_snapshot()) throw Torn{};
}

/// Runs `read`, and again on one snapshot if it was torn. Entries hardly ever change, so that is rare.
template <class Read>
auto untorn(Link& link, Read read) {
    try {
        return read();
    } catch (const Torn&) {
        link.hold_snapshot();
        return read();
    }
}

/// The statements of an insert, an update or a delete. They go in as few commands as will hold them.
class Statements {
public:
    enum class Verb : std::uint8_t { insert, update, remove };

    Statements(Link& link, Verb verb) : link_{link}, verb_{verb} {}

    [[nodiscard]] bool has_room_for(const Bson& statement) const {
        constexpr std::size_t command_bytes_max = std::size_t{15} << 20U;
        constexpr std::size_t statements_max = 50'000;
        return list_.members().size() + statement.size() <= command_bytes_max && list_.count() < statements_max;
    }

    void add(const Bson& statement) {
        if (!has_room_for(statement)) send();
        list_.add(statement);
    }

    /// An update of one document, or of all that the filter finds by their keys.
    void update(std::string_view ns, Bson filter, const Value& change, bool all = false) {
        Bson statement{{"q", link_.within(ns, std::move(filter))}, {"u", change}};
        add(statement.add_if(all, "multi", true).add_if(all || link_.home().routed, "hint", "_id_"));
    }

    void remove(std::string_view ns, Bson filter) {
        add({{"q", link_.within(ns, std::move(filter))}, {"limit", 0}, {"hint", "_id_"}});
    }

    void send() {
        if (list_.count() == 0) return;
        const char* verb = verb_ == Verb::insert ? "insert" : verb_ == Verb::update ? "update" : "delete";
        const char* list = verb_ == Verb::insert ? "documents" : verb_ == Verb::update ? "updates" : "deletes";
        link_.run({{verb, link_.home().collection}, {list, std::exchange(list_, {})}});
    }

private:
    Link& link_;
    Verb verb_;
    Array list_;
};

}  // namespace weir::detail::mongodb
