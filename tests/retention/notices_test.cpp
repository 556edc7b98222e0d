#include "fixture.hpp"

namespace weir::test::retention::notices {

std::int64_t notices_at(const Node& node) {
    return node.db.integer("SELECT count(*) FROM @entries WHERE head IN (SELECT id FROM @heads WHERE space = 25)");
}

/// Lets notices come of age. The second cycle sweeps what the first one's last chores removed.
void age(const Node& node) {
    node.clock.advance(30 * day);
    node.tidy();
    node.tidy();
}

/// A source with one entry, which a replica has copied.
struct Copied : Node {
    Copied() {
        drip("secret", 1);
        sync(shop, replica.shop);
    }

    void erase_and_age() const {
        keep.erase_stream("secret");
        drip("other", 1);
        age(*this);
        REQUIRE(notices_at(*this) == 0);
    }

    Node replica;
};

TEST_CASE_METHOD(Node, "erasure notices go at their age, and stop only the readers that wanted them") {
    const FeedCursor start = feed.now();
    for (int i = 0; i < 5; ++i) keep.erase_stream("nobody");
    drip("s", 1);
    ConsumerGroups{shop}.create("g", {.start = start});
    clock.advance(30 * day - 1us);
    CHECK(tidy().entries_removed == 0);
    clock.advance(1us);
    CHECK(tidy().entries_removed == 5);
    CHECK(rows("feed") == 2);

    const Error error = ERROR_OF(drain(*this, start));
    CHECK(error.code() == Errc::trimmed);
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("erasure notices"));
    CHECK(drain(*this, start, {.types = {ChangeType::entry}}) == 1);
    CHECK(drain(*this, start, {.prefix = "s"}) == 1);
    CHECK(drain(*this, start, {.kinds = {"handover"}}) == 0);
    CHECK(drain(*this, {}) == 1);
    CHECK(consume("g") == 1);
    check_sound();
}

TEST_CASE_METHOD(Node, "notices stay as long as either their own setting or that of delete markers says") {
    keep.set_history(GENERATE(HistoryPolicy{.notices = std::nullopt}, HistoryPolicy{.delete_markers = std::nullopt},
                              HistoryPolicy{.delete_markers = 31 * day},
                              HistoryPolicy{.delete_markers = 0s, .notices = 31 * day}));
    keep.erase_stream("nobody");
    age(*this);
    CHECK(notices_at(*this) == 1);
}

TEST_CASE_METHOD(Copied, "a hold keeps a notice until its replica or group has it") {
    keep.register_replica("r");
    ConsumerGroups{shop}.create("g", {.filter = {.types = {ChangeType::notice}}});
    keep.erase_stream("secret");
    clock.advance(400 * day);
    CHECK(tidy().held_by == Names{"replica r"});
    sync(shop, replica.shop, {.hold = "r"});
    CHECK(numbers(replica, "secret", true) == Numbers{1});
    CHECK(tidy().held_by == Names{"group g"});
    CHECK(consume("g") == 1);
    tidy();
    CHECK(notices_at(*this) == 0);
    CHECK(sync(shop, replica.shop, {.hold = "r"}).losses.empty());
}

TEST_CASE_METHOD(Copied, "the notice of an erasure that arrives during maintain stays until it is carried out") {
    keep.erase_namespace();
    replica.clock.advance(400 * day);
    const Chunk chunk = Exporter{shop}.first({.since = Replica{replica.shop, Site{shop}.id()}.checkpoint()});
    bool arrived = false;
    replica.intercept = [&](std::string_view operation, const auto& proceed) {
        // After the settings were read, the notice lands and its applier dies.
        if (operation == "number_feed" && !std::exchange(arrived, true)) {
            AnyBackend::Options dying = replica.db.options();
            int commits = 0;
            dying.intercept = [&](std::string_view inner, const auto& go_on) {
                if (inner == "commit" && ++commits > 1) throw Error{Errc::unavailable, "the test cut the connection"};
                go_on();
            };
            const Replica applier{Engine{dying}.scope("shop"), Site{shop}.id()};
            REQUIRE(ERROR_OF(applier.apply(chunk.bytes)).code() == Errc::unavailable);
        }
        proceed();
    };
    replica.tidy();
    CHECK(notices_at(replica) == 1);
    replica.tidy();
    CHECK(numbers(replica, "secret", true) == Numbers{1});
    CHECK(notices_at(replica) == 0);
}

