#pragma once

// What the writer of the fixtures of format 2 and their test must agree on.

#include <soci/soci.h>

#include <string>
#include <vector>

#include <weir/aggregates.hpp>
#include <weir/capture.hpp>
#include <weir/dynamodb.hpp>
#include <weir/schedule.hpp>
#include <weir/sync_protocol.hpp>
#include <weir/tags.hpp>

#include "faults/fixture_files.hpp"
#include "faults/fixture_shop.hpp"

namespace weir::test::fixtures_2 {

using namespace released_fixtures;

/// A fixture's database. Each topic has a namespace of its own there.
struct Place {
    [[nodiscard]] ManualEngine open(const ManualClock& clock = {}, EngineOptions options = {}) const {
        return ManualEngine{at, std::move(options), clock};
    }
    [[nodiscard]] std::unique_ptr<soci::session> session() const { return db.session(at.location); }

    /// `@` stands for the start of the names of weir's tables.
    void execute(const std::string& text) const { *session() << sql(text); }
    [[nodiscard]] long long integer(const std::string& text) const {
        if (dbms() == Dbms::mongodb) return db.integer(text);
        long long value = 0;
        *session() << sql(text), soci::into(value);
        return value;
    }

    Database db;
    AnyBackend::Options at = db.options();
    Json notes = Json::object();  ///< What a program would have kept outside the database: cursors, ids and tokens.

private:
    static std::string sql(const std::string& text) {
        return replaced(text, "@", dbms() == Dbms::sqlite ? "weir_" : "weir.");
    }
};

struct Added {
    static constexpr std::string_view type_name = "added";
    BOOST_HANA_DEFINE_STRUCT(Added, (std::int64_t, amount));
};

struct Total {
    using Codec = EventCodec<Added>;
    static constexpr std::string_view snapshot_name = "total";
    static constexpr int snapshot_version = 1;

    BOOST_HANA_DEFINE_STRUCT(Total, (std::int64_t, sum));

    void evolve(const Added& event) { sum += event.amount; }
    [[nodiscard]] Codec::Events decide(const Added& command) const { return {command}; }
    bool operator==(const Total&) const = default;
};

inline const Patterns course{{.tags = {"course:c1"}}};
inline const SyncHandlerOptions tokens{.grants = {{.token = "first", .ns = "hub", .push = true, .pull = true},
                                                  {.token = "second", .ns = "hub", .push = true}}};

inline Mirror mirror_of(const TestScope& plant) { return {plant, {{.name = "readings", .into = "copied"}}}; }

inline Json ask_streams(const ManualEngine& engine, const std::string& operation, const Json& request) {
    const DynamoDbResponse response =
        DynamoDbHandler{engine}.handle("tables", "DynamoDBStreams_20120810." + operation, request.dump());
    INFO(response.body);
    REQUIRE(response.status == 200);
    return Json::parse(response.body);
}

inline void maintain_fully(const TestScope& scope) {
    while (Retention{scope}.maintain().more) continue;
}

}  // namespace weir::test::fixtures_2
