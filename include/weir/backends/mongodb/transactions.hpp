#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/link.hpp>
#include <weir/core/detail/pause.hpp>

namespace weir::detail::mongodb {

/// Starts a transaction whose commit waits for a journalled majority. On one shard each level reads from one snapshot,
/// and "majority" lets the shard take its newest, where a `mongos` might choose an older one.
inline void begin(Link& link, const char* level = MONGOC_READ_CONCERN_LEVEL_MAJORITY) {
    const Owned<mongoc_transaction_opt_t, mongoc_transaction_opts_destroy> options{mongoc_transaction_opts_new()};
    const Owned<mongoc_read_concern_t, mongoc_read_concern_destroy> reads{mongoc_read_concern_new()};
    const Owned<mongoc_write_concern_t, mongoc_write_concern_destroy> writes{mongoc_write_concern_new()};
    mongoc_read_concern_set_level(reads.get(), level);
    mongoc_write_concern_set_wmajority(writes.get(), 0);
    mongoc_write_concern_set_journal(writes.get(), true);
    mongoc_transaction_opts_set_read_concern(options.get(), reads.get());
    mongoc_transaction_opts_set_write_concern(options.get(), writes.get());
    bson_error_t error{};
    if (!mongoc_client_session_start_transaction(link.session(), options.get(), &error))
        throw link.failure(error, nullptr);
}

/// The server keeps a transaction's documents locked when its connection is lost, so the engine's next call ends it.
inline void note_if_abandoned(const Link& link) noexcept {
    if (link.own_client() != nullptr && !link.own_client()->reusable()) link.home().abandoned.add(link.session());
}

inline void end_abandoned(Link& link) {
    // An empty list would name every session.
    if (const auto ids = link.home().abandoned.take(); ids && ids->count() > 0) {
        try {
            link.run({{"killSessions", *ids}}, "admin");
        } catch (const Error& error) {
            if (error.retryable()) throw;
        }
    }
}

/// It gets a moment of its own, even when the call is over. One that does not arrive is left to `rescue`.
inline void abort(Link& link) noexcept {
    if (!link.in_transaction()) return;
    const Quiet quiet;
    const Call call = link.call();
    const auto until = deadline_after(std::min<Duration>(call.remaining(), std::chrono::seconds{5}));
    link.serve({until, call.stop});
    mongoc_client_session_abort_transaction(link.session(), nullptr);
    if (link.own_client() != nullptr && link.own_client()->ran_out()) link.own_client()->retire();
    link.serve(call);
    note_if_abandoned(link);
}

/// Ends a lent transaction at the server only. After the driver's abort, each later command of its owner's would commit
/// by itself; now they fail.
inline void doom(Link& link) noexcept {
    const Call call = link.call();
    link.serve({deadline_after(call.remaining()), call.stop});
    bool is_ended = true;
    try {
        Reply reply;
        link.send({{"abortTransaction", 1}}, reply, "admin");
    } catch (const Error& error) {
        is_ended = has_code(error, no_such_transaction);
    } catch (...) {
        is_ended = false;
    }
    link.serve(call);
    if (!is_ended) abort(link);
}

/// Commits, and again until the outcome is known or the call is over. Gives the time of the commit.
inline Tick commit(Link& link) {
    for (std::optional<Error> refusal;;) {
        Reply reply;
        bson_error_t native{};
        if (mongoc_client_session_commit_transaction(link.session(), reply.to_fill(), &native))
            return reply["operationTime"].tick();
        const Error error = link.failure(native, &reply.native());
        // The driver repeats a commit unseen, so a refusal may follow a success. Only this answer, from a majority,
        // covers both.
        if (has_code(error, no_such_transaction) && !reply["writeConcernError"] &&
            mongoc_error_has_label(&reply.native(), "TransientTransactionError")) {
            throw refusal.value_or(error).with(Disposition::not_committed);
        }
        const bool may_pass =
            error.retryable() || mongoc_error_has_label(&reply.native(), "UnknownTransactionCommitResult");
        if (may_pass) pause(link.call(), std::chrono::milliseconds{20});
        if (may_pass && !link.call().over()) continue;
        // One more commit fetches that proof.
        if (!may_pass && !refusal && !reply["writeConcernError"]) {
            refusal = error;
            continue;
        }
        note_if_abandoned(link);
        throw error.with(Disposition::unknown);
    }
}

/// One attempt. A transaction that wrote nothing commits too: that waits until a majority has what it read.
template <class Body>
void in_transaction(Link& link, std::span<const std::string_view> namespaces, Body&& body) {
    begin(link);
    try {
        std::forward<Body>(body)();
    } catch (...) {
        abort(link);
        throw;
    }
    const Tick committed = commit(link);
    for (const std::string_view ns : namespaces) link.home().horizon.raise(ns, committed, link.session());
}

/// Ends the transactions of weir's clients whose connections are gone. The server would keep their documents locked for
/// a minute. It is safe even if one comes back to commit, which then fails with proof.
inline void rescue(const Link& blocked) noexcept try {
    if (blocked.home().next_rescue.load() > SteadyClock::now()) return;
    blocked.home().next_rescue = deadline_after(std::chrono::milliseconds{250});
    Link link = blocked.outside();
    const Bson all{{"idleConnections", true}, {"idleSessions", true}, {"localOps", true}};
    const Bson ours{{"appName", Bson{{"$regex", "\\(weir\\)$"}}}};
    const Bson fields{{"type", 1}, {"connectionId", 1}, {"lsid.id", 1}, {"transaction.timeInactiveMicros", 1}};
    Bson list{{"aggregate", 1},
              {"pipeline", Array{Bson{{"$currentOp", all}}, Bson{{"$match", ours}}, Bson{{"$project", fields}}}},
              {"cursor", Bson{}}};
    std::set<std::int64_t> connections;
    std::vector<std::pair<std::int64_t, Bson>> idle;
    Reply reply;
    link.run(list, reply, "admin");
    link.drain(reply, [&](View one) {
        // A connection that is newer than the list must not count as gone.
        constexpr std::int64_t settled_micros = 50'000;
        if (one["type"].text() != "idleSession") {
            connections.insert(one["connectionId"].integer());
        } else if (one["transaction"].inner()["timeInactiveMicros"].integer() > settled_micros) {
            idle.emplace_back(one["connectionId"].integer(), one["lsid"].inner());
        }
        return true;
    });
    Array orphans;
    for (const auto& [connection, session] : idle) {
        if (!connections.contains(connection)) orphans.add(session);
    }
    // An empty list would name every session.
    if (orphans.count() > 0) link.run({{"killSessions", orphans}}, "admin");
} catch (...) {
    return;  // the server ends them in the end
}

inline bool is_repeatable(const Error& error) {
    return error.code() == Errc::serialization_failure && error.disposition() == Disposition::not_committed;
}

/// Sleeps for a random time, which grows with the losses in a row.
inline void back_off(const Call& call, int losses) {
    const std::uint64_t most_micros = std::uint64_t{500} << static_cast<unsigned>(std::min(losses, 5));
    pause(call, Duration{static_cast<std::uint64_t>(random_int64()) % most_micros});
}

/// Runs a transaction again after each conflict, until the wait is over, and then throws `busy`.
template <class Body>
void in_transaction_within(Link& link, std::string_view ns, Duration wait, Body body) {
    const Call waiting{std::min(link.call().deadline, deadline_after(wait)), link.call().stop};
    for (int losses = 0;; ++losses) {
        try {
            return in_transaction(link, {&ns, 1}, body);
        } catch (const Error& error) {
            if (!is_repeatable(error)) throw;
        }
        if (losses > 4) rescue(link);
        back_off(waiting, losses);
        if (waiting.over()) throw waiting.gave_up(Errc::busy, "another transaction");
    }
}

/// Sends inserts whose keys a rival may have taken since the snapshot.
inline void send_contested(Statements& inserts) {
    try {
        inserts.send();
    } catch (const Error& error) {
        if (has_code(error, 11'000)) throw translate_code(112, true);
        throw;
    }
}

}  // namespace weir::detail::mongodb
