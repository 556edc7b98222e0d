#include "ledger/helpers.hpp"

namespace weir::test::contract::documents {

using namespace std::chrono_literals;
using Fences = std::vector<Fence>;

Fences absences(int count) {
    Fences fences;
    for (int i = 0; i < count; ++i) fences.push_back(at(fmt::format("unused-{}", i), absent));
    return fences;
}

Names spelled_all(const std::vector<Outcome<MemberReceipt>>& outcomes) {
    Names all;
    for (const auto& outcome : outcomes) {
        all.push_back(outcome ? fmt::format("#{} v{}", outcome->seq, outcome->version) : spelled(outcome.error()));
    }
    return all;
}

TEST_CASE("create makes version 1 of a free key only, and update needs a holder") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const DocumentReceipt created = shop.create("head", "k", nullptr);
    CHECK(created.version == 1);
    CHECK(REFUSAL_OF(shop.create("head", "k", nullptr)) ==
          "key_conflict existing_id=" + to_string(created.id) + " key=k");
    CHECK(REFUSAL_OF(shop.update("head", "other", 1, 1)) == "stream_write_not_found key=other");
    CHECK_INVALID("expected_version", shop.update("head", "k", 1, 0));
    CHECK_INVALID("kind", shop.create("", "k", 1));
    CHECK(shop.get("head", "k").value().doc.is_null());
    CHECK(!shop.get("head", "other"));
    CHECK(fixture.database.integer("SELECT count(*) FROM @heads") == 1);
}

TEST_CASE("an update with equal content raises the version and the time, though the clock stands or falls") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const DocumentReceipt first = shop.create("head", "k", "same");
    CHECK(shop.update("head", "k", "same", 1) == DocumentReceipt{first.id, 2, first.updated_at + 1us});
    fixture.clock.advance(-1h);
    const DocumentReceipt third = shop.update("head", "k", "same", 2);
    CHECK(third == DocumentReceipt{first.id, 3, first.updated_at + 2us});
    const Document stored = shop.get("head", "k").value();
    CHECK(DocumentReceipt{stored.id, stored.version, stored.updated_at} == third);
    CHECK((stored.created_at == first.updated_at));
    CHECK(REFUSAL_OF(shop.update("head", "k", "same", 2)) == "version_conflict current_version=3 expected_version=2");
}

TEST_CASE("tags survive an update that omits them, and an empty list clears them") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const auto tags = [&] { return shop.get("head", "k").value().tags; };
    shop.create("head", "k", 1, {.tags = Tags{"a", "b"}});
    shop.update("head", "k", 2, 1);
    CHECK(tags() == Tags{"a", "b"});
    shop.update("head", "k", 3, 2, {.tags = Tags{"kind:" + std::string(64, 'v')}});
    CHECK(tags().size() == 1);
    CHECK_INVALID("65", shop.update("head", "k", 4, 3, {.tags = Tags{"kind:" + std::string(65, 'v')}}));
    shop.update("head", "k", 4, 3, {.tags = Tags{}});
    CHECK(tags().empty());
}

TEST_CASE("deleting frees the key, and the next holder has a new id at version 1") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const DocumentReceipt first = shop.create("head", "k", 1, {.tags = Tags{"old"}});
    CHECK(REFUSAL_OF(shop.remove("head", "k", {.expected_version = 2})) ==
          "version_conflict current_version=1 expected_version=2");
    CHECK(shop.remove("head", "k", {.expected_version = 1}).id == first.id);
    CHECK(!shop.get("head", "k"));
    CHECK(REFUSAL_OF(shop.remove("head", "k")) == "stream_write_not_found key=k");
    CHECK(REFUSAL_OF(shop.update("head", "k", 1, 2)) == "stream_write_not_found key=k");
    shop.create("head", "k", 2);
    const Document second = shop.get("head", "k").value();
    CHECK((second.id != first.id && second.version == 1 && second.tags.empty()));
}

