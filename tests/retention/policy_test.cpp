#include <weir/storage/draft.hpp>

#include "fixture.hpp"

namespace weir::test::retention::policy {

TEST_CASE_METHOD(Node, "truncate removes a prefix, and clips to the floor and the head") {
    fill("s", 10);
    CHECK(keep.truncate("s", 4) == Truncation{3, 4, 10});
    CHECK(keep.truncate("s", 4) == Truncation{0, 4, 10});
    CHECK(keep.truncate("s", 0) == Truncation{0, 4, 10});
    CHECK(shop.read("s").entries.front().seq == 4);
    CHECK(shop.stat("s").count == 7);
    CHECK(keep.truncate("s", detail::seq_max) == Truncation{7, 11, 10});
    CHECK(keep.truncate("unknown", 5) == Truncation{0, 1, 0});
    CHECK(shop.list_streams().streams.size() == 1);
    CHECK(rows("entries") == 0);
    CHECK(ERROR_OF(keep.truncate("s", -1)).code() == Errc::invalid_argument);
}

TEST_CASE_METHOD(Node, "truncate takes several transactions for a long stream") {
    for (int i = 0; i < 11; ++i) fill("s", 1'000);
    int commits = 0;
    intercept = [&](std::string_view operation, const auto& proceed) {
        commits += operation == "commit" ? 1 : 0;
        proceed();
    };
    CHECK(keep.truncate("s", 10'501) == Truncation{10'500, 10'501, 11'000});
    CHECK(commits == 2);
}

TEST_CASE_METHOD(Node, "the guards stay shut after a removal, also in the transaction that made it", "[sql]") {
    fill("s", 4);
    const auto sql = db.session();
    soci::transaction transaction{*sql};
    CHECK(Retention{shop.in(*sql)}.truncate("s", 3).removed == 2);
    CHECK_THROWS_WITH(sql->once << db.sql("DELETE FROM @entries"), Catch::Matchers::ContainsSubstring("stream_member"));
    transaction.rollback();
    CHECK(floor("s") == 1);
    keep.erase_entry("s", 1);
    CHECK_THROWS_WITH(db.execute("DELETE FROM @feed"), Catch::Matchers::ContainsSubstring("stream_member"));
}

TEST_CASE_METHOD(Node, "numbers and versions are never reused after everything is trimmed") {
    drip("a", 5);
    drip("job-1", 3);
    keep.set_policy({.max_entries = 0});
    keep.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = 0s});
    CHECK(tidy().entries_removed == 8);
    CHECK(rows("entries") == 0);
    CHECK(rows("feed") == 2);
    CHECK(feed.now().version() == 8);

    // The newest version now belongs to a head that is gone without a stand-in.
    drip("b", 2);
    keep.truncate("b", 3);
    const detail::Address last = detail::stream_address("b");
    detail::Plan plan{.locks = {{last}}, .decide = [&](detail::Draft& draft) { draft.remove(last); }, .solo = true};
    port_of(shop).commit(plan);
    CHECK(tidy().feed_rows_removed == 1);

    const auto reopened = db.open().scope("shop");
    CHECK(reopened.append("a", 1).seq == 6);
    CHECK(Feed{reopened}.now().version() == 11);
    check_sound();
}

TEST_CASE_METHOD(Node, "a policy by age removes an entry at its age and not a moment before") {
    keep.set_policy({.prefix = "log/", .max_age = 1h});
    drip("log/a", 2);
    fill("other", 2);
    clock.advance(1us);
    drip("log/a", 2);
    clock.advance(1h - 2us);
    CHECK(tidy().entries_removed == 0);
    clock.advance(1us);
    CHECK(tidy().entries_removed == 2);
    CHECK(floor("log/a") == 3);
    clock.advance(1us);
    tidy();
    CHECK(floor("log/a") == 5);
    CHECK(floor("other") == 1);
}

