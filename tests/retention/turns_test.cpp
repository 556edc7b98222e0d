#include "fixture.hpp"

namespace weir::test::retention::turns {

struct Turns : Node {
    /// So many rows of the feed, over the streams that `name_of` gives.
    void spread(int rows, const std::function<std::string(int)>& name_of) const {
        for (int done = 0; done < rows;) {
            auto batch = shop.batch();
            for (const int end = std::min(rows, done + 1'000); done < end; ++done) batch.append(name_of(done), 1);
            batch.commit();
        }
    }

    /// The pages of the feed that maintaining to the end reads.
    int pages_of_tidy() {
        int pages = 0;
        intercept = [&](std::string_view operation, const auto& proceed) {
            pages += operation == "read_aged_runs" ? 1 : 0;
            proceed();
        };
        tidy();
        intercept = {};
        return pages;
    }
};

TEST_CASE_METHOD(Turns,
                 "under writes that outrun it, maintain still serves every chore, and says that it falls behind") {
    keep.set_policy({.prefix = "a", .max_entries = 0});
    keep.set_policy({.prefix = "b", .max_entries = 0});
    keep.set_cap({.drop_oldest_above = 5'000});
    fill("exempt", 3);
    fill("a", 1'000);
    drip("b", 3);
    Maintenance last;
    std::int64_t swept = 0;
    for (int call = 0; call < 12; ++call) {
        fill("a", 300);
        last = keep.maintain({.rows = 100, .time = 1h});
        swept += last.feed_rows_removed;
    }
    CHECK(floor("b") == 4);
    CHECK(floor("exempt") == 4);
    CHECK(swept > 0);
    CHECK((last.more && last.falling_behind));
    tidy();
    CHECK_FALSE(keep.maintain().falling_behind);
    check_sound();
}

TEST_CASE_METHOD(Turns, "a chore that gets several turns in a call is still seen to fall behind") {
    keep.set_policy({.max_entries = 0});
    const auto write = [&] {
        for (int version = 0; version < 30; ++version) fill("s", 500);
    };
    write();
    CHECK_FALSE(keep.maintain({.time = 1h}).falling_behind);
    write();
    CHECK(keep.maintain({.time = 1h}).falling_behind);
}

TEST_CASE_METHOD(Turns, "a backlog that shrinks is no falling behind, and the cap lets the policies make the room") {
    keep.set_policy({.prefix = "a", .max_entries = 0});
    keep.set_cap({.drop_oldest_above = 100});
    fill("exempt", 3);
    for (int batch = 0; batch < 5; ++batch) fill("a", 200);
    for (Maintenance done{.more = true}; done.more;) {
        done = keep.maintain({.rows = 100, .time = 1h});
        CHECK_FALSE(done.falling_behind);
    }
    CHECK(floor("a") == 1'001);
    CHECK(floor("exempt") == 1);
}

TEST_CASE_METHOD(Turns, "commits that wait for their versions do not keep the chores from their turn", "[servers]") {
    keep.set_policy({.prefix = "a", .max_entries = 0});
    fill("a", 1);
    spread(5'000, [](int row) { return std::to_string(row % 2); });
    CHECK(keep.maintain({.rows = 1'000, .time = 1h}).more);
    CHECK(rows("pending") > 0);
    CHECK(floor("a") == 2);
}

TEST_CASE_METHOD(Turns, "one pass over the feed serves all policies, and a new one repeats no other chore's") {
    constexpr int policies = 20;
    const bool forgets = GENERATE(false, true);
    spread(2'000, [](int row) { return row < policies ? fmt::format("p{}-", row) : std::to_string(row % 2); });
    spread(policies, [](int row) { return fmt::format("p{}-", row); });
    tidy();
    for (int policy = 0; policy < policies; ++policy) {
        keep.set_policy({.prefix = fmt::format("p{}-", policy),
                         .max_age = 1h,
                         .max_entries = 2,
                         .forget_after = forgets ? std::optional<Duration>{0s} : std::nullopt});
    }
    clock.advance(1h);
    // The feed has 5 pages. The policies read them for their cuts and to forget, and the sweep reads them.
    CHECK(pages_of_tidy() <= 30);
    CHECK(rows("entries") == 2'000 - policies);
    CHECK(shop.list_streams().streams.size() == (forgets ? 2 : 2 + policies));

    keep.set_policy({.prefix = "unused", .max_entries = 1});
    CHECK(pages_of_tidy() == 0);
    keep.set_policy({.prefix = "0", .max_entries = 1'000});
    CHECK(pages_of_tidy() <= 6);
    check_sound();
}

TEST_CASE_METHOD(Turns, "the chores of documents and notices share their read of streams, and miss no row of theirs") {
    spread(2'000, [](int row) { return std::to_string(row % 2); });
    shop.create("note", "n", 1);
    shop.update("note", "n", 2, 1);
    // One reads the four pages of streams, and each of the five reads the last. Compaction then waits there.
    CHECK(pages_of_tidy() == 4 + 5);
    clock.advance(8 * day);
    CHECK(tidy().entries_removed == 1);
}

TEST_CASE_METHOD(Turns, "a stream follows its longest prefix, whatever sorts between the two") {
    for (const char* exempt : {"ab", "abc1", "abd", "b"}) keep.set_policy({.prefix = exempt});
    for (const char* emptied : {"a", "abc"}) keep.set_policy({.prefix = emptied, .max_entries = 0});
    Names left;
    for (const char* stream : {"0", "a", "ab", "abc", "abc1", "abc2", "abd", "abe", "ac", "c"}) fill(stream, 1);
    tidy();
    for (const StreamInfo& stream : shop.streams()) {
        if (floor(stream.stream) == 1) left.insert(stream.stream);
    }
    CHECK(left == Names{"0", "ab", "abc1", "abd", "abe", "c"});
}

TEST_CASE_METHOD(Turns, "streams come under the shorter prefix when their own policy is removed") {
    keep.set_policy({.prefix = "a", .max_entries = 0});
    keep.set_policy({.prefix = "ab"});
    fill("ab", 2);
    CHECK(tidy().entries_removed == 0);
    keep.remove_policy("ab");
    CHECK(tidy().entries_removed == 2);
}

TEST_CASE_METHOD(Turns, "a stream that a transaction has locked holds up no other policy", "[servers]") {
    for (const char* stream : {"a", "b"}) {
        keep.set_policy({.prefix = stream, .max_entries = 0});
        fill(stream, 2);
    }
    const auto sql = db.session();
    const soci::transaction open{*sql};
    const std::string locked = GENERATE("a", "b");
    shop.in(*sql).append(locked, 1);
    CHECK(tidy().entries_removed == 2);
}

}  // namespace weir::test::retention::turns
