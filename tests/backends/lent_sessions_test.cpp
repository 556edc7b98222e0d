// The application's session may be anywhere, in any state, and set up in any way.

#include <soci/soci.h>

#include <weir/postgres.hpp>
#include <weir/verify.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::lent_sessions {

using namespace contract;

/// A second database on the test's server.
class OtherDatabase {
public:
    explicit OtherDatabase(const Database& db) : db_{db} {
        db_.execute("CREATE DATABASE " + db_.options().schema);
        auto parameters = detail::postgres::parse_parameters(db_.options().location, false);
        parameters["dbname"] = db_.options().schema;
        uri = detail::postgres::to_uri(parameters);
    }
    OtherDatabase(const OtherDatabase&) = delete;
    OtherDatabase& operator=(const OtherDatabase&) = delete;
    ~OtherDatabase() { db_.execute("DROP DATABASE " + db_.options().schema + " WITH (FORCE)"); }

    std::string uri;

private:
    const Database& db_;
};

TEST_CASE("a session on another database is refused, and its transaction goes on", "[postgres][direct]") {
    const bool has_tables = GENERATE(true, false);
    const Database db;
    const OtherDatabase other{db};
    const TestScope shop = db.open().scope();
    const AnyBackend::Options elsewhere{Dbms::postgres, other.uri, db.options().schema};
    if (has_tables) Engine{elsewhere}.scope().append("s", "theirs");
    const auto session = db.session();
    const auto lent = shop.in(*session);
    {
        soci::transaction transaction{*session};
        lent.append("s", "ours");
        lent.commit(transaction);
    }
    session->close();
    session->open(*soci::factory_postgresql(), other.uri);
    soci::transaction transaction{*session};
    CHECK_INVALID("another database", lent.append("s", "astray"));
    CHECK_INVALID("another database", shop.in(*session).create("note", "k", 1));
    CHECK_INVALID("another database", shop.in(*session).commit(transaction));
    CHECK_NOTHROW(*session << "SELECT 1");
    CHECK_INVALID("another database", lent.read("s"));
    transaction.commit();
    CHECK(Engine{elsewhere}.scope().stat("s").count == (has_tables ? 1 : 0));
    CHECK(shop.stat("s").count == 1);
}

TEST_CASE("a lent handle works again once its session has reconnected", "[postgres][direct]") {
    const Database db;
    const TestScope shop = db.open().scope();
    const auto session = db.session();
    const auto lent = shop.in(*session);
    // The new handle has the old one's address in some rounds.
    for (int round = 1; round <= 5; ++round) {
        {
            const soci::transaction transaction{*session};
            const int pid = PQbackendPID(detail::postgres::native_handle(*session));
            db.execute(fmt::format("SELECT pg_terminate_backend({}, 30000)", pid));
            CHECK(ERROR_OF(lent.append("s", 0)).code() == Errc::unavailable);
        }
        session->reconnect();
        soci::transaction transaction{*session};
        CHECK(lent.append("s", round).seq == round);
        lent.commit(transaction);
    }
}

TEST_CASE("a temporary table of the application's does not stand in for one of ours", "[postgres][direct]") {
    const Database db;
    const TestScope shop = db.open().scope();
    Lent lent{db, shop};
    *lent.session << db.sql("CREATE TEMPORARY TABLE entries (LIKE @entries)");
    *lent.session << "SET LOCAL search_path = public";
    lent.scope.append("s", 1);
    std::string path;
    *lent.session << "SHOW search_path", soci::into(path);
    CHECK(path == "public");
    lent.commit();
    CHECK(shop.read("s").entries.size() == 1);
}

TEST_CASE("results do not depend on the order in which SQLite gives unordered rows", "[sqlite]") {
    const Database db;
    const Engine engine = db.open();
    const TestScope shop = engine.scope("b");
    shop.append_many("s", records(5));
    shop.batch().create("x", "k", 1).create("y", "k", 2).create("y", "l", 3).append("t", 1).commit();
    for (const char* name : {"a", "c", "d"}) engine.scope(name).append("s", 1);
    Lent lent{db, shop};
    *lent.session << "PRAGMA reverse_unordered_selects = ON";
    CHECK(seqs(lent.scope.read("s", {.after = 1, .limit = 3}).entries) == Numbers{2, 3, 4});
    CHECK(seqs(lent.scope.read_backwards("s", {.limit = 3}).entries) == Numbers{5, 4, 3});
    CHECK(whole_feed(lent.scope) == whole_feed(shop));
    CHECK(REFUSAL_OF(lent.scope.find("k")) == "key_ambiguous key=k kinds=x,y");
    CHECK(lent.scope.list_documents("y").documents.at(0).key == "k");
    CHECK(lent.scope.list_streams().streams.at(0).stream == "s");
    const auto& port = port_of(lent.scope);
    CHECK(port.perform(detail::ListNamespaces{"a", 2}) == Names{"b", "c"});
    CHECK(port.perform(detail::ListOwners{0, 2}).back().head_id == 2);
}

TEST_CASE("transact keeps the server's limit on an idle transaction", "[postgres]") {
    const Database database;
    AnyBackend::Options options = database.options();
    options.connections = 1;
    const Engine engine{options};
    const auto ask = [&](const std::string& query) {
        std::string answer;
        engine.transact([&](soci::session& sql, const auto&) { sql << query, soci::into(answer); });
        return answer;
    };
    ask("SELECT set_config('idle_in_transaction_session_timeout', '7min', false)");
    CHECK(ask("SHOW idle_in_transaction_session_timeout") == "7min");
}

}  // namespace weir::test::lent_sessions
