#include <random>
#include <set>

#include <weir/backends/postgres/queue_marks.hpp>

#include "support/catch.hpp"

namespace weir::test::queue_marks {

using detail::postgres::QueueMark;
using detail::postgres::QueueMarks;
using detail::postgres::ServerView;

/// Transactions that take an id, then a ticket, and then end.
struct Server {
    std::int64_t next = 1;
    std::int64_t xmax = 1;
    std::int64_t drawn = 0;
    std::map<std::int64_t, std::int64_t> open;  // each one's ticket, or 0
    std::set<std::int64_t> pending;

    void step(std::mt19937& dice) {
        if (open.empty() || dice() % 3 == 0) return void(open[next++]);
        const auto one = std::next(open.begin(), static_cast<std::ptrdiff_t>(dice() % open.size()));
        if (one->second == 0) return void(one->second = ++drawn);
        pending.insert(one->second);
        xmax = std::max(xmax, one->first + 1);
        open.erase(one);
    }

    [[nodiscard]] ServerView snapshot() const {
        ServerView view{.xmax = xmax};
        for (const auto& [id, ticket] : open) {
            if (id < xmax) view.running.push_back(id);
        }
        return view;
    }
};

TEST_CASE("a mark never hides a commit, however transactions and looks interleave", "[postgres]") {
    std::int64_t skipped_tickets = 0;
    for (unsigned seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        std::mt19937 dice{seed};
        Server server;
        const auto let_others_work = [&] {
            for (auto steps = dice() % 4; steps > 0; --steps) server.step(dice);
        };
        QueueMark mark;
        for (int look = 0; look < 100; ++look) {
            ServerView view = server.snapshot();
            const std::set<std::int64_t> seen = server.pending;
            let_others_work();
            view.drawn = server.drawn;
            let_others_work();
            view.next = server.next;
            const auto first = seen.empty() ? std::nullopt : std::optional{*seen.begin()};
            if (first <= mark.floor_in(view) && first) FAIL("the look starts above a commit that it should see");
            skipped_tickets += mark.floor_in(view);
            mark = mark.after(view, first, {});
            if (dice() % 4 != 0) std::erase_if(server.pending, [&](auto ticket) { return seen.contains(ticket); });
            let_others_work();
        }
    }
    CHECK(skipped_tickets > 200 * 100);
}

TEST_CASE("a mark is given up after a crash, a restore, a sequence that went back, and a minute", "[postgres]") {
    QueueMarks marks;
    const auto view_of = [&](bool witness_lives, std::int64_t identity, std::int64_t drawn) {
        return ServerView{.drawn = drawn, .epoch = marks.observe(marks.epoch(), witness_lives, identity, 7)};
    };
    const detail::SteadyClock::time_point start{};
    const auto suits = [&](bool witness_lives, std::int64_t identity, std::int64_t drawn, int seconds) {
        const QueueMark mark = QueueMark{}.after(view_of(false, 1, 50), {}, start);
        return mark.suits(view_of(witness_lives, identity, drawn), start + std::chrono::seconds{seconds});
    };
    CHECK(suits(true, 1, 50, 59));
    CHECK_FALSE(suits(false, 1, 50, 0));
    CHECK_FALSE(suits(true, 2, 50, 0));
    CHECK_FALSE(suits(true, 1, 49, 0));
    CHECK_FALSE(suits(true, 1, 50, 60));
}

}  // namespace weir::test::queue_marks