TEST_CASE_METHOD(Node, "policies by count and by bytes keep the newest entries that fit") {
    keep.set_policy({.prefix = "n", .max_entries = 3});
    keep.set_policy({.prefix = "b", .max_bytes = 130});
    fill("n1", 10);
    fill("n2", 3);
    for (const char* stream : {"b-fits", "b-over"}) fill(stream, 4, 50);
    fill("b-fits", 1, 30);
    fill("b-over", 1, 31);
    tidy(Budget{.rows = GENERATE(1, 10'000)});
    CHECK(numbers(*this, "n1") == Numbers{8, 9, 10});
    CHECK(numbers(*this, "n2") == Numbers{1, 2, 3});
    CHECK(numbers(*this, "b-fits") == Numbers{3, 4, 5});
    CHECK(numbers(*this, "b-over") == Numbers{4, 5});
    check_sound();
}

TEST_CASE_METHOD(Node, "the longest prefix decides, and a change of policy reaches old entries") {
    keep.set_policy({.max_entries = 1});
    keep.set_policy({.prefix = "audit/"});
    fill("audit/a", 3);
    fill("auditor", 3);
    Retention{engine.scope("other")}.set_policy({.max_entries = 0});
    engine.scope("other").append("kept", 1);
    tidy();
    CHECK(floor("audit/a") == 1);
    CHECK(floor("auditor") == 3);
    CHECK(engine.scope("other").stat("kept").count == 1);
    CHECK(keep.policies() == std::vector<RetentionPolicy>{{.max_entries = 1}, {.prefix = "audit/"}});
    CHECK(keep.remove_policy("audit/"));
    CHECK_FALSE(keep.remove_policy("audit/"));
    tidy();
    CHECK(floor("audit/a") == 3);
}

TEST_CASE_METHOD(Node, "bad settings and read-only scopes are refused, and store nothing") {
    const auto invalid = Errc::invalid_argument;
    CHECK(ERROR_OF(keep.set_policy({.max_age = -1s})).code() == invalid);
    CHECK(ERROR_OF(keep.set_policy({.max_age = Duration::max()})).code() == invalid);
    CHECK(ERROR_OF(keep.set_policy({.max_entries = -1})).code() == invalid);
    CHECK(ERROR_OF(keep.set_policy({.max_bytes = -1})).code() == invalid);
    CHECK(ERROR_OF(keep.set_policy({.prefix = "\xFF"})).code() == invalid);
    CHECK(ERROR_OF(keep.set_policy({.max_entries = 1, .forget_after = 1s})).code() == invalid);
    CHECK(ERROR_OF(keep.set_cap({.refuse_above = -1})).code() == invalid);
    CHECK(ERROR_OF(keep.set_cap({.refuse_above = 5, .drop_oldest_above = 5})).code() == invalid);
    CHECK(ERROR_OF(keep.set_history({.superseded = -1s})).code() == invalid);
    CHECK(ERROR_OF(keep.maintain({.rows = 0})).code() == invalid);
    CHECK(ERROR_OF(keep.register_replica("")).code() == invalid);
    CHECK(ERROR_OF(keep.acknowledge("nobody", 0)).code() == Errc::not_found);
    CHECK(ERROR_OF(keep.limit_hold(Holder::group, "nobody", 1s)).code() == Errc::not_found);
    const Retention reader{shop.read_only()};
    CHECK(ERROR_OF(reader.truncate("s", 2)).code() == Errc::read_only);
    CHECK(ERROR_OF(reader.maintain()).code() == Errc::read_only);
    CHECK(ERROR_OF(reader.erase_namespace()).code() == Errc::read_only);
    CHECK_FALSE(keep.maintain().more);
    CHECK(all_rows() == 0);
}

TEST_CASE_METHOD(Node, "a cap counts what was there, refuses the write that passes it, and gives room back") {
    fill("s", 6, 100);
    keep.set_cap({.refuse_above = 1'000});
    CHECK(keep.bytes_used() == 600);
    fill("t", 4, 100);
    CHECK(ERROR_OF(shop.append("t", 1)).code() == Errc::quota_exceeded);
    CHECK(tidy().entries_removed == 0);
    keep.erase_stream("absent");
    keep.truncate("s", 2);
    keep.erase_entry("t", 1);
    CHECK(keep.bytes_used() == 800);
    fill("t", 2, 100);
    check_sound();
    keep.set_cap({});
    CHECK(keep.bytes_used() == std::nullopt);
    CHECK(shop.append("t", 1).seq == 7);
}

TEST_CASE_METHOD(Node, "a cap drops the oldest entries of all streams, and no more than it must") {
    keep.set_cap({.drop_oldest_above = 500});
    fill("b", 2, 100);
    fill("a", 3, 100);
    fill("b", 3, 100);
    CHECK(tidy(Budget{.rows = GENERATE(1, 10'000)}).entries_removed == 3);
    CHECK(floor("b") == 3);
    CHECK(floor("a") == 2);
    CHECK(keep.bytes_used() == 500);
}

TEST_CASE_METHOD(Node, "no kind of policy passes a replica's hold") {
    const int kind = GENERATE(0, 1, 2, 3);
    if (kind == 0) keep.set_policy({.max_age = 0s});
    if (kind == 1) keep.set_policy({.max_entries = 0});
    if (kind == 2) keep.set_policy({.max_bytes = 0});
    if (kind == 3) keep.set_cap({.drop_oldest_above = 0});
    keep.register_replica("central");
    drip("s", 6);
    CHECK(tidy().held_by == Names{"replica central"});
    CHECK(floor("s") == 1);
    keep.acknowledge("central", 4);
    keep.register_replica("central");
    tidy();
    CHECK(floor("s") == 5);
    REQUIRE(keep.holds().size() == 1);
    CHECK(keep.holds()[0].version == 4);
    CHECK(keep.holds()[0].behind == 2);
    CHECK(ERROR_OF(keep.acknowledge("central", 7)).code() == Errc::invalid_argument);
    CHECK(keep.drop_hold(Holder::replica, "central"));
    CHECK(tidy().held_by.empty());
    CHECK(floor("s") == 7);
}

TEST_CASE_METHOD(Node, "a hold with a time limit keeps only what is younger") {
    keep.set_policy({.max_entries = 0});
    const Holder holder = GENERATE(Holder::replica, Holder::group);
    if (holder == Holder::replica) keep.register_replica("dead");
    if (holder == Holder::group) ConsumerGroups{shop}.create("dead");
    keep.limit_hold(holder, "dead", 1h);
    drip("s", 2);
    clock.advance(1us);
    drip("s", 2);
    clock.advance(1h - 1us);
    tidy();
    CHECK(floor("s") == 3);
    CHECK(keep.holds().at(0).time_limit == 1h);
}

TEST_CASE_METHOD(Node, "a group holds what it has yet to read inside its filter, until its hold is dropped") {
    keep.set_policy({.prefix = "a", .max_entries = 0});
    keep.set_policy({.prefix = "b", .max_entries = 0});
    ConsumerGroups{shop}.create("g", {.filter = {.prefix = "a"}, .partitions = 2});
    drip("a", 3);
    drip("b", 3);
    CHECK(tidy().held_by == Names{"group g"});
    CHECK(floor("a") == 1);
    CHECK(floor("b") == 4);
    CHECK(consume("g") == 3);
    drip("a", 2);
    tidy();
    CHECK(floor("a") == 4);
    CHECK(keep.drop_hold(Holder::group, "g"));
    CHECK(keep.holds().empty());
    tidy();
    CHECK(floor("a") == 6);
}

TEST_CASE_METHOD(Node, "under steady writes the database stops growing, also with a new stream for every job") {
    keep.set_policy({.prefix = "job-", .max_age = 3min, .forget_after = 2min});
    keep.set_policy({.prefix = "meter", .max_entries = 20});
    keep.set_history({.superseded = 3min, .delete_markers = 3min});
    const Table table = Tables{shop}.create("jobs", {.stream = StreamOptions{.shards = 1, .retention = 3min}});
    shop.create("state", "counter", object("n", 0));
    Numbers row_counts;
    Numbers pages;
    for (int minute = 1; minute <= 36; ++minute) {
        const std::string job = "job-" + std::to_string(minute);
        shop.append(job, record_of(4'000), {.idempotency_key = job});
        shop.annotate(job, 1, object("seen", true), 0);
        drip(job, 2, 4'000);
        fill("meter", 7, 500);
        shop.update("state", "counter", object("n", minute), minute);
        shop.create("lock", job, Json::object());
        shop.remove("lock", job);
        table.put(object("id", job));
        table.remove(object("id", job));
        clock.advance(minute % 12 == 0 ? Duration{day} : Duration{1min});
        tidy();
        row_counts.push_back(all_rows());
        if (dbms() == Dbms::sqlite) pages.push_back(db.integer("PRAGMA page_count"));
    }
    const auto peak = [](const Numbers& all, int period) {
        return *std::max_element(all.begin() + (period * 12), all.begin() + ((period + 1) * 12));
    };
    CAPTURE(row_counts, pages);
    CHECK(peak(row_counts, 2) <= peak(row_counts, 1));
    if (!pages.empty()) CHECK(peak(pages, 2) <= peak(pages, 1) + 2);
    CHECK(shop.stat("meter").head_seq == 36 * 7);
    CHECK(shop.get("state", "counter")->version == 37);
    check_sound();
}

TEST_CASE_METHOD(Node, "a name is forgotten only once its stream is empty and has been idle") {
    keep.set_policy({.prefix = "job-", .max_entries = 0, .forget_after = 1h});
    drip("job-idle", 2);
    drip("job-busy", 2);
    tidy();
    clock.advance(1h - 1us);
    drip("job-busy", 1);
    CHECK(tidy().names_forgotten == 0);
    clock.advance(1us);
    CHECK(tidy().names_forgotten == 1);
    CHECK(shop.stat("job-idle").head_seq == 0);
    CHECK(shop.stat("job-busy").head_seq == 3);
}

}  // namespace weir::test::retention::policy
