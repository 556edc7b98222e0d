#include "fixture.hpp"

namespace weir::test::retention::holds {

TEST_CASE_METHOD(Node, "sync copies nothing under a named hold that does not exist") {
    const Node replica;
    drip("s", 1);
    keep.register_replica("central");
    ConsumerGroups{shop}.create("group");
    for (const char* name : {"centarl", "group"}) {
        const Error error = ERROR_OF(sync(shop, replica.shop, {.hold = name}));
        CHECK(error.code() == Errc::not_found);
        CHECK(error.details().at("replica") == name);
        CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("register_hold"));
    }
    CHECK(replica.all_rows() == 0);
    CHECK_FALSE(sync(shop.read_only(), replica.shop, {.hold = "central"}).acknowledged);
    CHECK(numbers(replica, "s") == Numbers{1});
    CHECK(sync(shop, replica.shop, {.hold = "central"}).acknowledged);
}

TEST_CASE_METHOD(Node, "sync says so when its hold is dropped under it") {
    const Node replica;
    drip("s", 3);
    const SyncOptions options{.max_window_bytes = 1,
                              .hold = GENERATE("central", ""),
                              .register_hold = true,
                              .on_progress = [&](const SyncReport& so_far) {
                                  if (so_far.chunks == 2) keep.drop_hold(Holder::replica, so_far.hold);
                              }};
    CHECK(ERROR_OF(sync(shop, replica.shop, options)).code() == Errc::not_found);
    CHECK(numbers(replica, "s") == Numbers{1, 2});
}

}  // namespace weir::test::retention::holds
