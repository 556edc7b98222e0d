// The other process of the tests: `member ROLE LOCATION SCHEMA`, where an empty schema means SQLite.

#include <soci/soci.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <thread>

#include <weir/consumers.hpp>

#include "support/either_backend.hpp"
#include "support/mongo_session.hpp"

namespace {

using namespace std::chrono_literals;

using weir::test::EitherBackend;

EitherBackend::Options database_at(const std::string& location, const std::string& schema) {
    if (schema.empty()) return weir::SqliteOptions{.path = location, .open_timeout = 60s};
    if (location.starts_with("mongodb")) return weir::MongoOptions{.uri = location, .collection = schema};
    const char* pooled = std::getenv("WEIR_TEST_POOLED");
    return weir::PostgresOptions{.uri = location,
                                 .schema = schema,
                                 .transaction_pooling = pooled != nullptr && pooled == std::string{"1"},
                                 .open_timeout = 60s};
}

using TestScope = weir::Scope<EitherBackend>;

void fold_on_mongodb(soci::session& session, const std::string& collection, const std::string& stream,
                     long long value) {
    using weir::detail::mongodb::Array;
    using weir::detail::mongodb::Bson;
    const auto of = [](const char* operation, const Array& operands) { return Bson{{operation, operands}}; };
    const Bson digest = of("$add", {of("$multiply", {of("$ifNull", {"$digest", 0}), 31}), value});
    const Bson row{{"entries", of("$add", {of("$ifNull", {"$entries", 0}), 1})},
                   {"digest", of("$mod", {digest, 1'000'003})}};
    const Bson upsert{
        {"q", Bson{{"_id", stream}, {"stream", stream}}}, {"u", Array{Bson{{"$set", row}}}}, {"upsert", true}};
    weir::test::run_in(weir::test::mongo_session(session), {{"update", collection}, {"updates", Array{upsert}}});
}

/// Folds each stream into a row. The digest changes if an entry is missed, repeated or out of order.
void project(const TestScope& scope, const std::string& table) {
    const std::string upsert =
        "insert into " + table +
        " as t (stream, entries, digest) values (:stream, 1, :value) on conflict (stream) do "
        "update set entries = t.entries + 1, digest = (t.digest * 31 + excluded.digest) % 1000003";
    const auto fold = [&](const weir::Delivery& entry, soci::session& sql) {
        const auto value = entry.record().get<long long>();
        if (sql.get_backend_name() == "mongodb") {
            fold_on_mongodb(sql, table, entry.stream, value);
        } else {
            sql << upsert, soci::use(entry.stream), soci::use(value);
        }
        std::this_thread::sleep_for(1ms);  // so that signals often find a transaction open
    };
    weir::Consumer{scope,
                   "g",
                   fold,
                   {.batch_size = 10,
                    .lease = 600ms,
                    .poll_interval = 50ms,
                    .retry = {.attempts = 1'000, .delay = 1ms, .delay_max = 10ms}}}
        .run({});
}

/// Dies at the entry "poison". Otherwise it ends once the group has no lag.
void die_of_poison(const TestScope& scope) {
    const auto handle = [](const weir::Delivery& entry) {
        if (entry.record() == "poison") std::raise(SIGKILL);
    };
    weir::Consumer member{
        scope, "g", handle, {.lease = 100ms, .retry = {.attempts = 2, .then = weir::OnFailure::dead_letter}}};
    while (weir::ConsumerGroups{scope}.open("g").status().lag > 0)
        std::this_thread::sleep_for(member.step().next_step_in);
}

/// Makes the group "g", and dead-letters every entry "poison".
void refuse_poison(const TestScope& scope) {
    weir::ConsumerGroups{scope}.create("g", {.partitions = 2});
    const auto handle = [](const weir::Delivery& entry) {
        if (entry.record() == "poison") throw std::runtime_error{"refused"};
    };
    weir::Consumer member{scope, "g", handle, {.retry = {.attempts = 1, .then = weir::OnFailure::dead_letter}}};
    for (bool more = true; more;) more = member.step().more;
}

}  // namespace

int main(int count, char** words) try {
    if (count != 4) return 2;
    const std::string role = words[1];
    const std::string schema = words[3];
    const weir::StreamEngine<EitherBackend> engine{database_at(words[2], schema)};
    if (role == "append") engine.scope().append("s", 1);
    const char* joint = std::string_view{words[2]}.starts_with("mongodb") ? "_" : ".";
    if (role == "project") project(engine.scope(), schema.empty() ? "weir_totals" : schema + joint + "totals");
    if (role == "poison") die_of_poison(engine.scope());
    const char* ns = std::getenv("WEIR_TEST_NAMESPACE");
    if (role == "refuse") refuse_poison(engine.scope(ns == nullptr ? "local" : ns));
    return 0;
} catch (const std::exception& error) {
    std::cerr << "member: " << error.what() << '\n';
    return 1;
}
