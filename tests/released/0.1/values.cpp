// What needs no database: errors, times, ids, calls, views and the defaults of options.

#include <chrono>
#include <ranges>
#include <stdexcept>
#include <type_traits>

#include <weir/changes.hpp>
#include <weir/consumers.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

static_assert(std::is_same_v<weir::Json, nlohmann::json> && std::is_same_v<weir::Tags, std::vector<std::string>>);
static_assert(std::is_same_v<weir::Timestamp, std::chrono::sys_time<std::chrono::microseconds>>);
static_assert(std::is_same_v<weir::Headers, std::map<std::string, std::string, std::less<>>>);
static_assert(std::is_same_v<weir::GroupStart, std::variant<weir::From, weir::FeedCursor>>);
static_assert(std::is_base_of_v<std::runtime_error, weir::Error> && weir::absent == -1);
static_assert(std::ranges::input_range<weir::PagedView<int>> && ranges::view_<weir::PagedView<int>>);
static_assert(weir::parse_time("1970-01-01T01:00:01+01:00") == weir::Timestamp{1s});
static_assert(weir::partition_of("", 256) == 0xc1 && weir::to_string(weir::Errc::busy) == "busy");

void errors_and_calls() {
    const weir::Error error{weir::Errc::timeout, "slow", weir::Details{{"a", "1"}}, weir::Disposition::unknown};
    CHECK(error.retryable() && std::string{error.what()} == "slow" && error.with("b", "2").details().size() == 2);
    CHECK(error.with(weir::Disposition::not_committed).disposition() == weir::Disposition::not_committed);
    CHECK(!weir::Outcome<int>{error} && *weir::Outcome<int>{7} == 7 && weir::Outcome<int>{7}.value() == 7);

    std::stop_source stop;
    const weir::Call call{.deadline = std::chrono::steady_clock::now() + 1h, .stop = stop.get_token(), .loan = nullptr};
    CHECK(!call.over() && call.remaining() > 1min && call.gave_up(weir::Errc::busy, "x").code() == weir::Errc::busy);
    stop.request_stop();
    CHECK(call.over() && call.gave_up(weir::Errc::busy, "x").code() == weir::Errc::cancelled);
}

void texts() {
    const std::string text = "00112233-4455-6677-8899-aabbccddeeff";
    const weir::Uuid id = weir::parse_uuid(text).value();
    CHECK(weir::to_string(id) == text && weir::format_as(id) == text && prints(id, text) && !weir::parse_uuid("x"));
    CHECK(weir::Uuid{} < id && id.view().size() == 16 && id.bytes[1] == 0x11);
    const weir::ManualClock clock{weir::Timestamp{1s}};
    clock.set(clock.now() + 1us);
    CHECK(weir::format_time(clock.now()) == "1970-01-01T00:00:01.000001Z");
    CHECK(prints(weir::Errc::gap, "gap") && prints(weir::Disposition::unknown, "unknown"));
    CHECK(prints(weir::ChangeType::item, "item") && prints(weir::ItemEvent::modify, "modify"));
    CHECK(prints(weir::Damage::bad_head, "bad_head"));
}

void views() {
    const weir::PagedView<int>::Fetch fetch = [next = 0](std::vector<int>& page) mutable {
        page = {++next};
        return next < 3;
    };
    const weir::PagedView<int> view{fetch};
    weir::PagedView<int>::Iterator at = view.begin();
    at++;
    CHECK(*at == 2 && count(view) == 3 && count(weir::PagedView<int>{}) == 0);
}

void defaults() {
    const weir::SqliteOptions sqlite;
    const weir::PostgresOptions postgres;
    CHECK(sqlite.prefix == "weir_" && sqlite.create && !sqlite.read_only &&
          sqlite.durability == weir::Durability::full);
    CHECK(postgres.schema == "weir" && postgres.create && postgres.durability == weir::Durability::full);
    CHECK(weir::EngineOptions{}.timeout == 30s && weir::EngineOptions{}.receipt_lifetime == 24h);
    CHECK(weir::Limits{}.record_bytes >= 16U << 20U && weir::Limits{}.batch_members >= 1'000);
    CHECK(weir::ReadOptions{}.limit == 1'000 && weir::WaitOptions{}.timeout == weir::Duration::max());
    CHECK(weir::GroupOptions{}.partitions == 8 && weir::RetryOptions{}.then == weir::OnFailure::stop);
    CHECK(weir::StreamOptions{}.retention == 24h && weir::TableOptions{}.partition_key == weir::KeyAttribute{"id"});
    CHECK(weir::HistoryPolicy{} == weir::HistoryPolicy{7 * 24h, 30 * 24h});
    const weir::Delivery delivery{weir::Change{.seq = 1}, std::nullopt, 2, 3, true};
    CHECK(delivery.seq == 1 && delivery.partition == 2 && delivery.attempt == 3 && delivery.replayed);
}

void check_values() {
    running = "values";
    errors_and_calls();
    texts();
    views();
    defaults();
}

}  // namespace released
