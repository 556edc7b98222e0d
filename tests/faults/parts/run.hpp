#pragma once

#include <future>

#include "faults/model_dice.hpp"
#include "faults/parts/sites.hpp"

namespace weir::test::parts {

/// One random history, played on the sites and on the model. `seen` counts what it came across.
class Run {
public:
    Run(std::uint32_t seed, std::map<std::string, int>& seen) : dice_{seed}, seen_{seen} {}

    void step() {
        ++model_.step;
        const std::int64_t choice = dice_.below(100);
        if (choice < 14) return submit();
        if (choice < 22) return append_if_first();
        if (choice < 32) return schedule();
        if (choice < 44) return write_item();
        if (choice < 60) return has_sql() ? transact() : submit();
        if (choice < 65) return drain();
        if (choice < 72) return land();
        if (choice < 76) return maintain();
        if (choice < 80) return truncate();
        if (choice < 85) return set_cap();
        if (choice < 87) return drop_oldest();
        if (choice < 89) return toggle_index();
        if (choice < 95) return erase();
        replicate();
    }

    void finish() {
        const std::string kept = model_.word("log/a");
        lift_cap();
        shop_.append("log/a", kept);
        model_.append("log/a", {kept});
        maintain();
        replicate();
        for (const std::string& marker : erased_) REQUIRE(sites_.copies_of(marker) == 0);
        if (dbms() != Dbms::sqlite) return;
        const std::string files = sites_.cleared_files();
        REQUIRE(files.find(kept) != std::string::npos);
        for (const std::string& marker : erased_) REQUIRE(files.find(marker) == std::string::npos);
    }

private:
    std::string stream() { return dice_.pick<std::string>({"log/a", "log/b", "user/1", "user/2"}); }
    std::string item_owner() { return fmt::format("item{}", dice_.below(4)); }
    [[nodiscard]] Timestamp now() const { return sites_.source.clock.now(); }
    [[nodiscard]] std::string if_room() const { return model_.is_full ? "quota_exceeded" : "success"; }

    Record record(const std::string& stream) {
        return {model_.word(stream), colours.at(static_cast<std::size_t>(dice_.below(3)))};
    }
    static Tags tags_of(const Record& record) { return {record.tag, "who:" + record.word}; }

    /// True for a success.
    bool agree(const std::string& what, const std::string& expected, const std::function<void()>& call) {
        const std::optional<Error> error = failure_of(call);
        INFO(what << ": " << describe(error));
        REQUIRE((error ? std::string{to_string(error->code())} : "success") == expected);
        ++seen_[what + ' ' + expected];
        return !error;
    }

    /// Each stream gets at most one, since what waits behind a refusal is cancelled.
    void submit() {
        std::map<std::string, std::pair<Record, std::future<Receipt>>> calls;
        for (auto left = 1 + dice_.below(4); left > 0; --left) {
            const std::string name = stream();
            if (calls.contains(name)) continue;
            const Record made = record(name);
            calls[name] = {made,
                           writer_.append(name, made.word, {.tags = tags_of(made), .headers = {{"h", made.word}}})};
        }
        for (auto& call : calls) {
            if (agree("submit", if_room(), [&] { call.second.second.get(); }))
                model_.append(call.first, call.second.first);
        }
    }

    /// A trimmed or erased match no longer counts.
    void append_if_first() {
        const std::string name = stream();
        const Record made{model_.word(name), "c:rare"};
        const bool has_match = !model_.entries(Place::source, made.tag).empty();
        const std::string expected = !model_.is_indexed ? "not_found" : has_match ? "condition_failed" : if_room();
        const AppendCondition first{.patterns = {{.tags = {made.tag}}}, .accept_loss = true};
        if (agree("condition", expected,
                  [&] { TagIndex{shop_}.append(name, made.word, first, {.tags = tags_of(made)}); }))
            model_.append(name, made);
    }

    void schedule() {
        const std::string name = stream();
        if (dice_.one_in(5)) {
            REQUIRE(Schedule{shop_}.cancel(name) == (model_.schedule.erase(name) == 1));
            return;
        }
        const Waiting made{record(name), now() + std::chrono::minutes{5 * dice_.below(4)}};
        const ScheduleOptions options{.tags = tags_of(made.record), .replace = dice_.one_in(2)};
        if (agree("schedule", model_.schedule.contains(name) && !options.replace ? "key_conflict" : "success",
                  [&] { Schedule{shop_}.append(name, made.due_at, name, made.record.word, options); }))
            model_.schedule[name] = made;
    }

