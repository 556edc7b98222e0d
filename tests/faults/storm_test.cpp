// Thousands of faults at random steps of a write that touches every part: on SQLite's disk, or on the way to a server.

#include <chrono>
#include <map>
#include <numeric>
#include <random>

#include <weir/schedule.hpp>
#include <weir/tags.hpp>

#include "faults/faulty_disk.hpp"
#include "faults/harness.hpp"
#include "faults/proxy.hpp"

namespace weir::test::storm {

using Numbers = std::vector<int>;

/// A namespace with an indexed tag, an indexed table that has a change stream, and a schedule.
class Shop {
public:
    explicit Shop(const TestScope& scope)
        : scope_{scope},
          table_{Tables{scope}.create(
              "items", {.stream = StreamOptions{.shards = 1},
                        .indexes = {{.name = "by-number", .keys = {{"shelf"}, KeyAttribute{"n", KeyType::number}}}}})} {
        TagIndex{scope}.add("t");
    }

    void write(int number) const {
        const std::string key = std::to_string(number);
        const Schedule later{scope_};
        auto batch = scope_.batch();
        batch.append("now", number, {.tags = {"t-now"}})
            .add(table_.putting({{"id", key}, {"shelf", "a"}, {"n", number}}))
            .add(later.appending(key, Timestamp{std::chrono::days{1}}, "later", number, {.tags = {"t-later"}}))
            .idempotency_key(key)
            .commit();
        later.land_due();
    }

    /// Each way to read them must give the numbers once, in order.
    void check(const Numbers& written) const {
        std::map<std::string, Numbers> found;
        for (const Change& change : Feed{scope_}.changes({}, {.filter = {.types = {ChangeType::entry}}}))
            found["feed " + change.stream].push_back(change.record().get<int>());
        for (const Change& change : TagIndex{scope_}.entries({{.tags = {"t-now"}}, {.tags = {"t-later"}}}))
            found["tag " + change.stream].push_back(change.record().get<int>());
        for (const Json& item : table_.query_all({.partition = "a", .index = "by-number"}))
            found["index"].push_back(item.at("n").get<int>());
        for (const ChangeRecord& record : ChangeStreams{scope_}.records(table_.describe().latest_stream.value()))
            found["records"].push_back(record.new_image.at("n").get<int>());
        for (const char* way : {"feed now", "feed later", "tag now", "tag later", "index", "records"}) {
            CAPTURE(way);
            REQUIRE(found[way] == written);
        }
        REQUIRE(damage_in(scope_) == "");
    }

private:
    TestScope scope_;
    Table table_;
};

TEST_CASE("a write to every part is stored once, whichever step fails, when it is repeated with its key") {
    const int wanted = soaking() ? 6'000 : 20;
    std::optional<FaultyDisk> disk;
    if (dbms() == Dbms::sqlite) disk.emplace();
    const Database db;
    std::optional<Proxy> proxy;
    AnyBackend::Options route = db.options();
    if (!disk) route.location = proxy.emplace(route.location).uri();
    const Engine engine{route};
    std::mt19937 random{seed()};
    Numbers numbers(soaking() ? 100 : 20);
    std::iota(numbers.begin(), numbers.end(), 0);
    // A few more than a write has, so that its last steps are hit too.
    const unsigned steps = disk ? 10 : dbms() == Dbms::mongodb ? 24 : 100;
    std::map<std::string, int> outcomes;
    int faults = 0;
    for (int round = 0; faults < wanted; ++round) {
        REQUIRE(round < wanted / 2);
        const Shop shop{engine.scope(fmt::format("n{}", round))};
        for (const int number : numbers) {
            const auto step = static_cast<int>(random() % steps);
            const auto way = random() % 6;
            CAPTURE(seed(), round, number, step, way);
            disk ? disk->fail_after(step, way % 2 == 0)
                 : proxy->arm({.messages = step, .moment = static_cast<Proxy::Moment>(way % 3), .types = ""});
            const std::optional<Error> error = failure_of([&] { shop.write(number); });
            const bool struck = disk ? disk->repair() : proxy->repair();
            INFO(describe(error));
            REQUIRE((struck || !error));
            faults += struck ? 1 : 0;
            ++outcomes[!struck ? "no fault" : error ? std::string{to_string(error->disposition())} : "success"];
            if (error) shop.write(number);
        }
        shop.check(numbers);
    }
    for (const auto& [outcome, count] : outcomes) fmt::print("{} writes to every part ended in: {}\n", count, outcome);
}

}  // namespace weir::test::storm
