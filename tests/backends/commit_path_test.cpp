#include <soci/soci.h>

#include <future>

#include "support/database.hpp"

namespace weir::test::commit_path {

TEST_CASE("plain appends, full plans and lent transactions share one dense stream and one feed") {
    const Database db;
    const auto engine = db.open();
    const auto shop = engine.scope("shop");
    CHECK(shop.append("a", 1).seq == 1);
    CHECK(shop.append_many("a", std::vector<Json>{2, 3}, {.expected_seq = 2, .tags = {"t"}}).back().seq == 3);
    CHECK(shop.batch()
              .append("a", 4)
              .create("head", "k", 0)
              .observe({.kind = "head", .key = "none", .version = absent})
              .commit()
              .members[0]
              .seq == 4);
    const auto session = db.session();
    soci::transaction transaction{*session};
    const auto lent = shop.in(*session);
    lent.append("a", 5);
    CHECK(ERROR_OF(lent.append("a", 0, {.expected_seq = 1})).code() == Errc::seq_conflict);
    lent.update("head", "k", 1, 1);
    shop.in(*session).append("a", 6);
    lent.commit(transaction);

    std::vector<std::int64_t> versions;
    for (const Change& change : Feed{shop}.changes({}, {.limit = 3})) versions.push_back(change.version);
    CHECK(versions == std::vector<std::int64_t>{1, 2, 2, 3, 3, 4, 4, 4});
    for (const auto& entry : shop.entries("a", {.limit = 4})) CHECK(entry.record == entry.seq);
    CHECK(shop.read_backwards("a", {.limit = 2}).next_before == 5);
    CHECK(shop.stat("a", {.recount = true}) == shop.stat("a"));
    CHECK(shop.list_streams({.prefix = "a"}).streams.size() == 1);
    CHECK(shop.list_documents("head").documents.at(0).version == 2);
    CHECK(shop.find("k").value().doc == 1);
    CHECK(*engine.namespaces().begin() == "shop");
    CHECK(db.integer("SELECT count(*) FROM @heads") == 2);
}

TEST_CASE("the plain append agrees with the allocator on every head and expected number", "[sql]") {
    const Database db;
    const auto shop = db.open().scope();
    db.drop_guards();
    int stream = 0;
    for (const std::int64_t head :
         {std::int64_t{0}, std::int64_t{1}, detail::seq_max - 2, detail::seq_max - 1, detail::seq_max}) {
        const std::int64_t next = std::min(head, detail::seq_max - 1) + 1;
        for (const auto expected :
             std::vector<std::optional<std::int64_t>>{{}, -detail::seq_max - 1, 0, head, next, 7}) {
            const std::string name = std::to_string(++stream);
            if (head > 0) shop.append(name, 0);
            db.execute(fmt::format("UPDATE @heads SET seq = {} WHERE name = '{}'", head, name));
            const Allocation rule = DenseAllocator::allocate(head, 2, expected);
            const auto append = [&] {
                return shop.append_many(name, std::vector<Json>{1, 2}, {.expected_seq = expected});
            };
            CAPTURE(head, expected.value_or(-1));
            if (rule.verdict == Allocation::Verdict::granted) {
                CHECK(append().back().seq == rule.head);
            } else {
                CHECK(error_of(append).code() ==
                      (rule.verdict == Allocation::Verdict::conflict ? Errc::seq_conflict : Errc::exhausted));
            }
            CHECK(shop.stat(name).head_seq == rule.head);
        }
    }
}

TEST_CASE("a first row that is larger than the page ends neither a listing nor the feed") {
    const Database db;
    const auto shop = db.open({.limits = {.page_bytes = 10}}).scope();
    for (const char* key : {"a", "b", "c"}) shop.create("head", key, std::string(20, 'x'));
    std::string keys;
    for (const Document& document : shop.documents("head")) keys += document.key;
    for (const Change& change : Feed{shop}.changes()) keys += change.key;
    CHECK(keys == "abcabc");
}

TEST_CASE("removals give their bytes back, and a removed head leaves no row") {
    const Database db;
    const auto shop = db.open().scope();
    const auto& port = port_of(shop);
    const detail::Address stream = detail::stream_address("s");
    const auto commit = [&](std::function<void(detail::Draft&)> decide) {
        detail::Plan plan{.locks = {{stream}, {detail::trims_address()}}, .decide = std::move(decide), .solo = true};
        port.commit(plan);
    };
    shop.append_many("s", std::vector<Json>{10, 20, 30, 40});
    commit([&](detail::Draft& draft) {
        draft.trim(stream, 2);
        draft.announce(stream);
        draft.erase(stream, {3, 3});
    });
    CHECK(shop.stat("s", {.recount = true}) == StreamStat{4, 3, 2, 4});
    CHECK(shop.read("s").entries.at(1).erased);
    CHECK(ERROR_OF(Feed{shop}.read(Feed{shop}.after(0))).code() == Errc::trimmed);
    commit([&](detail::Draft& draft) { draft.remove(stream); });
    CHECK(db.integer("SELECT count(*) FROM @entries") == 0);
    CHECK(shop.list_streams().streams.empty());
}

TEST_CASE("a transaction of the engine's commits the user's statements with ours, or neither") {
    const Database db;
    const auto shop = db.open().scope();
    db.execute("CREATE TABLE @orders (id integer)");
    const auto order = [&](bool fail) {
        shop.transact([&](soci::session& session, const auto& lent) {
            db.insert(session, "orders", "id", shop.stat("s").head_seq);
            lent.append("s", 1);
            if (fail) throw Error{Errc::conflict, "no"};
        });
    };
    CHECK(ERROR_OF(order(true)).code() == Errc::conflict);
    order(false);
    order(false);
    CHECK(db.integer("SELECT count(*) FROM @orders") == 2);
    CHECK(Feed{shop}.now().version() == 2);
}

TEST_CASE("a refusal leaves the application's open cursor running", "[sqlite]") {
    const Database db;
    const auto shop = db.open().scope();
    const auto session = db.session();
    *session << "CREATE TABLE orders AS SELECT 1 AS id UNION SELECT 2 UNION SELECT 3";
    const soci::transaction transaction{*session};
    long long id = 0;
    soci::statement orders = (session->prepare << "SELECT id FROM orders", soci::into(id));
    for (bool found = orders.execute(true); found; found = orders.fetch()) {
        CHECK(ERROR_OF(shop.in(*session).append("s", id, {.expected_seq = 9})).code() == Errc::seq_conflict);
    }
    CHECK(id == 3);
}

TEST_CASE("a lent call that waits for one lock after another ends as busy, with its session whole", "[postgres]") {
    const Database db;
    const auto shop = db.open().scope();
    shop.append("s", 1);
    const auto holder = db.session();
    const soci::transaction held{*holder};
    shop.in(*holder).append("s", 2);
    // The second waits for the first's place in the row's queue, and then for the row.
    const auto wait = [&] {
        const auto session = db.session();
        soci::transaction transaction{*session};
        const Errc code = ERROR_OF(shop.with_timeout(std::chrono::seconds{2}).in(*session).append("s", 3)).code();
        std::string timeout;
        *session << "SHOW statement_timeout", soci::into(timeout);
        transaction.commit();
        return std::pair{code, timeout};
    };
    auto first = std::async(std::launch::async, wait);
    db.await_lock_waiters(1);
    CHECK(wait() == std::pair<Errc, std::string>{Errc::busy, "0"});
    CHECK(first.get().first == Errc::busy);
}

TEST_CASE("a commit through another engine ends the wait for one") {
    const Database db;
    const auto shop = db.open().scope();
    const auto& port = port_of(shop);
    port.perform(detail::AwaitCommit{});
    auto woken = std::async(std::launch::async, [&] { return port.perform(detail::AwaitCommit{.wait = true}); });
    db.open().scope().append("s", 1);
    const detail::AwaitCommit::Result heard = woken.get();
    CHECK((heard.anywhere || heard.namespaces == std::vector<std::string>{"local"}));
}

}  // namespace weir::test::commit_path