    void land() {
        sites_.source.clock.advance(std::chrono::minutes{5});
        const std::int64_t landed = Schedule{shop_}.land_due();
        REQUIRE(landed == model_.land(now()));
        seen_["landed"] += static_cast<int>(landed);
        sites_.compare_schedule(model_);
    }

    void write_item() {
        const std::string owner = item_owner();
        const std::string key = model_.marker(owner);
        Json item = retention::object("id", key);
        if (model_.items.contains(key) && dice_.one_in(4)) {
            if (agree("remove", if_room(), [&] { table_.remove(item); })) model_.items.erase(key);
            return;
        }
        const Item made{model_.word(owner), dice_.pick(colours), now() + std::chrono::minutes{1 + dice_.below(30)}};
        item["word"] = made.word;
        item["colour"] = made.colour;
        item["until"] = std::chrono::floor<std::chrono::seconds>(made.expires_at).time_since_epoch().count();
        if (agree("put", if_room(), [&] { writer_.put(table_, item).get(); })) model_.items[key] = made;
    }

    /// The application's own transaction: a captured row, an append in SQL, and one through a lent scope.
    void transact() {
        const Database& db = sites_.source.db;
        const auto session = db.session();
        soci::transaction transaction{*session};
        auto rows = model_.rows;
        const int id = static_cast<int>(dice_.below(6));
        rows.erase(id);
        *session << db.sql(fmt::format("DELETE FROM @people WHERE id = {}", id));
        if (!dice_.one_in(4)) {
            rows[id] = model_.word("people");
            *session << db.sql(fmt::format("INSERT INTO @people VALUES ({}, '{}')", id, rows[id]));
        }
        std::vector<std::pair<std::string, Record>> appended;
        const std::string name = stream();
        if (Record made = record(name); insert_by_sql(*session, name, made)) appended.emplace_back(name, made);
        const Record made = record(name);
        if (agree("lent", if_room(), [&] { shop_.in(*session).append(name, made.word, {.tags = tags_of(made)}); }))
            appended.emplace_back(name, made);
        if (dice_.one_in(5)) return transaction.rollback();
        transaction.commit();
        model_.has_staged |= std::exchange(model_.rows, rows) != rows;
        for (const auto& [to, entry] : appended) model_.append(to, entry);
    }

    bool insert_by_sql(soci::session& session, const std::string& name, Record& made) {
        if (model_.is_full || dice_.one_in(2)) made.tag = "plain";
        const std::string expected = model_.is_indexed && made.tag != "plain" ? "invalid_argument" : if_room();
        ++seen_["sql " + expected];
        session << "SAVEPOINT by_sql";
        try {
            session << sites_.source.db.sql(fmt::format(
                R"(INSERT INTO @records (namespace, stream, tags, record) VALUES ('shop', '{}', '["{}"]', '"{}"'))",
                name, made.tag, made.word));
        } catch (const soci::soci_error& error) {
            REQUIRE_THAT(error.what(), Catch::Matchers::ContainsSubstring(expected + ": "));
            session << "ROLLBACK TO by_sql";
            return false;
        }
        REQUIRE(expected == "success");
        return true;
    }

    void drain() {
        if (!has_sql()) return;
        if (!agree("drain", model_.has_staged ? if_room() : "success", [&] { Capture{shop_}.drain(); })) return;
        model_.drained_rows = model_.rows;
        model_.has_staged = false;
    }

    /// Twice, since a policy may have had its turn before an entry landed.
    void maintain() {
        for (int cycle = 0; cycle < 2; ++cycle) sites_.source.tidy({.rows = 20 + dice_.below(500)});
        const std::size_t items = model_.items.size();
        model_.maintain(now());
        seen_["expired"] += static_cast<int>(items - model_.items.size());
        sites_.compare(model_, Place::source);
        sites_.compare_schedule(model_);
    }

    void truncate() {
        const std::string name = stream();
        Stream& kept = model_.streams[name];
        kept.floor += dice_.below(kept.head() + 2 - kept.floor);
        REQUIRE(keep_.truncate(name, kept.floor).floor_seq == kept.floor);
    }

    void set_cap() {
        model_.is_full = !model_.is_full && dice_.one_in(2);
        keep_.set_cap({.refuse_above = model_.is_full ? 1 : 1 << 30});
    }

