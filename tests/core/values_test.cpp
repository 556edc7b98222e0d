#include <set>
#include <string>

#include <weir/core/call.hpp>
#include <weir/core/detail/deadline.hpp>
#include <weir/core/limits.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>

#include "core/thrown.hpp"
#include "support/catch.hpp"

namespace weir::test::values {

using namespace std::string_literals;

std::string normalized(std::string_view text) {
    const auto time = parse_time(text);
    return time ? format_time(*time) : "refused";
}

TEST_CASE("a time is written in UTC with six digits of fraction") {
    CHECK(format_time(Timestamp{}) == "1970-01-01T00:00:00.000000Z");
    CHECK(format_time(Timestamp{Duration{-1}}) == "1969-12-31T23:59:59.999999Z");
    CHECK(format_time(Timestamp{Duration{1'517'363'399'650'001}}) == "2018-01-31T01:49:59.650001Z");
}

TEST_CASE("RFC 3339 times are read with their offsets") {
    CHECK(normalized("2024-02-29t23:30:00.5-01:00") == "2024-03-01T00:30:00.500000Z");
    CHECK(normalized("2024-01-01 00:00:00+05:45") == "2023-12-31T18:15:00.000000Z");
    CHECK(normalized("2024-01-01T00:00:00.1234569999999999999999999z") == "2024-01-01T00:00:00.123456Z");
    CHECK(normalized("2016-12-31T23:59:60Z") == "2017-01-01T00:00:00.000000Z");
    for (const char* edge : {"0000-01-01T00:00:00.000000Z", "9999-12-31T23:59:59.999999Z"})
        CHECK(normalized(edge) == edge);
}

TEST_CASE("anything else is no time") {
    for (const char* bad :
         {"2023-02-29T00:00:00Z", "2024-13-01T00:00:00Z", "2024-01-00T00:00:00Z", "2024-01-01T24:00:00Z",
          "2024-01-01T00:60:00Z", "2024-01-01T00:00:61Z", "2024-01-01T00:00:00.Z", "2024-01-01T00:00:00+0100",
          "2024-01-01T00:00:00+24:00", "2024-01-01T00:00:00+01:60", "2024-01-01T00:00:00Z ", "2024-01-01_00:00:00Z",
          "2024-1-1T00:00:00Z"}) {
        CAPTURE(bad);
        CHECK(!parse_time(bad));
    }
    const std::string whole = "2024-01-01T00:00:00.25+01:00";
    for (std::size_t size = 0; size < whole.size(); ++size) CHECK(!parse_time(whole.substr(0, size)));
}

TEST_CASE("new ids are distinct, of version 4, and survive their text form") {
    // More than one call for random bytes gives.
    const std::vector<Uuid> ids = detail::new_uuids(100);
    CHECK(std::set<Uuid>(ids.begin(), ids.end()).size() == 100);
    for (const Uuid& id : ids) {
        const std::string text = to_string(id);
        CHECK(text[14] == '4');
        CHECK("89ab"s.find(text[19]) != std::string::npos);
        CHECK(parse_uuid(text) == id);
    }
}

TEST_CASE("an id is read in either case, and sorts like its text") {
    const std::string text = "80e3e456-e89b-42d3-a456-426614174000";
    CHECK(to_string(parse_uuid("80E3E456-E89B-42D3-A456-426614174000").value()) == text);
    CHECK(parse_uuid("7f" + text.substr(2)).value() < parse_uuid(text).value());
    for (const std::string& bad :
         {""s, text + "0", text.substr(1), "g" + text.substr(1), std::string(36, '0'), std::string(36, '-')}) {
        CHECK(!parse_uuid(bad));
    }
    CHECK(THROWN(detail::uuid_from_bytes("short")).value().code() == Errc::corrupt);
}

TEST_CASE("a limit admits its own value, and its refusal gives both numbers") {
    CHECK(!THROWN(detail::require_within(100, 100, "fences")));
    const Error error = THROWN(detail::require_within(101, 100, "fences")).value();
    CHECK(error.what() == "fences: 101 is over the limit of 100"s);
    CHECK(error.details() == Details{{"limit", "100"}, {"size", "101"}});
    CHECK(error.disposition() == Disposition::not_committed);
    CHECK(!error.retryable());
}

TEST_CASE("each code has a name of its own") {
    std::set<std::string_view> names;
    for (int code = 0; code <= static_cast<int>(Errc::storage); ++code)
        names.insert(to_string(static_cast<Errc>(code)));
    CHECK(names.size() == static_cast<std::size_t>(Errc::storage) + 1);
    CHECK(to_string(Errc::secret_detected) == "secret_detected");
    CHECK(to_string(Errc::trimmed) == "trimmed");
    CHECK(to_string(Errc::storage) == "storage");
    CHECK(to_string(static_cast<Errc>(200)).empty());
}

TEST_CASE("the codes keep the numbers that are stored") {
    CHECK(static_cast<int>(Errc::unknown_op) == 9);
    CHECK(static_cast<int>(Errc::key_ambiguous) == 11);
    CHECK(static_cast<int>(Errc::callback_failed) == 29);
    CHECK(static_cast<int>(Errc::storage) == 41);
}

TEST_CASE("adding a detail to an error keeps its doubt") {
    const Error lost{Errc::unavailable, "lost", {{"a", "1"}}, Disposition::unknown};
    CHECK(lost.with("b", "2").disposition() == Disposition::unknown);
    CHECK(lost.with("b", "2").details() == Details{{"a", "1"}, {"b", "2"}});
    CHECK(lost.details().size() == 1);
    CHECK(lost.retryable());
}

TEST_CASE("what a user's callable throws is nested, and stays out of the message") {
    const auto hook = [] { throw std::out_of_range{"private"}; };
    try {
        detail::call_user("a hook", hook);
        FAIL("nothing was thrown");
    } catch (const Error& error) {
        CHECK(error.code() == Errc::callback_failed);
        CHECK_THAT(error.what(), !Catch::Matchers::ContainsSubstring("private"));
        CHECK_THROWS_AS(std::rethrow_if_nested(error), std::out_of_range);
    }
}

TEST_CASE("a deadline saturates, and a stop outranks it") {
    CHECK(!Call{detail::deadline_after(Duration::max())}.over());
    std::stop_source stop;
    const Call past{detail::deadline_after(Duration::min()), stop.get_token()};
    CHECK(past.over());
    CHECK(past.remaining() == Duration{0});
    CHECK(past.gave_up(Errc::busy, "a lock").code() == Errc::busy);
    stop.request_stop();
    CHECK(past.gave_up(Errc::busy, "a lock").code() == Errc::cancelled);
}

}  // namespace weir::test::values
