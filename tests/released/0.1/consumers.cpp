// Consumer groups, with each form of handler.

#include <chrono>
#include <span>
#include <stop_token>

#include <weir/changes.hpp>
#include <weir/consumers.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

void drain(weir::Consumer& member) {
    for (int round = 0; round < 5; ++round) member.step();
}

template <class Backend>
void handlers(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::ConsumerGroups groups{shop};
    const weir::ConsumerGroup group =
        groups.create("sums", {.filter = {.prefix = "in"}, .partitions = 2, .start = weir::From::beginning});
    const auto reader = db.session();
    *reader << "create table " + db.own_table + " (n integer)";
    const auto insert = [&](const weir::Delivery& entry, soci::session& sql) {
        const int n = entry.record();
        sql << "insert into " + db.own_table + " values (:n)", soci::use(n);
    };
    shop.append("in", 1);
    CHECK(group.status().lag == 1 && !group.wait_for("in", 1, {.timeout = 0s}));
    weir::Consumer first{
        shop, "sums", insert, {.name = "first", .batch_size = 10, .lease = 1min, .poll_interval = 10ms}};
    drain(first);
    const weir::GroupStatus status = group.status();
    CHECK(group.wait_for("in", 1, {.timeout = 0s}) && status.lag == 0 && status.name == group.name());
    CHECK(status.members.at(0) == "first" && status.partitions.at(weir::partition_of("in", 2)).member == "first");
    first.leave();

    shop.append("in", 2);
    std::stop_source stop;
    weir::Consumer second{
        shop, "sums", [&](std::span<const weir::Delivery> batch, soci::session& sql, const weir::Scope<Backend>& lent) {
            for (const weir::Delivery& entry : batch) insert(entry, sql);
            lent.append("out", batch.size());
        }};
    drain(second);
    second.leave();
    int sum = 0;
    *reader << "select sum(n) from " + db.own_table, soci::into(sum);
    CHECK(sum == 3 && shop.stat("out").count == 1);

    group.rewind(weir::GroupStart{weir::Feed{shop}.after(1)});
    weir::Consumer third{shop, "sums", [&](const weir::Delivery& entry) {
                             const weir::Change& change = entry;
                             CHECK(change.seq == 2 && entry.attempt == 1 && !entry.replayed && !entry.captured);
                             CHECK(entry.partition == weir::partition_of("in", 2));
                             stop.request_stop();
                         }};
    third.run(stop.get_token());
    group.rewind();
    CHECK(groups.open("sums").status().lag == 2 && groups.names() == std::vector<std::string>{"sums"});
    CHECK(groups.remove("sums") && !groups.remove("sums"));
    REFUSED(not_found, group.status());
}

template <class Backend>
void failing_handlers(const Database<Backend>& db) {
    const weir::ManualClock clock;
    const weir::Scope<Backend> shop = db.open(clock);
    const weir::Table orders = weir::Tables{shop}.create("orders", {.stream = weir::StreamOptions{.shards = 1}});
    const weir::ConsumerGroup group =
        weir::ConsumerGroups{shop}.create("mail", {.change_stream = orders.describe().latest_stream, .partitions = 1});
    for (const char* id : {"a", "b", "c"}) orders.put({{"id", id}});
    bool is_down = true;
    int errors = 0;
    int replays = 0;
    const auto send = [&](std::span<const weir::Delivery> batch) {
        if (is_down) throw std::runtime_error{"down"};
        for (const weir::Delivery& entry : batch) replays += entry.replayed && entry.captured ? 1 : 0;
    };
    weir::Consumer member{shop,
                          "mail",
                          send,
                          {.retry = {1, 1ms, 1ms, weir::OnFailure::dead_letter},
                           .accept_loss = true,
                           .on_loss = [](const weir::Loss&) { CHECK(false); },
                           .on_error = [&](const weir::Error&) { ++errors; },
                           .store_error_text = true}};
    const auto work = [&] {
        for (int round = 0; round < 10; ++round) {
            const weir::StepResult step = member.step(std::stop_token{});
            CHECK(step.handled <= 3);
            clock.advance(2s);
        }
    };
    work();
    std::vector<weir::Failure> failed;
    for (const weir::Failure& failure : group.failures()) failed.push_back(failure);
    CHECK(errors >= 3 && group.status().dead_letters == 3 && failed.at(0).outcome == weir::OnFailure::dead_letter);
    CHECK(failed.at(0).error.code == weir::Errc::callback_failed && contains(failed.at(0).error.message, "down"));
    is_down = false;
    CHECK(group.discard(failed.at(0).id) && group.retry(failed.at(1).id) && group.retry_all() >= 1);
    work();
    CHECK(replays == 2 && group.status().dead_letters == 0);
}

void check_consumers() {
    EVERYWHERE(handlers);
    EVERYWHERE(failing_handlers);
}

}  // namespace released
