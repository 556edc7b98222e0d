#pragma once

#include <soci/soci.h>

#include <array>
#include <chrono>
#include <future>
#include <set>
#include <vector>

#include "faults/model_calls.hpp"
#include "faults/model_dice.hpp"
#include "support/commit_gate.hpp"

namespace weir::test::model {

/// One random history of two namespaces, played on a database and on the model.
class Run {
public:
    Run(const Database& db, std::uint32_t seed, bool manual_clock, std::map<std::string, int>& outcomes)
        : db_{db}, dice_{seed}, manual_clock_{manual_clock}, outcomes_{outcomes} {
        reopen();
        for (const Side& side : sides_) {
            Tables{*side.scope}.create("orders", {.stream = StreamOptions{.shards = 2}});
            ConsumerGroups{*side.scope}.create("readers", {.partitions = 3});
        }
    }

    void step() {
        Side& side = sides_[dice_.one_in(4) ? 1 : 0];
        const std::int64_t choice = dice_.below(100);
        if (choice < 3) return submit_burst(side);
        if (choice < 8 && dbms() != Dbms::mongodb) return insert_by_sql(*db_.session(), side.ns, side.state);
        if (choice < 74) return operate(*side.scope, side.state);
        if (choice < 75) return consume(side);
        if (choice < 78) return remove_data(side);
        if (choice < 80) return dice_.one_in(2) ? replicate(side) : read_shards(side);
        if (choice < 83) return commit_each(side);
        if (choice < 87) return lend(side);
        if (choice < 95) return follow(side, 1 + dice_.below(30));
        if (choice < 99) return clock_.advance(std::chrono::minutes{manual_clock_ ? 10 * dice_.below(4) : 0});
        reopen();
    }

