#include <weir/changes.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

constexpr std::size_t query_page = 100;
constexpr std::size_t small_partition = 10'000;

/// Fills one partition, and then reads pages from all over it, in both directions.
Load scattered_queries(const BytesScope& scope, std::size_t items) {
    const Table table = Tables{scope}.create("sorted", {.sort_key = KeyAttribute{"n", KeyType::number}});
    for (std::size_t n = 0; n < items;) {
        auto batch = scope.batch();
        for (const std::size_t end = n + 1'000; n < end; ++n)
            batch.add(table.putting({{"id", "one"}, {"n", n}, {"text", std::string(200, 'x')}}));
        batch.commit();
    }
    return {.call = [=](std::size_t, std::size_t turn) {
        const std::size_t first = turn * 7'919 % (items - query_page);
        const std::size_t last = first + query_page - 1;
        const bool backwards = turn % 2 == 1;
        const ItemPage page = table.query({.partition = "one",
                                           .sort = backwards ? SortKeys::at_most(last) : SortKeys::at_least(first),
                                           .backwards = backwards,
                                           .limit = query_page});
        check(page.items.size() == query_page && page.items.back().at("n") == (backwards ? first : last),
              "the page is whole and in order");
        return page.items.size();
    }};
}

}  // namespace

void measure_query(const Subject& s) {
    if (!s.wants("query.scale")) return;
    const Database small{s};
    const Database large{s};
    const Load little = scattered_queries(small.open(), small_partition);
    const Load much = scattered_queries(large.open(), 10 * small_partition);
    if (s.is_postgres) postgres_value(s.places, "CHECKPOINT");
    s.harness.compare({.key = s.key("query.scale"), .against = "a tenth of the partition", .target = 0.8}, much,
                      little);
}

}  // namespace weir::bench
