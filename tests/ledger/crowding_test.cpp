#include <soci/soci.h>

#include <atomic>
#include <future>
#include <latch>

#include "support/database.hpp"
#include "support/eventually.hpp"

namespace weir::test::crowding {

using namespace std::chrono_literals;

thread_local bool is_watched = false;

/// An engine on which a test steps into the commits of the threads that it watches.
struct Watched {
    Database db;
    std::function<void(const std::function<void()>&)> around_commit;
    TestScope scope = open();

    TestScope open() {
        AnyBackend::Options options = db.options();
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            operation == "commit" && is_watched ? around_commit(proceed) : proceed();
        };
        return Engine{options}.scope();
    }

    static std::future<void> watch(std::function<void()> work) {
        return std::async(std::launch::async, [work = std::move(work)] {
            is_watched = true;
            work();
        });
    }
};

TEST_CASE_METHOD(Watched, "a small call does not wait for a large one, and a large one is told what it waited for",
                 "[servers]") {
    std::latch inside{1};
    std::latch go_on{1};
    around_commit = [&](const auto& proceed) {
        inside.count_down();
        go_on.wait();
        proceed();
    };
    const Json large = std::string(1U << 20U, 'x');
    auto writing = watch([&] { scope.append("large", large); });
    inside.wait();
    CHECK_NOTHROW(scope.with_timeout(10s).append("small", 1));
    CHECK_THROWS_WITH(scope.with_timeout(500ms).append("other", large), !Catch::Contains("write lock"));
    go_on.count_down();
    writing.get();
}

TEST_CASE_METHOD(Watched, "callers of a held stream try it one at a time, outside the others' groups", "[servers]") {
    const bool in_batches = GENERATE(false, true);
    const auto session = db.session();
    soci::transaction holder{*session};
    scope.in(*session).append("held", 0);
    std::atomic<int> attempts = 0;
    std::atomic<int> at_server = 0;
    std::atomic<int> overlaps = 0;
    around_commit = [&](const auto& proceed) {
        ++attempts;
        if (++at_server > 1) ++overlaps;
        const std::shared_ptr<void> leave{nullptr, [&](void*) { --at_server; }};
        proceed();
    };
    std::vector<std::future<void>> callers;
    for (int caller = 0; caller < 20; ++caller) {
        callers.push_back(watch([&, caller] {
            auto batch = scope.batch();
            if (in_batches) batch.append(fmt::format("a{}", caller), 1);
            batch.append("held", 1).commit();
        }));
        if (caller == 0) REQUIRE(eventually([&] { return attempts >= 3; }));
    }
    for (const int seen = attempts; attempts < seen + 3;) CHECK(scope.append("free", 1).seq > 0);
    CHECK(overlaps == 0);
    holder.commit();
    for (auto& caller : callers) caller.get();
    CHECK(scope.stat("held", {.recount = true}).count == 21);
}

TEST_CASE("lent-out transactions leave half of the connections to other calls", "[servers]") {
    const Database db;
    const TestScope scope = db.open().scope();
    std::atomic<int> inside = 0;
    std::latch go_on{1};
    std::vector<std::future<void>> threads;
    for (int thread = 0; thread < 8; ++thread) {
        threads.push_back(std::async(std::launch::async, [&] {
            scope.transact([&](soci::session&, const TestScope&) {
                ++inside;
                go_on.wait();
            });
        }));
    }
    CHECK(eventually([&] { return inside == 8 || (inside == 4 && port_of(scope).is_awaited()); }));
    CHECK_NOTHROW(scope.with_timeout(5s).append("s", 1));
    CHECK(inside == 4);
    go_on.count_down();
    for (auto& thread : threads) thread.get();
    CHECK(inside == 8);
}

}  // namespace weir::test::crowding
