#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/feed/detail/steps.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "changes/helpers.hpp"

namespace weir::test::changes {

inline const KeyAttribute shelf_key{"shelf"};
inline const KeyAttribute place_key{"place", KeyType::number};
inline const IndexSchema by_author{"by-author", {{"author"}, KeyAttribute{"year", KeyType::number}}};

inline Json book(const Json& place, Json more = Json::object(), const std::string& shelf = "a") {
    more["shelf"] = shelf;
    more["place"] = place;
    return more;
}

inline Json by(const Json& author, const Json& year) { return Json::object({{"author", author}, {"year", year}}); }

/// One attribute of each item, as one JSON text.
inline std::string column(const std::vector<Json>& items, const char* name = "place") {
    Json values = Json::array();
    for (const Json& one : items) values.push_back(one.value(name, Json()));
    return values.dump();
}

inline std::string rule_of(const Error& error) {
    const auto rule = error.details().find("rule");
    return rule == error.details().end() ? error.what() : rule->second;
}

inline std::vector<detail::ListedHead> heads_in(const TestScope& scope, detail::Space space) {
    return detail::list_space(port_of(scope), space, port_of(scope).call());
}

inline std::string flaws_in(const TestScope& scope) {
    std::string flaws;
    for (const Problem& problem : verify(scope).problems) flaws += problem.message + ';';
    return flaws;
}

/// Commits what no public call would.
inline void plant(const TestScope& scope, std::vector<detail::Lock> locks, std::function<void(detail::Draft&)> write) {
    detail::Plan plan{.locks = std::move(locks), .decide = std::move(write), .solo = true};
    port_of(scope).commit(plan);
}

/// The table "books", by shelf and place and with an index by author and year, under a clock that stands still.
struct Library {
    Database db;
    ManualClock clock;
    std::function<void(std::string_view)> before{};  ///< Runs before each operation of `engine`, given its name.
    ManualEngine engine{watched(), {}, clock};
    TestScope scope = engine.scope("library");
    TestScope rival = db.open(clock).scope("library");  ///< On an engine of its own.
    Tables tables{scope};
    Retention<AnyBackend> retention{scope};
    Table books = tables.create("books", {.partition_key = shelf_key, .sort_key = place_key, .indexes = {by_author}});

    [[nodiscard]] AnyBackend::Options watched() {
        AnyBackend::Options options = db.options();
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            if (const auto hook = before) hook(operation);
            proceed();
        };
        return options;
    }

    /// Runs `work` once, just before the engine's next operation of that name.
    void just_before(std::string_view name, std::function<void()> work) {
        before = [this, name, work = std::move(work)](std::string_view operation) {
            if (operation != name) return;
            before = nullptr;
            work();
        };
    }

    /// The places of an author's books, by year.
    [[nodiscard]] static std::string books_by(const Table& table, const std::string& author) {
        return column(all_of(table.query_all({.partition = author, .index = "by-author"})));
    }

    /// Puts the places 1 to `count` on shelf "a", each by Ann in the year of its place.
    void stock(const Table& table, int count) const {
        auto batch = scope.batch();
        for (int place = 1; place <= count; ++place) batch.add(table.putting(book(place, by("Ann", place))));
        batch.commit();
    }

    [[nodiscard]] std::size_t entries() const { return heads_in(scope, detail::Space::index).size(); }

    static void settle(const TestScope& where) {
        while (Retention{where}.maintain().more) continue;
    }
};

}  // namespace weir::test::changes
