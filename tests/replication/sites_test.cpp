#include <weir/verify.hpp>

#include "nodes.hpp"

namespace weir::test::replication::sites {

TEST_CASE("two sites that write different streams sync both ways with no echo") {
    Node left;
    Node right;
    for (int round = 1; round <= 3; ++round) {
        left.write("left", 2, 10);
        right.write("right", 1, 10);
        CHECK(sync(left.json, right.json).rows == 2);
        CHECK(sync(right.json, left.json).rows == 1);
        CHECK((left.version() == 2 * round && right.version() == 2 * round));
    }
    CHECK(sync(left.json, right.json).rows == 0);
    // Without the filter the echo is sent, and dropped on arrival.
    left.write("left", 1, 10);
    sync(left.json, right.json);
    const std::vector<Chunk> echo = right.window({.since = left.replica_of(right).checkpoint()});
    CHECK(echo.at(0).rows == 1);
    CHECK(apply_all(left.replica_of(right), echo).rows == 0);
    CHECK(left.contents() == right.contents());
}

TEST_CASE("a version that comes by two routes lands once") {
    Node source;
    const Node relay;
    const Node target;
    source.write("s", 2, 10);
    source.json.create("k", "doc", 1);
    sync(source.json, relay.json);
    CHECK(sync(relay.json, target.json).rows == 3);
    source.json.update("k", "doc", 2, 1);
    CHECK(sync(source.json, target.json).rows == 1);
    sync(source.json, relay.json);
    CHECK(sync(relay.json, target.json).rows == 0);
    CHECK(target.contents() == source.contents());
    CHECK(target.site.writer("s") == source.site.id());
}

TEST_CASE("a replica can change its filter by starting again") {
    Node source;
    Node relay;
    const Node target;
    source.write("far", 1, 10);
    relay.write("near", 1, 10);
    sync(source.json, relay.json);
    CHECK(sync(relay.json, target.json, {.sites = SiteFilter::only(relay.site.id())}).rows == 1);
    CHECK(ERROR_OF(sync(relay.json, target.json)).code() == Errc::invalid_argument);
    target.replica_of(relay).forget_checkpoint();
    CHECK(sync(relay.json, target.json).rows == 1);
    CHECK(target.contents() == relay.contents());
}

TEST_CASE("a handover moves the right to write a stream, its annotations, or a document") {
    const Node first;
    const Node second;
    const Node third;
    first.json.append("s", 1);
    first.json.annotate("s", 1, "old", 0);
    first.json.create("k", "doc", 1);
    sync(first.json, second.json);
    CHECK(ERROR_OF(second.site.hand_over("s", third.site.id())).code() == Errc::foreign_writer);
    CHECK(ERROR_OF(first.site.hand_over("unknown", second.site.id())).code() == Errc::not_found);

    first.json.append("s", 2);
    for (int repeat = 0; repeat < 2; ++repeat) first.site.hand_over("s", second.site.id());
    first.site.hand_over("k", "doc", second.site.id());
    CHECK(ERROR_OF(first.json.append("s", 3)).code() == Errc::foreign_writer);
    CHECK(ERROR_OF(second.json.append("s", 3)).code() == Errc::foreign_writer);
    CHECK(sync(first.json, second.json).versions == 3);
    CHECK(second.json.append("s", 3).seq == 3);
    second.json.annotate("s", 1, "new", 1);
    second.json.update("k", "doc", 2, 1);

    sync(second.json, first.json);
    sync(second.json, third.json);
    CHECK(first.contents() == second.contents());
    CHECK(third.contents() == second.contents());
    CHECK((third.site.writer("s") == second.site.id() && third.site.writer("k", "doc") == second.site.id()));
    const auto notices = Feed{third.json}.read({}, {.filter = {.types = {ChangeType::notice}}}).changes;
    CHECK(HandoverNotice::parse(notices.at(0).bytes) == HandoverNotice{"", "s", first.site.id(), second.site.id(), 2});
    CHECK(verify(third.engine).ok());
}

TEST_CASE("a takeover is refused by a site that has more of the old writer's") {
    const Node lost;
    const Node heir;
    const Node level;
    lost.json.append("s", 1);
    sync(lost.json, heir.json);
    sync(lost.json, level.json);
    lost.json.append("s", "never replicated");
    heir.site.take_over("s");
    CHECK(ERROR_OF(sync(heir.json, lost.json)).code() == Errc::diverged);
    CHECK(heir.json.append("s", 2).seq == 2);
    sync(heir.json, level.json);
    CHECK(level.contents() == heir.contents());
    CHECK(ERROR_OF(sync(lost.json, level.json)).code() == Errc::diverged);
}

TEST_CASE("a source cannot take over a stream outside its prefix") {
    const Node hub;
    const Node device;
    hub.json.append("billing", 1);
    sync(hub.json, device.json);
    device.site.take_over("billing");
    CHECK(ERROR_OF(sync(device.json, hub.json, {.allowed_prefix = "device/"})).code() == Errc::permission_denied);
    CHECK(hub.site.writer("billing") == hub.site.id());
}

TEST_CASE("a filter that leaves out a stream's earlier writer gives a gap, not a skip") {
    const Node first;
    const Node second;
    const Node target;
    first.json.append("s", 1);
    first.site.hand_over("s", second.site.id());
    sync(first.json, second.json);
    second.json.append("s", 2);
    const SyncOptions only_second{.sites = SiteFilter::only(second.site.id())};
    CHECK(ERROR_OF(sync(second.json, target.json, only_second)).code() == Errc::gap);
    sync(first.json, target.json);
    sync(second.json, target.json, only_second);
    CHECK(target.contents() == second.contents());
}

TEST_CASE("a copy needs a site id of its own, and then goes its own way") {
    Node original;
    original.write("s", 1, 10);
    const Watermark before = original.exporter.first().end->watermark;
    Node copy{CopyOf{original.db}};
    CHECK_THAT(ERROR_OF(sync(original.json, copy.json)).what(), Catch::Matchers::ContainsSubstring("reset"));
    const Uuid id = copy.site.reset();
    CHECK((id == copy.site.id() && id != original.site.id()));
    CHECK(ERROR_OF(copy.exporter.first({.since = before})).code() == Errc::history_changed);
    copy.write("s", 1, 10);
    CHECK(ERROR_OF(sync(copy.json, original.json)).code() == Errc::diverged);
}

TEST_CASE("a copy can follow its original from where it was made") {
    Node original;
    Node downstream;
    original.write("s", 2, 10);
    original.engine.scope("other").append("t", 1);
    Node copy{CopyOf{original.db}};
    original.write("s", 1, 10);
    copy.site.reset({.follow_original = true});
    CHECK(ERROR_OF(copy.json.append("s", 0)).code() == Errc::foreign_writer);
    CHECK(Replica{copy.engine.scope("other"), original.site.id()}.checkpoint().version() == 1);
    CHECK(sync(original.json, copy.json).rows == 1);
    copy.write("own", 1, 10);
    CHECK(sync(copy.json, original.json).rows == 1);
    sync(copy.json, downstream.json);
    CHECK(downstream.site.writer("s") == original.site.id());
    CHECK(downstream.contents() == original.contents());
}

TEST_CASE("a restored site is told when its peer has versions of its own that it lacks") {
    Node site;
    const Node peer;
    const Node restored{CopyOf{site.db}};
    site.write("s", 1, 10);
    sync(site.json, peer.json);
    CHECK(ERROR_OF(apply_all(restored.replica_of(peer), peer.window())).code() == Errc::history_changed);
}

}  // namespace weir::test::replication::sites