TEST_CASE("a key without a kind finds its one holder, and is ambiguous among several") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.batch().create("order", "k", 1).create("head", "k", 2).create("cart", "other", 3).append("k", 4).commit();
    CHECK(REFUSAL_OF(shop.find("k")) == "key_ambiguous key=k kinds=head,order");
    shop.remove("head", "k");
    CHECK(shop.find("k").value().kind == "order");
    CHECK(!shop.find("unknown"));
}

TEST_CASE("documents are listed by kind and prefix, past deleted keys and within the byte limit") {
    const Shop fixture{{.limits = {.page_bytes = 250}}};
    const auto& shop = fixture.shop;
    for (const char* key : {"é3", "é1", "é2", "éé", "é4", "e", "ê"}) shop.create("order", key, sized(100));
    shop.batch().create("orders", "é5", 1).remove("order", "é1").remove("order", "é2").commit();
    for (const std::int64_t limit : {1, 2, 1'000}) {
        Names keys;
        for (const Document& found : shop.documents("order", {.prefix = "é", .limit = limit}))
            keys.push_back(found.key);
        CHECK(keys == Names{"é3", "é4", "éé"});
    }
    const DocumentList page = shop.list_documents("order", {.after = "é2"});
    REQUIRE(page.documents.size() == 2);
    CHECK(page.documents[0].doc == sized(100));
    CHECK(page.next_after.value() == "é4");
}

TEST_CASE("a current fence admits a write and leaves its document alone; a stale or missing one refuses") {
    const Database database;
    const auto shop = database.open().scope("shop");
    shop.create("head", "lease", 1);
    const DocumentReceipt lease = shop.update("head", "lease", 2, 1);
    CHECK(shop.append("s", 1, {.fence = at("lease", 2)}).seq == 1);
    shop.create("head", "k", 1, {.fence = at("lease", 2)});
    CHECK((shop.get("head", "lease").value().updated_at == lease.updated_at));

    const std::string stale = "fence_conflict current_version=2 expected_version=1 key=lease";
    CHECK(REFUSAL_OF(shop.append("s", 2, {.expected_seq = 9, .fence = at("lease", 1)})) == stale);
    CHECK(REFUSAL_OF(shop.create("head", "k", 1, {.fence = at("lease", 1)})) == stale);
    CHECK(REFUSAL_OF(shop.update("head", "k", 1, 1, {.fence = at("lease", 1)})) == stale);
    CHECK(REFUSAL_OF(shop.remove("head", "k", {.fence = at("lease", 1)})) == stale);
    CHECK(REFUSAL_OF(shop.append("s", 2, {.fence = at("gone", 1)})) == "fence_conflict expected_version=1 key=gone");
    CHECK(whole_feed(shop) == "1:head/lease@1! 2:head/lease@2! 3:s#1! 4:head/k@1!");
}

TEST_CASE("a list reports its first failure with an index, even a list of one") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "k", 1);
    CHECK(REFUSAL_OF(shop.append("s", 1, {.fences = Fences{at("k", 1), at("z", 1), at("a", 1)}})) ==
          "fence_conflict expected_version=1 index=1 key=z");
    CHECK(REFUSAL_OF(shop.append("s", 1, {.fences = Fences{at("z", 1)}})) ==
          "fence_conflict expected_version=1 index=0 key=z");
    CHECK(REFUSAL_OF(shop.batch().append("s", 1).observe(at("k", 1)).observe(at("k", absent)).commit()) ==
          "version_conflict current_version=1 index=1 key=k");
    CHECK(REFUSAL_OF(shop.batch().append("s", 1).observe(at("z", 3)).commit()) ==
          "version_conflict expected_version=3 index=0 key=z");
}

TEST_CASE("absence holds for an unused key, a deleted key and another kind's key, and leaves no trace") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.batch().create("head", "deleted", 1).create("order", "other-kind", 1).create("head", "held", 1).commit();
    shop.remove("head", "deleted");
    for (const char* key : {"unused", "deleted", "other-kind"}) shop.append("s", 1, {.fence = at(key, absent)});
    CHECK(shop.stat("s").head_seq == 3);
    CHECK(REFUSAL_OF(shop.append("s", 1, {.fence = at("held", absent)})) ==
          "fence_conflict current_version=1 expected_version=absent key=held");
    CHECK(fixture.database.integer("SELECT count(*) FROM @heads") == 4);
}

