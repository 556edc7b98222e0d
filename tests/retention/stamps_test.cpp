#include <weir/retention/detail/stamps.hpp>

#include "fixture.hpp"

namespace weir::test::retention::stamps {

struct Swept : Node {
    /// Writes so many versions, and removes all that the stream has with its rows of the feed.
    void write_and_sweep(int versions) const {
        drip("s", versions);
        keep.truncate("s", 1'000'000);
        drip("other", 1);
        tidy();
    }

    [[nodiscard]] bool is_swept(std::int64_t version) const {
        return db.integer(fmt::format("SELECT count(*) FROM @feed WHERE version = {}", version)) == 0;
    }
    [[nodiscard]] std::int64_t blocks() const {
        return db.integer("SELECT count(*) FROM @heads WHERE kind = 'stamps'");
    }

    /// As if so many more versions had come and gone.
    void skip_versions(std::int64_t count) const {
        drip("other", 1);
        const std::int64_t newest = feed.now().version();
        unguard();
        db.execute(fmt::format("UPDATE @feed SET version = version + {} WHERE version = {}", count, newest));
    }

    [[nodiscard]] FeedPage read(const FeedCursor& from) const { return feed.read(from, {.accept_loss = true}); }
};

TEST_CASE_METHOD(Swept, "every sort of cursor sees a restore, although its version has been swept since") {
    const Node replica;
    const Exporter exporter{shop};
    drip("s", 1);
    back_up();
    fill("s", 10, 2'000);
    const FeedCursor cursor = feed.now();
    const FeedCursor inside = feed.read({}, {.limit = 3}).cursor;
    const ExportCursor export_cursor = exporter.first({.chunk_bytes = 8'192, .accept_loss = true}).next.value();
    const Watermark watermark = sync(shop, replica.shop).checkpoint;
    const bool restores = GENERATE(true, false);
    if (restores) restore();
    write_and_sweep(3);
    REQUIRE(is_swept(2));

    const std::vector<std::function<void()>> readers{
        [&] { static_cast<void>(read(cursor)); },
        [&] { static_cast<void>(read(inside)); },
        [&] { static_cast<void>(exporter.next(export_cursor)); },
        [&] { static_cast<void>(exporter.first({.since = watermark, .accept_loss = true})); },
        [&] { sync(shop, replica.shop, {.accept_loss = true}); },
        [&] { ConsumerGroups{shop}.create("g", {.start = cursor}); }};
    for (const auto& reader : readers) {
        if (restores) {
            CHECK(error_of(reader).code() == Errc::history_changed);
        } else {
            CHECK_NOTHROW(reader());
        }
    }
    check_sound();
}

TEST_CASE_METHOD(Swept, "a group's checkpoint from another history is seen after its version was swept") {
    drip("s", 2);
    ConsumerGroups{shop}.create("g", {.partitions = 1});
    REQUIRE(consume("g") == 2);
    unguard();
    db.execute("UPDATE @feed SET stamp = 7 WHERE version = 2");
    write_and_sweep(2);
    REQUIRE(is_swept(2));
    CHECK(ERROR_OF(consume("g", {.accept_loss = true})).code() == Errc::history_changed);
}

TEST_CASE_METHOD(Swept, "a cursor or a watermark that is made at a swept version is bound to its history too") {
    drip("s", 1);
    back_up();
    write_and_sweep(3);
    REQUIRE(is_swept(2));
    const FeedCursor cursor = feed.after(2);
    const Watermark watermark = Exporter{shop}.first({.until = 2}).end.value().watermark;
    CHECK(read(cursor).changes.size() == 1);
    restore();
    write_and_sweep(3);
    CHECK(ERROR_OF(read(cursor)).code() == Errc::history_changed);
    CHECK(ERROR_OF(Exporter{shop}.first({.since = watermark})).code() == Errc::history_changed);
}

TEST_CASE_METHOD(Swept, "readers go on from a version that format 1 swept, and from a cursor without a stamp") {
    drip("s", 2);
    const FeedCursor cursor = feed.now();
    write_and_sweep(2);
    detail::Position bare = detail::CursorGate::position(cursor);
    bare.stamp = 0;
    CHECK(read(detail::CursorGate::cursor(bare)).changes.size() == 1);
    unguard();
    db.execute("DELETE FROM @heads WHERE kind = 'stamps'");
    CHECK(read(cursor).changes.size() == 1);
    CHECK(read(feed.after(2)).changes.size() == 1);
}

TEST_CASE_METHOD(Swept, "a sweep that dies leaves no version without its stamp") {
    drip("s", 1);
    back_up();
    drip("s", 1);
    const FeedCursor cursor = feed.now();
    restore();
    drip("s", 4);
    keep.truncate("s", 5);
    intercept = [](std::string_view operation, const auto& proceed) {
        proceed();
        if (operation == "rewrite_feed") throw Error{Errc::unavailable, "the test cut the connection"};
    };
    REQUIRE(ERROR_OF(tidy()).code() == Errc::unavailable);
    REQUIRE(is_swept(2));
    CHECK(ERROR_OF(read(cursor)).code() == Errc::history_changed);
}

TEST_CASE_METHOD(Swept, "stamps go once they are old, far behind and not held, and their cursors are then refused") {
    drip("s", 2);
    const FeedCursor old = feed.now();
    write_and_sweep(2);
    skip_versions(1'000);
    write_and_sweep(1);
    clock.advance(400 * day);
    drip("s", 1);
    const FeedCursor young = feed.now();
    write_and_sweep(2);
    REQUIRE(blocks() == 2);

    skip_versions(detail::versions_always_provable);
    keep.register_replica("r");
    keep.acknowledge("r", 2);
    CHECK(tidy().held_by == Names{"replica r"});
    CHECK_NOTHROW(read(old));
    keep.drop_hold(Holder::replica, "r");
    clock.advance(30 * day - 1us);
    tidy();
    CHECK(blocks() == 1);
    const Error error = ERROR_OF(read(old));
    CHECK(error.code() == Errc::history_changed);
    CHECK(error.details().at("proof") == "lapsed");
    CHECK_NOTHROW(read(feed.after(old.version())));
    CHECK_NOTHROW(read(young));

    clock.advance(1us);
    keep.set_history({.cursors = std::nullopt});
    tidy();
    CHECK(blocks() == 1);
    keep.set_history({});
    tidy();
    CHECK(blocks() == 0);
    CHECK(ERROR_OF(read(young)).code() == Errc::history_changed);
    check_sound();
}

TEST_CASE_METHOD(Swept, "a version that is swept long after its neighbours keeps its stamp for the whole term") {
    drip("late", 1);
    const FeedCursor cursor = feed.now();
    drip("late", 1);
    write_and_sweep(2);
    skip_versions(2 * detail::versions_always_provable);
    const Duration neighbours_age = GENERATE(Duration{30 * day - 1us}, Duration{30 * day});
    clock.advance(neighbours_age);
    tidy();
    keep.truncate("late", 3);
    tidy();
    REQUIRE(is_swept(1));
    clock.advance(30 * day - 1us);
    tidy();
    CHECK_NOTHROW(read(cursor));
    clock.advance(1us);
    tidy();
    CHECK(ERROR_OF(read(cursor)).details().at("proof") == "lapsed");
}

TEST_CASE_METHOD(Swept, "a sweep across blocks keeps each stamp, in eight bytes") {
    skip_versions(detail::StampBlock::versions - 5);
    std::vector<FeedCursor> cursors;
    for (int i = 0; i < 10; ++i) {
        drip("s", 1);
        cursors.push_back(feed.after(feed.now().version()));
    }
    write_and_sweep(1);
    CHECK(blocks() == 2);
    for (const FeedCursor& cursor : cursors) CHECK(feed.after(cursor.version()) == cursor);
    CHECK(db.integer("SELECT max(length(state)) FROM @heads") <= (8 * detail::StampBlock::versions) + 16);
}

TEST_CASE_METHOD(Node, "a history that format 1 stored has the default for what it does not name") {
    detail::store_setting(port_of(shop), detail::history_address(), "\1\1\2");
    CHECK(keep.history() == HistoryPolicy{1us, 2us});
    keep.set_history({1h, 2h, 3h, std::nullopt});
    CHECK(keep.history() == HistoryPolicy{1h, 2h, 3h, std::nullopt});
    CHECK(ERROR_OF(keep.set_history({.notices = -1s})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(keep.set_history({.cursors = -1s})).code() == Errc::invalid_argument);
}

}  // namespace weir::test::retention::stamps
