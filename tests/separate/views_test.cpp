#include <range/v3/range/conversion.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/transform.hpp>

#include <ranges>
#include <stdexcept>

#include <weir/consumers.hpp>
#include <weir/replication.hpp>

#include "separate/real.hpp"

namespace weir::test::views {

using Texts = std::vector<std::string>;

/// The view's labels start as `expected` does. Each pipeline drops the first and takes the next two.
template <class Value, class Label>
void check_pipelines(const PagedView<Value>& view, Label label, const Texts& expected) {
    static_assert(ranges::input_range<PagedView<Value>> && ranges::view_<PagedView<Value>>);
    static_assert(std::ranges::input_range<PagedView<Value>> && std::ranges::viewable_range<PagedView<Value>>);
    const std::function<std::string(const Value&)> text = [&](const Value& value) {
        return fmt::format("{}", label(value));
    };
    const std::function<bool(const std::string&)> is_later = [&](const auto& found) { return found != expected[0]; };
    const Texts later{expected[1], expected[2]};

    CHECK((view | ranges::views::transform(text) | ranges::views::filter(is_later) | ranges::views::take(2) |
           ranges::to<Texts>) == later);

    Texts found;
    for (const std::string& one :
         view | std::views::transform(text) | std::views::filter(is_later) | std::views::take(2))
        found.push_back(one);
    CHECK(found == later);
}

TEMPLATE_TEST_CASE("every lazy view works in pipelines of range-v3 and of std::ranges", "", Sqlite, Postgres) {
    const Real<TestType> db;
    const auto& shop = db.shop;
    const Tables tables{shop};
    const Table table = tables.create("t-0", {.stream = StreamOptions{.shards = 1}});
    for (const std::string name : {"a", "b", "c", "d"}) {
        shop.append("s", std::string(chunk_bytes_min, 'x'));
        shop.append(name, 1);
        shop.create("note", name, 1);
        table.put({{"id", name}});
        tables.create("t-" + name);
        db.engine.scope(name).append("s", 1);
    }
    const auto seq = [](const auto& entry) { return entry.seq; };
    const Texts abc{"a", "b", "c"};

    check_pipelines(shop.entries("s", {.limit = 1}), seq, {"1", "2", "3"});
    check_pipelines(shop.entries_backwards("s", {.limit = 1}), seq, {"4", "3", "2"});
    check_pipelines(shop.streams({.limit = 1}), [](const StreamInfo& stream) { return stream.stream; }, abc);
    check_pipelines(shop.documents("note", {.limit = 1}), [](const Document& note) { return note.key; }, abc);
    check_pipelines(db.engine.namespaces(), std::identity{}, abc);
    check_pipelines(Feed{shop}.changes({}, {.limit = 1, .filter = {.prefix = "s"}}), seq, {"1", "2", "3"});
    check_pipelines(table.items({.limit = 1}), [](const Json& item) { return item.at("id").get<std::string>(); }, abc);
    check_pipelines(tables.all({.limit = 1}), [](const TableDescription& one) { return one.name; },
                    {"t-0", "t-a", "t-b"});
    check_pipelines(ChangeStreams{shop}.records(table.describe().latest_stream.value(), {.limit = 1}), seq,
                    {"1", "2", "3"});

    const auto window = Exporter{shop}.window({.chunk_bytes = chunk_bytes_min});
    Texts chunks;
    for (const Chunk& chunk : window) chunks.push_back(chunk.bytes);
    REQUIRE(chunks.size() > 3);
    check_pipelines(window, [](const Chunk& chunk) { return chunk.bytes; }, chunks);

    const ConsumerGroup group = ConsumerGroups{shop}.create("g");
    Consumer member{shop,
                    "g",
                    [](const Delivery&) { throw std::runtime_error{"no"}; },
                    {.retry = {.attempts = 1, .then = OnFailure::dead_letter}}};
    while (member.step().more) continue;
    Texts failures;
    for (const Failure& failure : group.failures()) failures.push_back(failure.id);
    REQUIRE(failures.size() > 3);
    check_pipelines(group.failures(), [](const Failure& failure) { return failure.id; }, failures);
}

}  // namespace weir::test::views
