// What a commit costs, and what its caller is told when it fails.

#include "mongodb/helpers.hpp"

namespace weir::test::on_mongodb::commits {

using mongo::FailPoint;

const std::string at_commit = R"("failCommands": ["commitTransaction"], )";
const std::string majority_is_late =
    R"("writeConcernError": {"code": 64, "errmsg": "w", "errInfo": {"wtimeout": true}})";

/// "ok", or the code with "?" if the write may be stored; and then the entries that the stream has gained.
std::string fate_of(const TestScope& scope, Duration timeout = 30s) {
    const std::int64_t before = scope.stat("s").head_seq;
    std::string told = "ok";
    try {
        scope.with_timeout(timeout).append("s", 1);
    } catch (const Error& error) {
        told = std::string{to_string(error.code())} + (error.disposition() == Disposition::unknown ? "?" : "");
    }
    return fmt::format("{} {}", told, scope.stat("s", {.recount = true}).count - before);
}

TEST_CASE_METHOD(Proxied, "an append takes four round trips, a batch the same, and an idle poll one") {
    const std::string commit = "find update insert commitTransaction";
    CHECK(commands_of([&] { shop.append("s", 1); }) == commit);
    auto batch = shop.batch();
    for (int stream = 0; stream < 500; ++stream) batch.append(std::to_string(stream), 1).append("s", 1);
    CHECK(commands_of([&] { batch.commit(); }) == commit);
    CHECK(commands_of([&] { CHECK(shop.read("s").entries.size() == 502); }) == "find find");
    CHECK(commands_of([&] { CHECK(shop.read("s", {.after = 502}).entries.empty()); }) == "find");
    const FeedCursor end = Feed{shop}.now();
    CHECK(commands_of([&] { CHECK(Feed{shop}.read(end).caught_up); }) == "find");
}

TEST_CASE("a commit is repeated until its outcome is known, and stores once") {
    const std::string fault = GENERATE(as<std::string>{}, R"("closeConnection": true)", majority_is_late,
                                       R"("errorCode": 10107)", R"("errorCode": 112)");
    CAPTURE(fault);
    const Shop at;
    at.shop.append("s", 0);
    const FailPoint failing{at.database, at_commit + fault, 3};
    CHECK(fate_of(at.shop) == "ok 1");
}

TEST_CASE("a commit that a majority does not confirm is unknown, though it is stored") {
    const Shop at;
    at.shop.append("s", 0);
    SECTION("in time") {
        const FailPoint failing{at.database, at_commit + majority_is_late, 1'000'000};
        CHECK(fate_of(at.shop, 500ms) == "timeout? 1");
    }
    SECTION("at all") {
        const FailPoint failing{at.database, at_commit + R"("writeConcernError": {"code": 100, "errmsg": "w"})", 1};
        CHECK(fate_of(at.shop).starts_with("storage?"));
        CHECK(at.shop.append("s", 2).seq == 3);
    }
}

TEST_CASE("a commit that the server does not know counts as absent only if a majority says so") {
    const Shop at;
    at.shop.append("s", 0);
    Lent in{at.database, at.shop};
    in.scope.append("s", 1);
    const bool is_confirmed = GENERATE(true, false);
    const std::string unknown_transaction = at_commit + R"("errorCode": 251)";
    const FailPoint failing{at.database, unknown_transaction + (is_confirmed ? "" : R"(, "errorLabels": [])"),
                            1'000'000};
    const auto work = [&](soci::session&, const TestScope& inside) { inside.append("t", 1); };
    const Error error = ERROR_OF(at.shop.with_timeout(500ms).transact(work));
    CHECK(error.disposition() == (is_confirmed ? Disposition::not_committed : Disposition::unknown));
}

TEST_CASE("a failure before the commit stores nothing, and one that passes is outlived") {
    const auto [fault, fate] = GENERATE(table<std::string, std::string>({{R"("errorCode": 112)", "ok 1"},
                                                                         {R"("errorCode": 251)", "ok 1"},
                                                                         {R"("errorCode": 10107)", "ok 1"},
                                                                         {R"("errorCode": 13)", "permission_denied 0"},
                                                                         {R"("errorCode": 8)", "storage 0"}}));
    CAPTURE(fault);
    const Shop at;
    at.shop.append("s", 0);
    const FailPoint failing{at.database, R"("failCommands": ["insert"], )" + fault, 3};
    CHECK(fate_of(at.shop) == fate);
}

TEST_CASE_METHOD(Proxied, "a lent commit is repeated, which waits for a majority whatever the session asked for") {
    const auto session = db.session(proxy.uri() + "&w=1");
    soci::transaction transaction{*session};
    const auto outbox = shop.in(*session);
    outbox.append("s", 1);
    CHECK(commands_of([&] { outbox.commit(transaction); }) == "commitTransaction commitTransaction");
}

TEST_CASE("a lent call that fails half way ends its transaction, and what follows it is not stored either") {
    const Shop at;
    at.database.execute("CREATE TABLE @orders (id integer)");
    at.shop.append("s", 0);
    const FailPoint failing{at.database, R"("failCommands": ["insert"], "errorCode": 8)", 1};
    int runs = 0;
    at.shop.transact([&](soci::session& session, const TestScope& inside) {
        CHECK(outcome_of([&] { inside.append("s", 1); }) == (++runs == 1 ? "storage" : "ok"));
        outcome_of([&] { at.database.insert(session, "orders", "id", runs); });
    });
    CHECK(at.database.integer("SELECT sum(id) FROM @orders") == 2);
    CHECK(at.shop.stat("s", {.recount = true}) == StreamStat{2, 2, 1, 2});
}

TEST_CASE("a function that commits the transaction itself is never told that nothing is stored") {
    const Shop at;
    at.database.execute("CREATE TABLE @orders (id integer)");
    const auto work = [&](soci::session& session, const TestScope& inside) {
        inside.append("s", 1);
        session.commit();
        at.database.insert(session, "orders", "id", 1);
    };
    CHECK(ERROR_OF(at.shop.transact(work)).disposition() == Disposition::unknown);
}

TEST_CASE("a session on another cluster's collection, or on none, is refused") {
    const Shop at;
    const Database other;
    const auto session = at.database.session();
    const soci::transaction open{*session};
    const TestScope elsewhere = other.open().scope();
    mongo::command(other, R"({"drop": "@"})");
    CHECK_INVALID("another database", elsewhere.in(*session).append("s", 1));
    CHECK(ERROR_OF(elsewhere.append("s", 1)).code() == Errc::not_found);
}

}  // namespace weir::test::on_mongodb::commits
