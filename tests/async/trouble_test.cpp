// Failures of a whole transaction.

#include <soci/soci.h>

#include "async/helpers.hpp"

namespace weir::test::asynchronous::trouble {

TEST_CASE("a group whose outcome is unknown is not repeated, and fails what is behind it") {
    const bool performed = GENERATE(true, false);
    Gated db{{.group_calls_max = 2}};
    db.gate.fault = [&](int commit, const auto& proceed) {
        if (commit != 2 || performed) proceed();
        if (commit == 2) throw Error{Errc::unavailable, "injected", {}, Disposition::unknown};
    };
    db.occupy();
    auto first = db.writer.append("s", 1);
    auto second = db.writer.append("s", 2);
    auto behind = db.writer.append("s", 3);
    auto other = db.writer.append("t", 1);
    db.gate.open();
    CHECK(fates(first, second, behind, other) == "unavailable? unavailable? cancelled ok");
    CHECK(stored(db.shop, "s") == (performed ? "12" : ""));
}

TEST_CASE("a group that lost its connection before the commit is tried once more") {
    const int failures = GENERATE(1, 2);
    Gated db;
    db.gate.fault = [&](int commit, const auto& proceed) {
        if (commit > 1 && commit <= 1 + failures) throw Error{Errc::unavailable, "injected"};
        proceed();
    };
    db.occupy();
    auto first = db.writer.append("s", 1);
    auto second = db.writer.append("t", 1);
    db.gate.open();
    CHECK(fates(first, second) == (failures == 1 ? "ok ok" : "unavailable unavailable"));
    CHECK(db.gate.commits() == 3);
}

TEST_CASE("a group that is too large for the server is halved") {
    Gated db;
    db.gate.fault = [&](int commit, const auto& proceed) {
        if (commit == 2 || commit == 3) throw Error{Errc::unavailable, "injected", {{"cause", "too_large"}}};
        proceed();
    };
    db.occupy();
    std::vector<std::future<Receipt>> calls(8);
    for (auto& call : calls) call = db.writer.append("s", 1);
    db.gate.open();
    for (auto& call : calls) CHECK(fate(call) == "ok");
}

TEST_CASE("a call that breaks its transaction fails alone, with those behind it") {
    Gated db;
    db.database.reject_poison();
    db.occupy();
    std::vector<std::future<Receipt>> calls;
    for (int i = 0; i < 64; ++i)
        calls.push_back(db.writer.append(std::to_string(i % 32), i, {.kind = i == 5 ? "poison" : "fine"}));
    db.gate.open();
    for (std::size_t i = 0; i < calls.size(); ++i)
        CHECK(fate(calls[i]) == (i == 5 ? "storage" : i == 37 ? "cancelled" : "ok"));
    CHECK(db.gate.commits() <= 2 + (2 * 6));
}

}  // namespace weir::test::asynchronous::trouble
