#include <future>

#include "helpers.hpp"
#include "support/eventually.hpp"
#include "support/mongo_session.hpp"

namespace weir::test::consuming::transactions {

TEST_CASE_METHOD(World, "a handler's transaction takes no further entry once it is as old as transaction_time") {
    groups.create("g");
    append("s", 10);
    Consumer member{scope, "g", [&](const Delivery& entry, soci::session&) {
                        seen[entry.stream].push_back(entry.seq);
                        clock.advance(250ms);
                    }};
    CHECK(member.step().handled == 4);
    CHECK(drain(member) == 6);
    CHECK(seen["s"] == span_of(1, 10));
}

TEST_CASE_METHOD(World, "a write that waits for a handler's transaction goes before the next", "[sqlite]") {
    groups.create("g", {.filter = {.prefix = "s"}});
    append("s", 3);
    std::future<Receipt> waiting;
    Seqs heads;
    Consumer member{scope, "g", [&](const Delivery& entry, soci::session&, const TestScope& inside) {
                        heads.push_back(inside.stat("other").head_seq);
                        if (entry.seq > 1) return;
                        waiting = std::async(std::launch::async, [&] { return scope.append("other", 1); });
                        CHECK(eventually([&] { return port_of(scope).is_awaited(); }));
                        clock.advance(25ms);
                    }};
    CHECK(drain(member) == 3);
    CHECK(heads == Seqs{0, 1, 1});
}

TEST_CASE_METHOD(World, "a handler's statement that outlasts handler_time_max is ended, and nothing of it is stored") {
    const ConsumerGroup group = groups.create("g", {.filter = {.prefix = "s"}});
    append("s", 1);
    const auto never_ends = [&](const Delivery&, soci::session& sql, const TestScope& inside) {
        inside.append("effect", 1);
        if (dbms() == Dbms::mongodb) {
            const detail::mongodb::Bson slow{{"$where", "sleep(20000) || true"}};
            run_in(mongo_session(sql), {{"find", database.options().schema}, {"filter", slow}, {"limit", 1}});
        }
        long long count = 0;
        sql << "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000000000) "
               "SELECT count(*) FROM n",
            soci::into(count);
    };
    Consumer member{scope, "g", never_ends, {.lease = 500ms, .handler_time_max = 500ms}};
    CHECK(member.step().handled == 0);
    CHECK_THAT(group.status().last_error.value().message, Catch::Matchers::ContainsSubstring("handler_time_max"));
    CHECK(scope.append("effect", 2).seq == 1);
}

}  // namespace weir::test::consuming::transactions