TEST_CASE_METHOD(Copied, "a replica that missed a notice is told, and so are those that follow it") {
    const Node downstream;
    sync(replica.shop, downstream.shop);
    const FeedCursor reader = replica.feed.now();
    const SyncOptions options{.allowed_prefix = GENERATE("", "s")};
    keep.erase_stream("secret");
    drip("s", 1);
    age(*this);
    CHECK(ERROR_OF(Exporter{shop}.first({.since = Watermark{1}})).code() == Errc::trimmed);
    const Error error = ERROR_OF(sync(shop, replica.shop, options));
    CHECK(error.code() == Errc::trimmed);
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("erasure notices"));

    CHECK(sync(shop, replica.shop, {.allowed_prefix = options.allowed_prefix, .accept_loss = true}).losses.size() == 1);
    CHECK(ERROR_OF(sync(replica.shop, downstream.shop)).code() == Errc::trimmed);
    CHECK(ERROR_OF(drain(replica, reader)).code() == Errc::trimmed);
    CHECK(drain(replica, reader, {.prefix = "s"}) == 1);
    keep.erase_stream("secret");
    sync(shop, replica.shop, options);
    CHECK(numbers(replica, "secret", true) == Numbers{1});
    replica.check_sound();
}

TEST_CASE_METHOD(Copied, "a new replica needs no trimmed notice, but one that changes over to it is told") {
    erase_and_age();
    const Node relay;
    const Node fresh;
    CHECK(sync(shop, relay.shop, {.max_window_bytes = 1}).checkpoint.consistent());
    CHECK(sync(relay.shop, fresh.shop).losses.empty());
    CHECK(sync(shop, fresh.shop).losses.empty());
    CHECK(numbers(fresh, "secret", true) == Numbers{1});
    CHECK(drain(relay, relay.feed.after(0)) == 2);
    CHECK(ERROR_OF(sync(relay.shop, replica.shop)).code() == Errc::trimmed);
    age(relay);
    relay.check_sound();
}

TEST_CASE_METHOD(Copied, "a replica that starts again is told of the notices that it missed") {
    const Node downstream;
    sync(replica.shop, downstream.shop);
    // The relay has written nothing but this notice.
    replica.keep.erase_stream("secret");
    age(replica);
    Replica{downstream.shop, Site{replica.shop}.id()}.forget_checkpoint();
    CHECK(ERROR_OF(sync(replica.shop, downstream.shop)).code() == Errc::trimmed);
    downstream.check_sound();
}

TEST_CASE_METHOD(Copied, "a second route does not hide a notice that the first one lost") {
    const Node relay;
    keep.erase_stream("secret");
    drip("other", 1);
    keep.erase_stream("nobody");
    drip("other", 1);
    sync(shop, relay.shop);
    age(*this);
    const bool skips_first = GENERATE(true, false);
    const Replica direct{replica.shop, Site{shop}.id()};
    if (skips_first) direct.apply(Exporter{shop}.first({.since = direct.checkpoint(), .until = 3}).bytes);
    sync(relay.shop, replica.shop);
    if (skips_first) {
        CHECK(ERROR_OF(sync(shop, replica.shop)).code() == Errc::trimmed);
    } else {
        CHECK(sync(shop, replica.shop).losses.empty());
    }
}

TEST_CASE_METHOD(Node, "a handover's notice stays while a new replica needs it to know the writer") {
    const Node next;
    const Uuid receiver = Site{next.shop}.id();
    const auto check_bootstrap = [&] {
        const Node fresh;
        sync(shop, fresh.shop);
        CHECK(Site{fresh.shop}.writer("s") == receiver);
        CHECK(Site{fresh.shop}.writer("k", "key") == receiver);
    };
    drip("s", 2);
    shop.create("k", "key", object("n", 1));
    Site{shop}.hand_over("s", receiver);
    Site{shop}.hand_over("k", "key", receiver);
    sync(shop, next.shop);
    const FeedCursor before = feed.after(3);
    next.drip("s", 2);
    sync(next.shop, shop);
    keep.truncate("s", 3);
    age(*this);
    CHECK(notices_at(*this) == 2);
    check_bootstrap();

    keep.truncate("s", 4);
    age(*this);
    CHECK(notices_at(*this) == 1);
    check_bootstrap();

    next.clock.advance(1h);
    next.shop.update("k", "key", object("n", 2), 1);
    sync(next.shop, shop);
    age(*this);
    CHECK(notices_at(*this) == 0);
    check_bootstrap();
    CHECK(ERROR_OF(drain(*this, before, {.types = {ChangeType::notice}})).code() == Errc::trimmed);
    check_sound();
}

TEST_CASE_METHOD(Node, "jobs that are leased, handed over and erased leave no more rows as they go on") {
    const Uuid receiver = detail::new_uuid();
    keep.set_policy({.max_entries = 0, .forget_after = 0s});
    Numbers row_counts;
    for (int month = 0; month < 8; ++month) {
        const std::string job = "job-" + std::to_string(month);
        shop.release(shop.acquire(job, "worker", 1min));
        drip(job, 1);
        Site{shop}.hand_over(job, receiver);
        keep.erase_entry(job, 1);
        age(*this);
        row_counts.push_back(all_rows());
    }
    CAPTURE(row_counts);
    CHECK(row_counts[7] == row_counts[3]);
    CHECK(notices_at(*this) == 0);
    check_sound();
}

}  // namespace weir::test::retention::notices
