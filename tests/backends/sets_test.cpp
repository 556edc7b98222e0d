// On PostgreSQL a plan's heads are locked and written as sets.

#include <soci/soci.h>

#include <future>

#include <weir/postgres.hpp>

#include "ledger/helpers.hpp"

namespace weir::test::sets {

using namespace contract;
using namespace std::chrono_literals;

enum class Sort : std::uint8_t { stream, document, fence };

/// A batch that locks the heads "a" and on, all in one way.
Batch<AnyBackend, JsonCodec> batch_over(const TestScope& scope, Sort sort, int count, std::int64_t version) {
    auto batch = scope.batch();
    for (int i = 0; i < count; ++i) {
        const std::string name(1, static_cast<char>('a' + i));
        if (sort == Sort::stream) batch.append(name, i);
        if (sort == Sort::fence) batch.observe(at(name, version));
        if (sort == Sort::document)
            version == absent ? batch.create("head", name, i) : batch.update("head", name, i, version);
    }
    if (sort == Sort::fence) batch.append("fenced", 1);
    return batch;
}

TEST_CASE("a plan's statements do not grow with its heads", "[postgres][direct]") {
    const Sort sort = GENERATE(Sort::stream, Sort::document, Sort::fence);
    const bool exist = GENERATE(false, true);
    CAPTURE(sort, exist);
    const Database db;
    const Engine engine = db.open();
    const auto statements = [&](int heads) {
        const TestScope scope = engine.scope(std::to_string(heads));
        if (exist) batch_over(scope, sort == Sort::fence ? Sort::document : sort, heads, absent).commit();
        const auto session = db.session();
        *session << "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; "
                    "SET auto_explain.log_nested_statements = on; SET auto_explain.log_level = notice; "
                    "SET log_min_messages = fatal";
        int count = 0;
        PQsetNoticeReceiver(
            detail::postgres::native_handle(*session),
            [](void* counter, const PGresult*) { ++*static_cast<int*>(counter); }, &count);
        const soci::transaction transaction{*session};
        batch_over(scope.in(*session), sort, heads, exist ? 1 : absent).commit();
        return count;
    };
    const int few = statements(3);
    CHECK(few > 3);
    CHECK(statements(26) == few);
}

TEST_CASE("a set is locked in order, whichever of its heads exist", "[postgres]") {
    const Sort sort = GENERATE(Sort::stream, Sort::document, Sort::fence);
    const bool first_exists = GENERATE(false, true);
    CAPTURE(sort, first_exists);
    const Database db;
    const TestScope shop = db.open().scope();
    const auto touch = [&](const TestScope& scope, const char* name) {
        if (sort == Sort::stream) return static_cast<void>(scope.append(name, 0));
        scope.get("head", name) ? scope.update("head", name, 0, scope.get("head", name)->version)
                                : scope.create("head", name, 0);
    };
    for (const char* name : {"b", "c", "d"}) touch(shop, name);
    if (first_exists) touch(shop, "a");
    Lent holder{db, shop};
    touch(holder.scope, "a");
    Lent waiter{db, shop};
    auto waiting = start([&] { batch_over(waiter.scope, sort, 4, 2).commit(); });
    db.await_lock_waiters(1);
    // It waits for the first, and so holds none of the others.
    for (const char* name : {"b", "c", "d"}) touch(holder.scope.with_timeout(500ms), name);
    if (!first_exists) touch(holder.scope, "a");
    holder.commit();
    CHECK(waiting.get() == "ok");
    waiter.commit();
    if (sort == Sort::stream) CHECK(seqs(shop.read("a").entries) == from_to(1, 3));
}

TEST_CASE("a set holds each of its heads until commit, present or absent", "[postgres]") {
    const Sort sort = GENERATE(Sort::stream, Sort::document, Sort::fence);
    const bool exist = GENERATE(false, true);
    CAPTURE(sort, exist);
    const Database db;
    const TestScope shop = db.open().scope();
    if (exist) batch_over(shop, sort == Sort::fence ? Sort::document : sort, 3, absent).commit();
    Lent holder{db, shop};
    batch_over(holder.scope, sort, 3, exist ? 1 : absent).commit();
    const TestScope rival = shop.with_timeout(100ms);
    CHECK(outcome_of([&] {
              sort == Sort::stream ? void(rival.append("c", 0))
              : exist              ? void(rival.remove("head", "c"))
                                   : void(rival.create("head", "c", 0));
          }) == "busy");
    if (sort == Sort::fence && exist)
        CHECK(
            rival.batch().observe(at("a", 1)).observe(at("b", 1)).observe(at("c", 1)).append("other", 1).try_commit());
    holder.commit();
    if (sort == Sort::fence && !exist) CHECK(db.integer("SELECT count(*) FROM @heads") == 1);
}

TEST_CASE("a set under a stale snapshot gives a retryable error", "[postgres]") {
    const Sort sort = GENERATE(Sort::stream, Sort::document, Sort::fence);
    const bool exist = GENERATE(false, true);
    CAPTURE(sort, exist);
    const Database db;
    const TestScope shop = db.open().scope();
    const Sort written = sort == Sort::fence ? Sort::document : sort;
    if (exist) batch_over(shop, written, 3, absent).commit();
    const auto session = db.session();
    const soci::transaction transaction{*session};
    *session << "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    batch_over(shop, written, 1, exist ? 1 : absent).commit();
    CHECK(ERROR_OF(batch_over(shop.in(*session), sort, 3, exist ? 1 : absent).commit()).code() ==
          Errc::serialization_failure);
}

}  // namespace weir::test::sets
