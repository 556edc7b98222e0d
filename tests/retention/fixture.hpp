#pragma once

#include <soci/soci.h>

#include <chrono>
#include <string>
#include <vector>

#include <weir/changes.hpp>
#include <weir/consumers.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "support/database.hpp"
#include "support/fixtures/mongodb.hpp"

namespace weir::test::retention {

using namespace std::chrono_literals;
using Numbers = std::vector<std::int64_t>;
using Names = std::set<std::string>;

inline constexpr std::chrono::days day{1};

/// A JSON string that is stored in exactly so many bytes.
inline Json record_of(std::size_t bytes) { return std::string(bytes - 2, 'x'); }

inline Json object(const char* name, Json value) {
    Json made;
    made[name] = std::move(value);
    return made;
}

/// One database with one namespace, on a clock of its own.
struct Node {
    explicit Node(Dbms which = dbms(), EngineOptions options = {})
        : db{which}, engine{intercepted(), std::move(options), clock} {}

    Database db;
    ManualClock clock;
    AnyBackend::Intercept intercept;
    ManualEngine engine;
    TestScope shop = engine.scope("shop");
    Retention<AnyBackend> keep{shop};
    Feed<AnyBackend> feed{shop};

    /// One version of `count` entries.
    void fill(std::string_view stream, std::size_t count, std::size_t bytes = 10) const {
        shop.append_many(stream, std::vector<Json>(count, record_of(bytes)));
    }

    /// `count` versions of one entry.
    void drip(std::string_view stream, int count, std::size_t bytes = 10) const {
        for (int i = 0; i < count; ++i) fill(stream, 1, bytes);
    }

    [[nodiscard]] std::int64_t floor(std::string_view stream) const { return shop.stat(stream).floor_seq; }
    [[nodiscard]] std::int64_t rows(const std::string& table) const {
        return db.integer("SELECT count(*) FROM @" + table);
    }
    [[nodiscard]] std::int64_t all_rows() const { return rows("heads") + rows("entries") + rows("feed"); }

    /// Maintains until nothing remains, and adds up the reports.
    Maintenance tidy(Budget budget = {}) const {
        Maintenance total;
        for (int calls = 0; calls < 5'000; ++calls) {
            Maintenance done = keep.maintain(budget);
            total.entries_removed += done.entries_removed;
            total.names_forgotten += done.names_forgotten;
            total.expired += done.expired;
            total.feed_rows_removed += done.feed_rows_removed;
            total.erasure_steps += done.erasure_steps;
            total.held_by.merge(done.held_by);
            if (!done.more) return total;
        }
        throw std::logic_error{"maintain never ran out of work"};
    }

    /// Lets a member of the group handle all there is, and returns how much that was.
    int consume(std::string_view group, ConsumerOptions options = {}) const {
        int handled = 0;
        Consumer member{shop, group, [&](const Delivery&) { ++handled; }, std::move(options)};
        while (member.step().more) {
        }
        member.leave();
        return handled;
    }

    void check_sound() const {
        for (const auto& problem : verify(engine).problems) FAIL_CHECK(problem.message);
    }

    /// How many values in all of weir's tables hold the marker, as text or as bytes.
    [[nodiscard]] std::int64_t copies_of(const std::string& marker) const {
        if (db.options().dbms == Dbms::mongodb) return mongo::copies_of(db, marker);
        const bool is_sqlite = db.options().dbms == Dbms::sqlite;
        const std::string counts =
            is_sqlite ? fmt::format(
                            "SELECT 'SELECT count(*) FROM ' || t.name || ' WHERE instr(CAST(' || c.name || "
                            "' AS BLOB), x''{}'') > 0' FROM sqlite_master t, pragma_table_info(t.name) c "
                            "WHERE t.type = 'table'",
                            detail::to_hex(marker))
                      : fmt::format(
                            "SELECT 'SELECT count(*) FROM {0}.' || tablename || ' t WHERE CAST(t AS text) ~ "
                            "''{1}|{2}''' FROM pg_tables WHERE schemaname = '{0}'",
                            db.options().schema, marker, detail::to_hex(marker));
        const auto sql = db.session();
        std::vector<std::string> statements(200);
        *sql << counts, soci::into(statements);
        REQUIRE(statements.size() >= 4);
        std::int64_t copies = 0;
        for (const std::string& statement : statements) {
            long long count = 0;
            *sql << statement, soci::into(count);
            copies += count;
        }
        return copies;
    }

    /// Lets the test write weir's tables.
    void unguard() const {
        if (std::exchange(guarded_, false)) db.drop_guards();
    }

    /// Copies weir's tables aside, for `restore`.
    void back_up() const {
        static_cast<void>(feed.now());
        for (const char* table : {"heads", "entries", "feed"}) {
            db.execute(fmt::format("CREATE TABLE @old_{0} AS SELECT * FROM @{0}", table));
        }
    }

    void restore() const {
        static_cast<void>(feed.now());
        unguard();
        for (const char* table : {"heads", "entries", "feed"}) {
            db.execute(fmt::format("DELETE FROM @{}", table));
            db.execute(fmt::format("INSERT INTO @{0} SELECT * FROM @old_{0}", table));
        }
    }

    /// Fails every commit after the next `allowed`, as if the process had died there.
    void die_after(int allowed) {
        intercept = [allowed](std::string_view operation, const std::function<void()>& proceed) mutable {
            if (operation == "commit" && allowed-- <= 0) throw Error{Errc::unavailable, "the test cut the connection"};
            proceed();
        };
    }

private:
    mutable bool guarded_ = true;

    AnyBackend::Options intercepted() {
        AnyBackend::Options options = db.options();
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            intercept ? intercept(operation, proceed) : proceed();
        };
        return options;
    }
};

/// The numbers of a stream's entries that are kept and, as asked, erased or not.
inline Numbers numbers(const Node& node, std::string_view stream, bool erased = false) {
    Numbers found;
    for (const auto& entry : node.shop.entries(stream, {.accept_loss = true})) {
        if (entry.erased == erased) found.push_back(entry.seq);
    }
    return found;
}

/// Reads to the end of the feed, and returns how many changes there were.
inline std::size_t drain(const Node& node, const FeedCursor& from, FeedFilter filter = {}) {
    std::size_t count = 0;
    for ([[maybe_unused]] const Change& change : node.feed.changes(from, {.filter = std::move(filter)})) ++count;
    return count;
}

}  // namespace weir::test::retention