    void lift_cap() {
        model_.is_full = false;
        keep_.set_cap({});
    }

    /// The model counts no bytes, so it takes the new floors, once it has seen that the oldest went and enough of them.
    void drop_oldest() {
        lift_cap();
        maintain();
        const std::int64_t limit = 1 + (keep_.size() * 3 / 4);
        keep_.set_cap({.drop_oldest_above = limit});
        sites_.source.tidy();
        int newest_dropped = 0;
        int oldest_kept = model_.step + 1;
        for (auto& [name, kept] : model_.streams) {
            const std::int64_t floor = sites_.source.floor(name);
            REQUIRE(floor >= kept.floor);
            if (floor > kept.floor) newest_dropped = std::max(newest_dropped, kept.at(floor - 1).step);
            if (floor <= kept.head()) oldest_kept = std::min(oldest_kept, kept.at(floor).step);
            seen_["dropped"] += static_cast<int>(floor - std::exchange(kept.floor, floor));
        }
        REQUIRE(newest_dropped <= oldest_kept);
        REQUIRE((keep_.bytes_used() <= limit || oldest_kept > model_.step));
        model_.mirror_may_lack = true;
        lift_cap();
    }

    void toggle_index() {
        model_.is_indexed = !model_.is_indexed;
        model_.is_indexed ? TagIndex{shop_}.add("c:") : static_cast<void>(TagIndex{shop_}.remove("c:"));
    }

    /// The kinds take turns, so that a short run has them all.
    void erase() {
        const std::size_t choice = erased_.size() % (has_sql() ? 9 : 7);
        const std::string name = stream();
        Stream& kept = model_.streams[name];
        if (choice < 2 && kept.head() > 0) {
            const std::int64_t seq = 1 + dice_.below(kept.head());
            kept.at(seq).erased = true;
            erase("entry", kept.at(seq).word, [&] { keep_.erase_entry(name, seq); });
        } else if (choice < 4) {
            erase("stream", model_.erase(name), [&] { keep_.erase_stream(name); });
        } else if (choice < 6) {
            const std::string key = model_.erase(item_owner());
            erase("item", key, [&] { keep_.erase_item("items", retention::object("id", key)); });
        } else if (choice < 7) {
            erase("namespace", model_.erase(""), [&] { erase_with_rows([&] { keep_.erase_namespace(); }); });
        } else {
            erase("rows", model_.erase("people"), [&] { erase_with_rows([&] { keep_.erase_stream("people"); }); });
        }
    }

    void erase(const std::string& what, const std::string& marker, const std::function<void()>& call) {
        CAPTURE(what, marker);
        if (sites_.copies_of(marker) > 0) ++seen_["erased " + what];
        call();
        REQUIRE(sites_.source.copies_of(marker) == 0);
        sites_.compare(model_, Place::source);
        replicate();
        REQUIRE(sites_.replica.copies_of(marker) == 0);
        erased_.push_back(marker);
    }

    /// The deletions are still staged, with their old images. A new copy then takes the rows from the mirror.
    void erase_with_rows(const std::function<void()>& call) {
        if (!has_sql()) return call();
        sites_.source.db.execute("DELETE FROM @people");
        call();
        model_.rows.clear();
        model_.mirror_may_lack = true;
        lift_cap();
        copy_again();
        drain();
    }

    void copy_again() {
        Capture{shop_}.copy_again(Sites::name_in(sites_.source, "people"));
        model_.has_staged = true;
    }

    void replicate() {
        sync(shop_, sites_.replica.shop, {.accept_loss = true, .chunk_bytes = chunk_bytes_min});
        model_.replicate();
        if (dice_.one_in(3)) sites_.replica.tidy();
        sites_.compare(model_, Place::replica);
        if (!has_sql()) return;
        if (!sites_.mirror().catch_up().incomplete.empty()) {
            REQUIRE(model_.mirror_may_lack);
            return copy_again();
        }
        sites_.compare_mirror(model_);
        model_.mirror_may_lack = false;
        ++seen_["mirrored"];
    }

    model::Dice dice_;
    std::map<std::string, int>& seen_;
    Model model_;
    std::vector<std::string> erased_;
    Sites sites_;
    const TestScope& shop_ = sites_.source.shop;
    const Retention<AnyBackend>& keep_ = sites_.source.keep;
    Table table_ = Tables{shop_}.open("items");
    AsyncWriter<AnyBackend> writer_{shop_};
};

}  // namespace weir::test::parts