TEST_CASE("a fence of a bad shape is invalid") {
    const Shop fixture;
    const auto fenced = [&](Fences fences) { return fixture.shop.append("s", 1, {.fences = std::move(fences)}); };
    CHECK_INVALID("empty", fenced({}));
    CHECK_INVALID("0 and 2", fenced({at("k", absent), at("j", absent), at("k", absent)}));
    CHECK_INVALID("version", fenced({at("k", 0)}));
    CHECK_INVALID("version", fenced({Fence{.kind = "head", .key = "k"}}));
    CHECK_INVALID("positive version", fenced({Fence{.kind = "head", .key = "k", .version = absent, .id = Uuid{}}}));
    CHECK_INVALID("positive version",
                  fenced({Fence{.kind = "head", .key = "k", .version = absent, .live_until = "at"}}));
    CHECK_INVALID("live_until", fenced({Fence{.kind = "head", .key = "k", .version = 1, .live_until = ""}}));
    CHECK_INVALID("101 is over the limit of 100", fenced(Fences(101)));
    CHECK_INVALID("either", fixture.shop.append("s", 1, {.fence = at("k", absent), .fences = absences(1)}));
    CHECK(fenced(absences(100)).seq == 1);
}

TEST_CASE("neither a fence without a kind nor absent outside a fence lets a write through") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("recall", "tea", 1);
    CHECK_INVALID("kind", shop.append("s", 1, {.fence = Fence{.key = "tea", .version = absent}}));
    CHECK_INVALID("expected_version", shop.remove("recall", "tea", {.expected_version = absent}));
    CHECK(ERROR_OF(shop.append("s", 1, {.expected_seq = absent})).code() == Errc::seq_conflict);
}

TEST_CASE("a pinned id tells a re-created document from the one that was read") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const Uuid old_id = shop.create("head", "k", 1).id;
    const auto pinned = [&](std::int64_t version) {
        return shop.append("s", 1, {.fence = Fence{.kind = "head", .key = "k", .version = version, .id = old_id}});
    };
    CHECK(pinned(1).seq == 1);
    shop.remove("head", "k");
    CHECK(REFUSAL_OF(pinned(1)) == "fence_conflict expected_version=1 key=k");
    const Uuid new_id = shop.create("head", "k", 1).id;
    CHECK(shop.append("s", 1, {.fence = at("k", 1)}).seq == 2);
    for (const std::int64_t version : {1, 7}) {
        CHECK(REFUSAL_OF(pinned(version)) ==
              fmt::format("identity_conflict current_id={} id={} key=k kind=head version={}", to_string(new_id),
                          to_string(old_id), version));
    }
}

TEST_CASE("live_until admits a write until the very microsecond of its deadline") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "k", Json::parse(R"({"lease": {"until": "2030-01-01T02:00:01+02:00"}})"));
    const Fence fence{.kind = "head", .key = "k", .version = 1, .live_until = "lease.until"};
    fixture.clock.advance(1s - 1us);
    CHECK(shop.append("s", 1, {.fence = fence}).seq == 1);
    fixture.clock.advance(1us);
    CHECK(REFUSAL_OF(shop.append("s", 2, {.fence = fence})) ==
          "expired field=lease.until key=k kind=head now=2030-01-01T00:00:01.000000Z "
          "value=\"2030-01-01T02:00:01+02:00\" version=1");
    CHECK(ERROR_OF(shop.batch().append("s", 2).observe(fence).commit()).details().at("index") == "0");
}