    void finish() {
        for (Side& side : sides_) {
            follow(side, 10'000);
            replicate(side);
            read_shards(side);
            consume(side);
            REQUIRE(damage_in(replica_.scope(side.ns)) == "");
            REQUIRE(damage_in(*side.scope) == "");
        }
    }

private:
    struct Side {
        std::string ns;
        std::optional<TestScope> scope{};
        Namespace state{};
        std::string cursor = FeedCursor{}.to_string();
        std::size_t followed = 0;
        std::map<std::string, std::int64_t> consumed{};
        std::pair<std::int64_t, std::int64_t> last_commit{};  // in the model, and in the feed
    };

    void reopen() {
        const EngineOptions options{.receipt_lifetime = receipt_lifetime};
        for (Side& side : sides_) {
            side.scope = manual_clock_ ? db_.open(clock_, options).scope(side.ns) : db_.open(options).scope(side.ns);
        }
    }

    void agree(const std::string& expected, const std::function<std::string()>& call) {
        std::string actual;
        const std::optional<Error> error = failure_of([&] { actual = call(); });
        if (error) actual = to_string(error->code());
        ++outcomes_[error ? actual : "success"];
        INFO(describe(error));
        REQUIRE(actual == expected);
        if (error) REQUIRE(error->disposition() == Disposition::not_committed);
    }

    /// Anything that can also be done in a lent transaction.
    void operate(const TestScope& scope, Namespace& state) {
        const std::int64_t choice = dice_.below(22);
        if (choice >= 20) return set_item(scope, state);
        if (choice < 2) return use_lease(scope, state);
        if (choice < 4) return annotate(scope, state);
        if (choice < 7) return read_stream(scope, state);
        if (choice < 9) return read_names(scope, state);
        const Request request = dice_.request(state);
        INFO(request.text());
        agree(state.commit(request, clock_.now()), [&] { return commit(scope, request); });
    }

    /// An append through the view. On SQLite it is a version by itself, even in a transaction.
    void insert_by_sql(soci::session& session, const std::string& ns, Namespace& state) {
        Write write{.name = dice_.name(), .values = {dice_.value()}};
        if (dice_.one_in(2)) write.expected = dice_.near(state.stream(write.name).head() + 1, 1);
        const bool parts_versions = dbms() == Dbms::sqlite && state.in_transaction;
        Namespace after = state;
        after.commits += parts_versions ? 1 : 0;
        const std::string expected = after.commit({{write}}, clock_.now());
        after.commits += parts_versions ? 1 : 0;
        const std::string seq = write.expected ? std::to_string(*write.expected) : "NULL";
        const std::string record = std::to_string(write.values[0]);
        if (state.in_transaction) session << "SAVEPOINT by_sql";
        try {
            session << db_.sql("INSERT INTO @records (namespace, stream, seq, record) VALUES (:n, :s, " + seq +
                               ", :r)"),
                soci::use(ns), soci::use(write.name), soci::use(record);
            REQUIRE(expected.starts_with(' '));
            state = std::move(after);
        } catch (const soci::soci_error& error) {
            REQUIRE_THAT(error.what(), Catch::Matchers::ContainsSubstring(expected + ": "));
            if (state.in_transaction) session << "ROLLBACK TO by_sql";
        }
    }

    void use_lease(const TestScope& scope, Namespace& state) {
        const Duration term = std::chrono::minutes{10 * (1 + dice_.below(6))};
        const std::optional<Lease> held = dice_.lease();
        if (!held || dice_.one_in(2)) {
            const std::string name = dice_.one_in(2) ? "x" : "y";
            const std::string expected = state.acquire(name, term, clock_.now());
            agree(expected, [&] {
                const std::int64_t token = dice_.leases.emplace_back(scope.acquire(name, "holder", term)).token;
                return expected != "lease_held" && state.jump(name, token) ? expected : std::to_string(token);
            });
        } else if (dice_.one_in(2)) {
            agree(state.renew(*held, term, clock_.now()),
                  [&] { return std::to_string(scope.renew(*held, term).token); });
        } else {
            REQUIRE(scope.release(*held) == state.release(*held));
        }
    }

    void annotate(const TestScope& scope, Namespace& state) {
        const std::string name = dice_.name();
        const std::int64_t seq = std::max<std::int64_t>(1, state.stream(name).head() + 1 - dice_.below(4));
        const std::int64_t expected = dice_.near(state.annotations[{name, seq}].version, 0);
        const int value = dice_.value();
        const std::string outcome = state.annotate(name, seq, value, expected);
        agree(outcome, [&] { return std::to_string(scope.annotate(name, seq, value, expected)); });
        const Versioned note = state.annotations[{name, seq}];
        if (outcome != "not_found" && note.version > 0)
            REQUIRE(scope.annotation(name, seq).value.get<int>() == note.value);
    }

    void read_stream(const TestScope& scope, const Namespace& state) {
        const std::string name = dice_.name();
        const Stream stream = state.stream(name);
        const std::int64_t at = dice_.one_in(3) ? dice_.near(stream.floor - 1, 0) : dice_.below(stream.head() + 3);
        const ReadOptions options{
            dice_.one_in(5) ? std::nullopt : std::optional{at}, 1 + dice_.below(5), {}, dice_.one_in(3)};
        agree(state.read(name, options.after, options.limit, options.accept_loss),
              [&] { return told(scope.read(name, options)); });
        agree(state.read_backwards(name, at + 1, options.limit),
              [&] { return told(scope.read_backwards(name, {at + 1, options.limit})); });
        const StreamStat stat = scope.stat(name, {.recount = dice_.one_in(2)});
        REQUIRE(stat == StreamStat{stream.head(), stream.head() + 1 - stream.floor, stream.floor, stat.bytes});
    }

    void read_names(const TestScope& scope, const Namespace& state) {
        const ListOptions options{.prefix = dice_.one_in(2) ? "" : dice_.name(), .limit = 1 + dice_.below(3)};
        std::string expected;
        for (const auto& [name, stream] : state.streams) {
            if (name.starts_with(options.prefix)) expected += fmt::format("{} {}, ", name, stream.head());
        }
        for (const auto& [key, document] : state.documents) {
            if (key.starts_with(options.prefix))
                expected += fmt::format("{} v{}={}, ", key, document.version, document.value);
        }
        agree(expected, [&] {
            std::string text;
            for (const StreamInfo& info : scope.streams(options))
                text += fmt::format("{} {}, ", info.stream, info.head_seq);
            for (const Document& found : scope.documents("note", options)) {
                text += fmt::format("{} v{}={}, ", found.key, found.version, found.doc.dump());
            }
            return text;
        });
        const std::string key = dice_.name();
        REQUIRE(scope.get("note", key).has_value() == state.documents.contains(key));
    }

    void set_item(const TestScope& scope, Namespace& state) {
        const std::string key = dice_.name();
        const int value = static_cast<int>(dice_.below(4));
        ItemOptions options;
        if (dice_.one_in(4)) options.condition.absent = {"id"};
        agree(state.set_item(key, value, !options.condition.absent.empty()), [&] {
            const Table table = Tables{scope}.open("orders");
            Json item;
            item["id"] = key;
            if (value != 0) item["value"] = value;
            return (value == 0 ? table.remove(item, options) : table.put(item, options)).changed ? "changed"
                                                                                                 : "unchanged";
        });
    }

    /// Compares the table's whole change stream, and then splits one of its shards.
    void read_shards(const Side& side) {
        const Table table = Tables{*side.scope}.open("orders");
        const StreamId stream = *table.describe().latest_stream;
        const auto value = [](const Json& image) { return image.is_null() ? 0 : image.at("value").get<int>(); };
        std::map<std::string, std::string> changes;
        for (const ChangeRecord& record : ChangeStreams{*side.scope}.records(stream, {.limit = 20})) {
            changes[record.keys.at("id")] += fmt::format("{}>{} ", value(record.old_image), value(record.new_image));
        }
        REQUIRE(changes == side.state.item_changes);
        const ShardInfo shard = dice_.pick(ChangeStreams{*side.scope}.describe(stream).shards);
        if (!shard.last_seq) table.split_shard(shard.id, dice_.one_in(2) ? 1 : 2);
    }

    /// A new member of the group gets, in each stream's order, exactly the kept entries that no earlier one got.
    void consume(Side& side) {
        std::map<std::string, std::string> expected;
        for (const auto& [name, stream] : side.state.streams) {
            const std::int64_t first = std::max(std::exchange(side.consumed[name], stream.head()) + 1, stream.floor);
            for (std::int64_t seq = first; seq <= stream.head(); ++seq)
                expected[name] += told(side.state, {0, name, seq});
        }
        std::map<std::string, std::string> got;
        Consumer member{*side.scope,
                        "readers",
                        [&](const Delivery& entry) { got[entry.stream] += told(entry); },
                        {.batch_size = 1 + dice_.below(30), .accept_loss = true}};
        while (member.step().more) continue;
        member.leave();
        REQUIRE(got == expected);
    }

    void remove_data(Side& side) {
        const Retention retention{*side.scope};
        const std::string name = dice_.name();
        const Stream stream = side.state.stream(name);
        const std::int64_t seq = stream.floor + dice_.below(stream.head() + 2 - stream.floor);
        if (dice_.one_in(2)) {
            retention.truncate(name, seq);
            side.state.truncate(name, seq);
        } else if (stream.head() > 0) {
            agree(side.state.erase(name, seq),
                  [&] { return retention.erase_entry(name, seq).found ? "erased" : "missed"; });
        }
        // Its defaults keep all that a run of this length writes, but for the change records and released leases.
        if (manual_clock_ || !dice_.one_in(2)) return;
        retention.maintain({.rows = 1 + dice_.below(300)});
        side.state.maintain();
    }

    /// A replica has all that the source still keeps.
    void replicate(const Side& side) {
        const TestScope copy = replica_.scope(side.ns);
        sync(*side.scope, copy, {.accept_loss = true, .chunk_bytes = chunk_bytes_min});
        for (const auto& [name, stream] : side.state.streams) {
            REQUIRE(told(copy.read(name, {.after = stream.floor - 1})) == side.state.read(name, {}, 1'000, false));
        }
        for (const auto& [key, document] : side.state.documents) {
            REQUIRE(copy.get("note", key).value().doc.get<int>() == document.value);
        }
    }

    void commit_each(Side& side) {
        const Request request{{dice_.write(side.state, false), dice_.write(side.state, false)}};
        if (request.writes[0].name == request.writes[1].name) return;
        const auto outcomes = batch_of(*side.scope, request).commit_each();
        for (std::size_t i = 0; i < request.writes.size(); ++i) {
            agree(side.state.commit({{request.writes[i]}}, clock_.now()), [&] { return told(outcomes.at(i).value()); });
        }
    }

    /// Requests through an asynchronous writer, all queued before the first commits. A failure cancels each later one
    /// that writes any of its streams or documents.
    void submit_burst(Side& side) {
        CommitGate gate;
        const EngineOptions options{.receipt_lifetime = receipt_lifetime};
        const AnyBackend::Options route = gate.around(db_.options());
        const TestScope scope =
            manual_clock_ ? ManualEngine{route, options, clock_}.scope(side.ns) : Engine{route, options}.scope(side.ns);
        const AsyncWriter writer{scope};
        std::vector<std::pair<std::string, std::future<BatchReceipt>>> calls;
        std::set<std::pair<bool, std::string>> broken;
        const auto target = [](const Write& write) { return std::pair{write.type == Write::Type::append, write.name}; };
        const bool only_appends = dice_.one_in(3);
        for (auto left = 3 + dice_.below(12); left > 0; --left) {
            Request request =
                only_appends ? Request{{{.name = dice_.name(), .values = {dice_.value()}}}} : dice_.request(side.state);
            // A key keeps the group off the shorter path, which may put a stream that expects numbers later in the
            // feed.
            if (!only_appends && left == 1)
                request = {{dice_.write(side.state, false)}, {}, fmt::format("b{}", dice_.value())};
            if (request.key && request.writes.size() == 1 && request.writes[0].values.size() > 1) continue;
            for (Write& write : request.writes) write.values.resize(1);
            if (Namespace{side.state}.commit(request, clock_.now()) == "invalid_argument") continue;
            const bool is_behind = std::any_of(request.writes.begin(), request.writes.end(),
                                               [&](const Write& write) { return broken.contains(target(write)); });
            const std::string expected = is_behind ? "cancelled" : side.state.commit(request, clock_.now());
            for (const Write& write : request.writes) {
                if (!expected.starts_with(' ')) broken.insert(target(write));
            }
            const auto submit = [&] { return writer.commit(batch_of(scope, request)); };
            calls.emplace_back(expected, calls.empty() ? gate.hold(submit) : submit());
        }
        gate.open();
        for (auto& call : calls) {
            agree(call.first, [&] {
                std::string outcome;
                for (const MemberReceipt& receipt : call.second.get().members) outcome += told(receipt);
                return outcome;
            });
        }
    }

    /// A few operations in the application's transaction, some of them behind a savepoint.
    void lend(Side& side) {
        const auto session = db_.session();
        soci::transaction transaction{*session};
        const auto lent = side.scope->in(*session);
        Namespace inside = side.state;
        inside.in_transaction = true;
        ++inside.commits;
        for (auto count = 1 + dice_.below(5); count > 0; --count) {
            if (dbms() != Dbms::mongodb && dice_.one_in(4)) insert_by_sql(*session, side.ns, inside);
            if (!dice_.one_in(4) || !has_savepoints()) {
                operate(lent, inside);
                continue;
            }
            Namespace undone = inside;
            *session << "SAVEPOINT trial";
            operate(lent, undone);
            *session << "ROLLBACK TO trial";
        }
        if (dice_.one_in(3)) return transaction.rollback();
        dice_.one_in(2) ? lent.commit(transaction) : transaction.commit();
        side.state = std::move(inside);
        side.state.in_transaction = false;
    }

    /// Reads on in the feed. Changes share a version exactly when one commit made them.
    void follow(Side& side, std::int64_t limit) {
        const FeedOptions options{
            .limit = limit, .filter = {.types = {ChangeType::entry, ChangeType::document}}, .accept_loss = true};
        const FeedPage page = Feed{*side.scope}.read(FeedCursor::parse(side.cursor), options);
        side.cursor = page.cursor.to_string();
        const auto pass_removed = [&] {
            while (side.followed < side.state.feed.size() && side.state.was_removed(side.state.feed[side.followed])) {
                ++side.followed;
            }
        };
        for (const Change& change : page.changes) {
            pass_removed();
            REQUIRE(side.followed < side.state.feed.size());
            const FeedItem& item = side.state.feed[side.followed++];
            REQUIRE(told(change) == told(side.state, item));
            const auto [commit, version] = std::exchange(side.last_commit, {item.commit, change.version});
            REQUIRE((item.commit == commit ? change.version == version : change.version > version));
        }
        pass_removed();
        if (page.caught_up || limit == 10'000) REQUIRE(side.followed == side.state.feed.size());
    }

    const Database& db_;
    Dice dice_;
    bool manual_clock_;
    std::map<std::string, int>& outcomes_;
    ManualClock clock_;
    Engine replica_{{.location = ":memory:"}};
    std::array<Side, 2> sides_{Side{"shop"}, Side{"shop:2"}};
};

}  // namespace weir::test::model
