// Retention, erasure and verify.

#include <chrono>

#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

template <class Backend>
void trimming(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::Retention retention{shop};
    for (int i = 0; i < 5; ++i) shop.append("log", i);
    CHECK(retention.truncate("log", 2) == weir::Truncation{1, 2, 5});
    REFUSED(trimmed, shop.read("log", {.after = 0}));
    CHECK(shop.read("log", {.after = 0, .accept_loss = true}).loss == weir::Loss{"log", 1, 1});

    const weir::RetentionPolicy policy{
        .prefix = "log", .max_age = 24h, .max_entries = 1, .max_bytes = 4096, .forget_after = 48h};
    retention.set_policy(policy);
    retention.set_cap({.refuse_above = 1'000, .drop_oldest_above = 900});
    retention.set_history({.superseded = 1h, .delete_markers = std::nullopt});
    CHECK(retention.policies() == std::vector{policy} && retention.cap() == weir::ByteCap{1'000, 900});
    CHECK(retention.history() == weir::HistoryPolicy{1h, {}} && retention.bytes_used() == shop.stat("log").bytes);
    REFUSED(quota_exceeded, shop.append("log", std::string(2'000, 'x')));

    retention.register_replica("central", 24h);
    retention.acknowledge("central", 2);
    retention.limit_hold(weir::Holder::replica, "central", 48h);
    const weir::Hold hold = retention.holds().at(0);
    CHECK(hold.holder == weir::Holder::replica && hold.version == 2 && hold.behind == 3 && hold.time_limit == 48h);
    const weir::Maintenance held = retention.maintain({.rows = 100'000, .time = 1min});
    CHECK(held.entries_removed == 1 && held.held_by.contains("replica central"));
    CHECK(retention.drop_hold(weir::Holder::replica, "central") && !retention.drop_hold(weir::Holder::group, "none"));
    while (retention.maintain().more) {
    }
    CHECK(shop.stat("log").count == 1 && retention.remove_policy("log"));
}

template <class Backend>
void erasure(const Database<Backend>& db) {
    const weir::StreamEngine<Backend> engine{db.options()};
    const weir::Scope<Backend> shop = engine.scope("shop");
    const weir::Retention retention{shop};
    const weir::Table table = weir::Tables{shop}.create("people");
    shop.batch()
        .append("a", 1)
        .append("b", 1)
        .append("c", 1)
        .create("k", "d", 1)
        .add(table.putting({{"id", "e"}}))
        .commit();

    const weir::Erased erased = retention.erase_entry("a", 1);
    CHECK(erased.found && erased.finished && shop.read("a").entries.at(0).erased);
    CHECK(retention.erase_stream("b", {.forget_name = true}).found && shop.stat("b").head_seq == 0);
    CHECK(retention.erase_document("k", "d").found && !shop.get("k", "d"));
    CHECK(retention.erase_item("people", {{"id", "e"}}).found && !table.get({{"id", "e"}}));
    CHECK(retention.erase_namespace().finished && shop.read("c").entries.at(0).erased);
    const weir::FeedPage page = weir::Feed{shop}.read({}, {.filter = {.types = {weir::ChangeType::notice}}});
    const weir::ErasureNotice notice = weir::ErasureNotice::parse(page.changes.at(1).bytes);
    CHECK(notice.target == weir::ErasureTarget::stream && notice.is_about("b") && !notice.is_about("a"));
    CHECK(weir::ErasureNotice::parse(notice.to_string()) == notice);

    int pages = 0;
    const weir::VerifyReport report = weir::verify(
        shop, {.problems_max = 1, .heads_per_pass = 100, .on_progress = [&](const weir::VerifyReport&) { ++pages; }});
    CHECK(report.ok() && report.problems.empty() && report.entries > 0 && pages > 0);
    CHECK(weir::verify(engine).ok() && weir::verify(engine).namespaces == 1);
}

void check_retention() {
    EVERYWHERE(trimming);
    EVERYWHERE(erasure);
}

}  // namespace released