TEST_CASE("the database's own clock judges deadlines and leases") {
    const Database database;
    const auto shop = database.open().scope("shop");
    Json deadlines = Json::object();
    const Timestamp now = shop.append("s", 0).created_at;
    deadlines["past"] = format_time(now - 1s);
    deadlines["future"] = format_time(now + 10min);
    shop.create("head", "k", deadlines);
    CHECK(shop.append("s", 1, {.fence = Fence{.kind = "head", .key = "k", .version = 1, .live_until = "future"}}).seq ==
          2);
    CHECK(
        ERROR_OF(shop.append("s", 1, {.fence = Fence{.kind = "head", .key = "k", .version = 1, .live_until = "past"}}))
            .code() == Errc::expired);
    const Lease brief = shop.acquire("job", "me", 1us);
    await([&] { return shop.append("tick", 1).created_at > brief.expires_at; });
    CHECK(ERROR_OF(shop.append("s", 1, {.lease = brief})).code() == Errc::expired);
}

TEST_CASE("an unreadable deadline shows its type, never its value") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "k", Json::parse(R"({"null": null, "number": 4102444800, "object": {}, "boolean": true,
        "local": "2099-01-01T00:00:00", "list": ["2099-01-01T00:00:00Z"], "a": {"": {"b": "2099-01-01T00:00:00Z"}}})"));
    const Details types{{"missing", "absent"},  {"null", "null"},    {"number", "number"}, {"object", "object"},
                        {"boolean", "boolean"}, {"local", "string"}, {"list", "array"},    {"list.0", "absent"},
                        {"a..b", "absent"},     {"local.", "absent"}};
    for (const auto& type : types) {
        const Error error = ERROR_OF(shop.append("s", 1, {.fence = Fence{"head", "k", 1, {}, type.first}}));
        CHECK(spelled(error) == fmt::format("live_until_unreadable field={} key=k kind=head value_type={} version=1",
                                            type.first, type.second));
        CHECK(std::string{error.what()}.find("2099") == std::string::npos);
    }
    CHECK(ERROR_OF(shop.batch().append("s", 1).observe({"head", "k", 1, {}, ""}).commit()).code() ==
          Errc::live_until_unreadable);
}

TEST_CASE("a member's refusal undoes an atomic batch, and is that member's own result otherwise") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "k", "before");
    auto batch = shop.batch();
    batch.update("head", "k", "after", 1).append("s", 1, {.expected_seq = 2}).append("s", 2).create("head", "new", 3);

    CHECK(REFUSAL_OF(batch.commit()) == "seq_conflict expected_seq=2 member=1 next_seq=1 stream=s");
    CHECK(batch.try_commit().error().code() == Errc::seq_conflict);
    CHECK(whole_feed(shop) == "1:head/k@1!");
    CHECK(shop.get("head", "k").value().doc == "before");

    CHECK(spelled_all(batch.commit_each()) ==
          Names{"#0 v2", "seq_conflict expected_seq=2 next_seq=1 stream=s", "#1 v0", "#0 v1"});
    CHECK(whole_feed(shop) == "1:head/k@1! 2:head/k@2! 3:s#1! 4:head/new@1!");
}

TEST_CASE("an atomic batch is one version, in which each expected_seq counts the members before it") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    auto batch = shop.batch();
    batch.append("s", 1, {.expected_seq = 1}).append("t", 2).create("head", "k", 3).append("s", 4, {.expected_seq = 2});
    const auto receipt = batch.try_commit();
    CHECK(seqs(receipt->members) == Numbers{1, 1, 0, 2});
    CHECK(receipt->members.at(2).id == shop.get("head", "k").value().id);
    CHECK(receipt->members.at(3).id == shop.read("s").entries.at(1).id);
    CHECK(whole_feed(shop) == "1:s#1 1:t#1 1:head/k@1 1:s#2!");
}

TEST_CASE("fences see the state before an atomic batch, and earlier members' commits otherwise") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    shop.create("head", "lease", 1);
    const auto renewing = [&](std::int64_t version) {
        return shop.batch().update("head", "lease", 0, version).append("s", 1, {.fence = at("lease", version)});
    };
    CHECK(renewing(1).fence(at("lease", 1)).commit().members.size() == 2);
    CHECK(spelled_all(renewing(2).commit_each()) ==
          Names{"#0 v3", "fence_conflict current_version=3 expected_version=2 key=lease"});
}

