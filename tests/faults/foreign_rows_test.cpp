// Rows that a replica would not have written itself: with another site's times, from a later release, or forged.

#include <weir/ledger/detail/port_calls.hpp>
#include <weir/policies/detail/json_text.hpp>
#include <weir/replication/detail/frame.hpp>
#include <weir/replication/detail/marks.hpp>
#include <weir/replication/detail/sections.hpp>
#include <weir/storage/draft.hpp>

#include "retention/fixture.hpp"

namespace weir::test::retention::foreign_rows {

TEST_CASE("a relay keeps a deleted table's items for a reader whose first unread rows are newer than they") {
    // The larger number is more than `maintain` looks through.
    const int newer_rows = GENERATE(1, 501);
    CAPTURE(newer_rows);
    const Node source;
    const Node relay;
    Tables{source.shop}.create("people").put(object("id", "somebody"));
    Tables{source.shop}.remove("people");
    relay.keep.set_history({.superseded = 1h});
    relay.keep.register_replica("archive");
    relay.clock.advance(2h);
    auto batch = relay.shop.batch();
    for (int i = 0; i < newer_rows; ++i) batch.append(std::to_string(i), 1);
    batch.commit();
    sync(source.shop, relay.shop);

    relay.tidy();
    CHECK(relay.copies_of("somebody") > 0);
    relay.keep.acknowledge("archive", relay.feed.now().version());
    relay.tidy();
    CHECK(relay.copies_of("somebody") == 0);
}

void write_notice(const Node& node, const std::string& kind, const std::string& payload) {
    using namespace detail;
    const Address notices{Space::notice, kind, to_string(Site{node.shop}.id())};
    Plan plan{.name = "notice", .locks = {{notices}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        draft.append(notices, {.id = new_uuid(), .created_at = draft.now()},
                     draft.keep({.encoding = std::string{json_encoding}, .payload = payload}));
    };
    const auto& port = port_of(node.shop);
    port.commit(plan, port.call());
}

TEST_CASE("a notice of an unknown kind reaches a replica, and does not stop an erasure there") {
    const std::string payload = R"({"format": 7, "news": "from a later release"})";
    const Node source;
    const Node replica;
    write_notice(source, "novelty", payload);
    sync(source.shop, replica.shop);
    replica.fill("somebody", 1);

    replica.keep.erase_stream("somebody", {.forget_name = true});
    CHECK(replica.copies_of("somebody") == 0);
    const FeedPage notices = replica.feed.read({}, {.filter = {.types = {ChangeType::notice}}, .accept_loss = true});
    REQUIRE(notices.changes.size() == 2);
    CHECK(notices.changes[0].kind == "novelty");
    CHECK(notices.changes[0].bytes == payload);
    replica.check_sound();
}

/// A chunk with one run, of version 1 and stamp 7, and a right checksum.
std::string forge(const detail::Address& address, const std::vector<detail::EntryHeader>& headers,
                  const detail::Spot& from = {}, const detail::Spot& to = {1, 7}) {
    using namespace detail;
    std::string bytes(chunk_header_bytes, '\0');
    put_section(bytes, Section::run, RunSection{1, 7, 0, {}, address}.pack());
    for (const EntryHeader& header : headers) {
        const StoredEntry entry{header, header.state == EntryState::live ? Content{"", "json", "", "42"} : Content{}};
        put_section(bytes, Section::entry, EntrySection::pack_start(entry) + entry.content.payload);
    }
    put_section(bytes, Section::window, WindowSection{.site = new_uuid(), .ns = "shop", .from = from, .to = to}.pack());
    return seal_chunk(bytes, Compression::none);
}

TEST_CASE("a chunk whose window gives a version another stamp than its rows do is refused") {
    const auto inspect = [](const detail::Spot& from, const detail::Spot& to) {
        return inspect_chunk(forge(detail::stream_address("s"), {{.seq = 2}}, from, to));
    };
    CHECK(inspect({1, 7, false, 0, 1}, {1, 7}).rows == 1);
    // Applied, this one would leave a checkpoint that its own repeat contradicts.
    CHECK(ERROR_OF(inspect({}, {1, 8})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(inspect({1, 8, false, 0, 1}, {1, 7})).code() == Errc::invalid_argument);
}

TEST_CASE("a chunk cannot give a document revisions that verify would call broken") {
    using enum detail::EntryState;
    const Node replica;
    const Uuid id = detail::new_uuid();
    const auto apply = [&](const char* key, const std::vector<detail::EntryHeader>& revisions) {
        const std::string chunk = forge({detail::Space::document, "note", key}, revisions);
        return Replica{replica.shop, inspect_chunk(chunk).site}.apply(chunk);
    };
    const Timestamp now = replica.clock.now();
    CHECK(apply("sound", {{1, id, now, 1, live}, {2, id, now, 2, deleted}}).rows == 2);
    SECTION("one without a version") {
        CHECK(ERROR_OF(apply("d", {{1, id, now, 0, live}})).code() == Errc::invalid_argument);
    }
    SECTION("one that follows the same document's deletion") {
        CHECK(ERROR_OF(apply("d", {{1, id, now, 1, deleted}, {2, id, now, 2, live}})).code() == Errc::diverged);
    }
    replica.check_sound();
}

}  // namespace weir::test::retention::foreign_rows
