// A backend's own three rules are run on every path. Each obeys its laws for the compiler, and has a switch at run
// time.

#include <range/v3/iterator/operations.hpp>

#include <type_traits>

#include <weir/consumers.hpp>
#include <weir/retention.hpp>

#include "support/database.hpp"

namespace weir::test::own_rules {

bool out_of_numbers = false;
bool one_a_page = false;
bool owns_nothing = false;

struct Ruled : AnyBackend {
    using AnyBackend::AnyBackend;

    struct Allocator {
        static constexpr Allocation allocate(std::int64_t head, std::int64_t count,
                                             std::optional<std::int64_t> expected) {
            if (!std::is_constant_evaluated() && out_of_numbers) return {Allocation::Verdict::exhausted, head};
            return DenseAllocator::allocate(head, count, expected);
        }
    };
    struct Pager : BoundedPager {
        static inline int asked = 0;
        static constexpr bool admits(PageSize limit, PageSize fill, std::size_t bytes) {
            if (!std::is_constant_evaluated() && one_a_page) {
                ++asked;
                return fill.entries == 0;
            }
            return BoundedPager::admits(limit, fill, bytes);
        }
    };
    struct Ownership {
        static constexpr bool owns(const StreamIdentity& named, const StreamIdentity& of_shard) {
            return (std::is_constant_evaluated() || !owns_nothing) && ExactOwnership::owns(named, of_shard);
        }
    };
};

struct RuledShop {
    RuledShop() {
        for (const std::string name : {"a", "b", "c"}) {
            shop.append("s", name);
            shop.append(name, 1);
            shop.create("note", name, 1);
            table.put({{"id", name}});
        }
    }
    RuledShop(const RuledShop&) = delete;
    RuledShop& operator=(const RuledShop&) = delete;
    ~RuledShop() { out_of_numbers = one_a_page = owns_nothing = false; }

    Database db;
    Scope<Ruled> shop = StreamEngine<Ruled>{db.options()}.scope("shop");
    Table table = Tables{shop}.create("items", {.stream = StreamOptions{.shards = 1}});
    ChangeStreams streams{shop};
    StreamId stream = table.describe().latest_stream.value();
    ShardIterator start = streams.iterator(stream, streams.describe(stream).shards.at(0).id);
};

TEST_CASE_METHOD(RuledShop, "a backend's own Allocator numbers every write") {
    out_of_numbers = true;
    const std::vector<std::function<void()>> writes{
        [&] { shop.append("s", 1); },
        [&] { shop.append("new", 1, {.expected_seq = 1}); },
        [&] { shop.append_many("s", std::vector<Json>{1, 2}); },
        [&] { shop.batch().append("s", 1).commit(); },
        [&] { shop.transact([](auto&, const auto& lent) { lent.append("s", 1); }); },
        [&] { shop.create("note", "new", 1); },
        [&] { shop.annotate("s", 1, "seen", 0); },
        [&] { table.put({{"id", "new"}}); }};
    for (const auto& write : writes) CHECK(error_of(write).code() == Errc::exhausted);
}

TEST_CASE_METHOD(RuledShop, "a backend's own Pager ends every page, those of housekeeping too") {
    one_a_page = true;
    CHECK(shop.read("s").entries.size() == 1);
    CHECK(shop.read_backwards("s").entries.size() == 1);
    CHECK(shop.list_streams().streams.size() == 1);
    CHECK(shop.list_documents("note").documents.size() == 1);
    CHECK(Feed{shop}.read().changes.size() == 1);
    CHECK(table.scan().items.size() == 1);
    CHECK(streams.read(start).records.size() == 1);
    CHECK(ranges::distance(Feed{shop}.changes({}, {.filter = {.prefix = "s"}})) == 3);

    const Retention keep{shop};
    for (const char* prefix : {"a", "b", "s"}) keep.set_policy({.prefix = prefix, .max_entries = 1});
    CHECK(keep.policies().size() == 3);
    Ruled::Pager::asked = 0;
    while (keep.maintain().more) continue;
    CHECK(Ruled::Pager::asked > 0);
    CHECK(shop.stat("s").floor_seq == 3);
}

TEST_CASE_METHOD(RuledShop, "a backend's own Ownership guards every way to a shard") {
    owns_nothing = true;
    const std::vector<std::function<void()>> reads{
        [&] { static_cast<void>(streams.read(start)); }, [&] { static_cast<void>(streams.describe(stream)); },
        [&] { static_cast<void>(streams.iterator(stream, start.shard)); },
        [&] { static_cast<void>(*streams.records(stream).begin()); },
        [&] { ConsumerGroups{shop}.create("g", {.change_stream = stream}); }};
    for (const auto& read : reads) CHECK(error_of(read).code() == Errc::not_found);
}

}  // namespace weir::test::own_rules
