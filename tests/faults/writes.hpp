#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "faults/harness.hpp"

namespace weir::test {

/// Where a write is prepared: a new namespace, and a way to open the application's session over the same route.
struct Stage {
    TestScope scope;
    std::function<std::unique_ptr<soci::session>()> session;
};

/// One kind of write. `prepare` stores what it needs and gives the call that is to be failed.
struct WriteCase {
    std::string name;
    std::function<std::function<void()>(const Stage&)> prepare;
};

inline std::vector<WriteCase> stream_writes() {
    return {
        {"first append", [](const Stage& on) { return [on] { on.scope.append("s", 1); }; }},
        {"append_many",
         [](const Stage& on) {
             on.scope.append("s", 1);
             return [on] { on.scope.append_many("s", std::vector<Json>(3, std::string(3'000, 'x'))); };
         }},
        {"append with a key",
         [](const Stage& on) { return [on] { on.scope.append("s", 1, {.idempotency_key = "k"}); }; }},
        {"annotate",
         [](const Stage& on) {
             on.scope.append("s", 1);
             return [on] { on.scope.annotate("s", 1, "note", 0); };
         }},
        {"lent transaction",
         [](const Stage& on) {
             // The session must outlive the handle, and the transaction, whose destructor rolls back a failed commit.
             struct Lender {
                 explicit Lender(const Stage& stage) : session{stage.session()}, outbox{stage.scope.in(*session)} {}

                 std::unique_ptr<soci::session> session;
                 soci::transaction transaction{*session};
                 LentScope<AnyBackend, JsonCodec> outbox;
             };
             return [lender = std::make_shared<Lender>(on)] {
                 lender->outbox.append("s", 1);
                 lender->outbox.create("note", "d", 1);
                 lender->outbox.commit(lender->transaction);
             };
         }},
    };
}

inline std::vector<WriteCase> document_writes() {
    static constexpr std::chrono::hours term{1};
    return {
        {"create", [](const Stage& on) { return [on] { on.scope.create("note", "d", 1); }; }},
        {"update",
         [](const Stage& on) {
             on.scope.create("note", "d", 1);
             return [on] { on.scope.update("note", "d", 2, 1); };
         }},
        {"remove",
         [](const Stage& on) {
             on.scope.create("note", "d", 1);
             return [on] { on.scope.remove("note", "d"); };
         }},
        {"fenced batch",
         [](const Stage& on) {
             on.scope.create("note", "d", 1);
             return [on, lease = on.scope.acquire("l", "me", term)] {
                 auto batch = on.scope.batch();
                 batch.under(lease).fence({.kind = "head", .key = "none", .version = absent}).idempotency_key("k");
                 batch.append("a", 1).append("b", 2).update("note", "d", 2, 1).create("note", "e", 1).commit();
             };
         }},
        {"acquire", [](const Stage& on) { return [on] { static_cast<void>(on.scope.acquire("l", "me", term)); }; }},
        {"renew",
         [](const Stage& on) {
             return [on, lease = on.scope.acquire("l", "me", term)] { on.scope.renew(lease, 2 * term); };
         }},
        {"release",
         [](const Stage& on) { return [on, lease = on.scope.acquire("l", "me", term)] { on.scope.release(lease); }; }},
    };
}

inline std::vector<WriteCase> table_writes() {
    static const TableOptions streamed{.stream = StreamOptions{.shards = 1}};
    static const Json item = Json::parse(R"({"id": "a"})");
    return {
        {"create a table", [](const Stage& on) { return [on] { Tables{on.scope}.create("orders", streamed); }; }},
        {"put an item",
         [](const Stage& on) { return [table = Tables{on.scope}.create("orders", streamed)] { table.put(item); }; }},
        {"disable a stream",
         [](const Stage& on) {
             return [table = Tables{on.scope}.create("orders", streamed)] { table.disable_stream(); };
         }},
    };
}

inline std::vector<WriteCase> site_writes() {
    return {
        {"truncate",
         [](const Stage& on) {
             on.scope.append_many("s", std::vector<Json>(3));
             return [on] { Retention{on.scope}.truncate("s", 3); };
         }},
        {"apply a chunk",
         [](const Stage& on) {
             const TestScope source = Engine{{.location = ":memory:"}}.scope();
             source.batch().append("s", 1).create("note", "d", 1).commit();
             return [replica = Replica{on.scope, Site{source}.id()}, chunk = Exporter{source}.first()] {
                 replica.apply(chunk.bytes);
             };
         }},
        {"hand over",
         [](const Stage& on) {
             on.scope.append("s", 1);
             return [on] { Site{on.scope}.hand_over("s", detail::new_uuid()); };
         }},
    };
}

inline std::vector<WriteCase> asynchronous_writes() {
    using Writer = AsyncWriter<AnyBackend>;
    return {
        {"submit an append", [](const Stage& on) { return [on] { Writer{on.scope}.append("s", 1).get(); }; }},
        {"submit a batch",
         [](const Stage& on) {
             return
                 [on] { Writer{on.scope}.commit(on.scope.batch().append("a", 1).append("b", 1).append("c", 1)).get(); };
         }},
        {"submit a put",
         [](const Stage& on) {
             return [on, table = Tables{on.scope}.create("orders", {.stream = StreamOptions{.shards = 1}})] {
                 Writer{on.scope}.put(table, {{"id", "a"}}).get();
             };
         }},
    };
}

inline std::vector<WriteCase> every_write() {
    std::vector<WriteCase> all;
    for (const auto& some : {stream_writes(), document_writes(), table_writes(), site_writes(), asynchronous_writes()})
        all.insert(all.end(), some.begin(), some.end());
    return all;
}

}  // namespace weir::test