TEST_CASE("a batch checks its fence, then observations, then all member fences, then members") {
    const Shop fixture;
    auto batch = fixture.shop.batch();
    batch.append("s", 1, {.expected_seq = 9}).update("head", "missing", 1, 1);
    CHECK(REFUSAL_OF(batch.commit()) == "seq_conflict expected_seq=9 member=0 next_seq=1 stream=s");
    batch.append("s", 1, {.fence = at("member", 1)});
    CHECK(REFUSAL_OF(batch.commit()) == "fence_conflict expected_version=1 key=member member=2");
    batch.observe(at("observed", 1));
    CHECK(REFUSAL_OF(batch.commit()) == "version_conflict expected_version=1 index=0 key=observed");
    batch.fence(at("whole", 1));
    CHECK(REFUSAL_OF(batch.commit()) == "fence_conflict expected_version=1 key=whole");
}

TEST_CASE("a batch of a bad shape is invalid, and is thrown even by try_commit") {
    const Shop fixture;
    const auto& shop = fixture.shop;
    const auto one = [&] { return shop.batch().create("head", "k", 1); };
    CHECK_INVALID("no members", shop.batch().try_commit());
    CHECK_INVALID("no members", shop.batch().commit_each());
    CHECK_INVALID("member 1", one().update("head", "k", 2, 1).commit());
    CHECK_INVALID("member 1", one().remove("head", "k").commit_each());
    CHECK_INVALID("atomic", one().fence(at("j", absent)).commit_each());
    CHECK_INVALID("atomic", one().observe(at("j", absent)).commit_each());
    CHECK_INVALID("atomic", one().under({.name = "job"}).commit_each());
    CHECK_INVALID("atomic", one().idempotency_key("key").commit_each());
    CHECK_INVALID("one fence", one().fence(at("j", absent)).fence(at("i", absent)).commit());
    CHECK_INVALID("idempotency", one().append("s", 1, {.idempotency_key = "key"}).commit());
    CHECK(whole_feed(shop).empty());
}

TEST_CASE("1000 members, 100 observations and 100 fences pass; one more of any takes no lock") {
    const Database database;
    std::atomic<int> commits = 0;
    const auto shop = intercepted(database, counting("commit", commits)).scope("shop");
    const auto batch_of = [&](int members, int observations, int member_fences) {
        auto batch = shop.batch();
        batch.fence(at("whole", absent)).append("s", 0, {.fences = absences(member_fences)});
        for (int i = 1; i < members; ++i) batch.append(fmt::format("s{}", i % 10), i);
        for (const Fence& fence : absences(observations)) batch.observe(fence);
        return batch.commit();
    };
    CHECK(REFUSAL_OF(batch_of(1'001, 100, 99)) == "invalid_argument limit=1000 size=1001");
    CHECK(REFUSAL_OF(batch_of(1'000, 101, 99)) == "invalid_argument limit=100 size=101");
    CHECK(REFUSAL_OF(batch_of(1'000, 100, 100)) == "invalid_argument limit=100 size=101");
    CHECK(commits == 0);
    CHECK(batch_of(1'000, 100, 99).members.size() == 1'000);
    CHECK(commits == 1);
}

TEST_CASE("a chain on a temporary batch, and its outcome, outlive their statement") {
    const Shop fixture;
    auto&& batch = fixture.shop.batch().append("s", 1).create("head", "k", 1);
    STATIC_REQUIRE(std::is_same_v<decltype(fixture.shop.batch().append("s", 1)), decltype(fixture.shop.batch())>);
    CHECK(&batch.append("s", 2) == &batch);
    std::int64_t seqs = 0;
    for (const MemberReceipt& member : (*batch.try_commit()).members) seqs += member.seq;
    CHECK(seqs == 3);
    const Error& again = batch.try_commit().error();
    CHECK(again.code() == Errc::key_conflict);
}

}  // namespace weir::test::contract::documents
