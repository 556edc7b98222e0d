#include <weir/changes.hpp>
#include <weir/replication/detail/prefixes.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "nodes.hpp"

namespace weir::test::replication::prefixes {

using Names = std::vector<std::string>;

bool spells(const std::vector<Chunk>& chunks, std::string_view text) {
    return std::any_of(chunks.begin(), chunks.end(),
                       [&](const Chunk& chunk) { return chunk.bytes.find(text) != std::string::npos; });
}

std::vector<ErasureNotice> erasures_at(const Node& node) {
    std::vector<ErasureNotice> notices;
    for (const Change& change : Feed{node.json}.read({}, {.filter = {.types = {ChangeType::notice}}}).changes) {
        if (change.kind == "erasure" && !change.erased) notices.push_back(ErasureNotice::parse(change.bytes));
    }
    return notices;
}

TEST_CASE("an export under a prefix has its streams, documents and annotations, and no byte of anything else") {
    Node hub;
    const Node device;
    const Node other;
    hub.json.batch()
        .append("a/s", 1)
        .append("b/secret", "secret")
        .create("k", "a/doc", 1)
        .create("k", "secret", 1)
        .commit();
    hub.write("a/large", 1, 10'000);
    hub.write("secret-large", 1, 10'000);
    hub.json.annotate("a/s", 1, "seen", 0);
    hub.json.annotate("b/secret", 1, "secret", 0);
    const auto table = Tables{hub.json}.create("secrets");
    table.put({{"id", "a/secret"}});
    Retention{hub.json}.erase_item("secrets", {{"id", "a/secret"}});
    Retention{hub.json}.erase_entry("b/secret", 1);
    Retention{hub.json}.erase_document("k", "secret");
    hub.site.hand_over("secret-large", other.site.id());
    hub.site.hand_over("a/s", device.site.id());

    const std::vector<Chunk> chunks = hub.window({.chunk_bytes = GENERATE(4'096U, 1U << 20U), .prefix = "a/"});
    CHECK_FALSE(spells(chunks, "secret"));
    CHECK(inspect_chunk(chunks.at(0).bytes).prefix == "a/");
    const Applied applied = apply_all(device.replica_of(hub, {.allowed_prefix = "a/"}), chunks);
    CHECK((applied.rows == 5 && applied.checkpoint.version() == hub.version() && applied.checkpoint.consistent()));
    CHECK(device.bytes.read("a/large").entries.at(0).record == hub.bytes.read("a/large").entries.at(0).record);
    CHECK(device.json.append("a/s", 2).seq == 2);
    CHECK(verify(device.engine).ok());
}

TEST_CASE("no table lies under a prefix, whatever its name") {
    const Node hub;
    Tables{hub.json}.create("pump-parts").put({{"id", "pump"}});
    CHECK_FALSE(spells(hub.window({.prefix = "pump"}), "parts"));
}

TEST_CASE("a prefix survives the text of a cursor and of a watermark") {
    Node hub;
    for (const char* stream : {"a/s", "secret", "a/s"}) hub.write(stream, 2, 3'000);
    std::vector<Chunk> chunks{hub.exporter.first({.chunk_bytes = 4'096, .prefix = "a/"})};
    while (chunks.back().next)
        chunks.push_back(hub.exporter.next(ExportCursor::parse(chunks.back().next->to_string())));
    CHECK(chunks.size() == 4);
    CHECK_FALSE(spells(chunks, "secret"));
    CHECK(Watermark::parse(chunks.back().end->watermark.to_string()).export_prefix() == "a/");
}

TEST_CASE("the longest prefix leaves room in the smallest chunk") {
    Node hub;
    const Node device;
    const std::string name(detail::name_bytes_max, 'n');
    hub.write(name, 1, 10'000);
    const std::vector<Chunk> chunks = hub.window({.chunk_bytes = 4'096, .prefix = name});
    for (const Chunk& chunk : chunks) CHECK(chunk.bytes.size() <= 4'096);
    CHECK(apply_all(device.replica_of(hub), chunks).rows == 1);
    CHECK(ERROR_OF(hub.window({.prefix = name + "n"})).code() == Errc::invalid_argument);
}

TEST_CASE("a forgotten name is erased under its prefix, and cannot be guessed under another") {
    const Node origin;
    const Node hub;
    const Node device;
    const Node backup;
    const auto pass_on = [&] {
        sync(origin.json, hub.json, {.chunk_bytes = 4'096});
        sync(hub.json, device.json, {.chunk_bytes = 4'096, .prefix = "a/"});
        sync(device.json, backup.json);
    };
    const std::string long_name = "a/" + std::string(400, 'n');
    for (const std::string& name : Names{"a/ada", "a/kept", "b/bob", "a", long_name}) origin.json.append(name, 1);
    origin.json.create("k", "a/doc", 1);
    pass_on();
    for (const std::string& name : Names{"a/ada", "b/bob", "a", long_name})
        Retention{origin.json}.erase_stream(name, {.forget_name = true});
    Retention{origin.json}.erase_document("k", "a/doc", {.forget_name = true});
    pass_on();

    for (const Node* node : {&device, &backup}) {
        CHECK((node->json.stat("a/ada").head_seq == 0 && node->json.stat(long_name).head_seq == 0));
        CHECK_FALSE(node->site.writer("k", "a/doc"));
        CHECK(node->json.stat("a/kept").count == 1);
        CHECK(verify(node->engine).ok());
    }
    const std::vector<ErasureNotice> whole = erasures_at(hub);
    const std::vector<ErasureNotice> seen = erasures_at(device);
    REQUIRE((whole.size() == 5 && seen.size() == 5));
    CHECK((whole[1].is_about("b/bob") && seen[0].is_about("a/ada")));
    CHECK_FALSE((seen[1].is_about("b/bob") || seen[2].is_about("a")));
    const std::vector<Chunk> chunks = hub.window({.prefix = "a/"});
    CHECK_FALSE(spells(chunks, whole[1].name_digest));
    CHECK_FALSE(spells(chunks, whole[1].prefix_marks.substr(0, 2 * detail::mark_key_bytes)));
    // A release that would not find the name must refuse the notice.
    CHECK(Json::parse(seen[0].to_string()).at("format") == 2);
}

TEST_CASE("a forgotten name's notice without marks is sent under every prefix") {
    const ErasureNotice notice{.target = ErasureTarget::stream, .name_digest = detail::to_hex(detail::digest("a/s"))};
    CHECK(ErasureNotice::parse(detail::forgetting_under(notice, "a/").value()).is_about("a/s"));
}

TEST_CASE("one device's erasures are not sent under another's prefix, and the source's own of everything is") {
    const Node hub;
    const Node device;
    const Node other;
    hub.json.append("a/s", 1);
    other.json.append("secret/s", 1);
    Retention{other.json}.erase_stream("secret/s", {.forget_name = true});
    Retention{other.json}.erase_namespace();
    sync(other.json, hub.json, {.allowed_prefix = "secret/"});
    CHECK_FALSE(spells(hub.window({.prefix = "a/"}), "secret"));
    CHECK(sync(hub.json, device.json, {.prefix = "a/"}).rows == 1);
    Retention{hub.json}.erase_namespace();
    sync(hub.json, device.json, {.prefix = "a/"});
    CHECK(device.json.read("a/s").entries.at(0).erased);
}

TEST_CASE("a replica under a prefix hears of losses inside it, and of no others") {
    Node hub;
    const Node device;
    hub.write("a/s", 1, 10);
    const Watermark since = sync(hub.json, device.json, {.prefix = "a/"}).checkpoint;
    for (const char* stream : {"secret/trimmed", "secret/forgotten/s"}) hub.write(stream, 2, 10);
    Retention{hub.json}.truncate("secret/trimmed", 3);
    Retention{hub.json}.set_policy({.prefix = "secret/forgotten/", .max_entries = 0, .forget_after = Duration{0}});
    for (int round = 0; round < 4; ++round) Retention{hub.json}.maintain();
    REQUIRE(hub.json.stat("secret/forgotten/s").head_seq == 0);
    CHECK_FALSE(spells(hub.window({.since = since, .accept_loss = true, .prefix = "a/"}), "secret"));
    CHECK(sync(hub.json, device.json, {.prefix = "a/"}).losses.empty());
    hub.write("a/s", 2, 10);
    Retention{hub.json}.truncate("a/s", 3);
    CHECK(ERROR_OF(sync(hub.json, device.json, {.prefix = "a/"})).details().at("stream") == "a/s");
}

TEST_CASE("a prefix may be narrowed, and not widened") {
    Node hub;
    const Node device;
    for (const char* stream : {"a/x/s", "a/y", "b"}) hub.write(stream, 1, 10);
    const Watermark since = sync(hub.json, device.json, {.prefix = "a/"}).checkpoint;
    hub.write("a/x/s", 1, 10);
    for (const char* wider : {"", "a", "b"}) {
        CHECK(ERROR_OF(hub.window({.since = since, .prefix = wider})).details().at("checkpoint_prefix") == "a/");
        const std::vector<Chunk> bare = hub.window({.since = Watermark{3}, .prefix = wider});
        CHECK(ERROR_OF(apply_all(device.replica_of(hub), bare)).details().at("checkpoint_prefix") == "a/");
    }
    CHECK(sync(hub.json, device.json, {.prefix = "a/x/"}).rows == 1);
    CHECK(device.site.sources().at(0).ns == "shop");
    CHECK(ERROR_OF(sync(hub.json, device.json, {.prefix = "a/"})).code() == Errc::invalid_argument);
}

TEST_CASE("an erasure of everything reaches nothing outside the prefix, of which the source had no copy") {
    const Node hub;
    const Node device;
    device.json.append("private", 1);
    device.json.append("a/s", 1);
    sync(device.json, hub.json, {.prefix = "a/"});
    Retention{hub.json}.erase_namespace();
    sync(hub.json, device.json, {.prefix = "a/"});
    CHECK(device.json.read("a/s").entries.at(0).erased);
    CHECK_FALSE(device.json.read("private").entries.at(0).erased);
}

TEST_CASE("an erasure or a handover that was left out is a loss for a replica that starts over") {
    const Node source;
    const Node replica;
    source.json.append("b/s", 1);
    sync(source.json, replica.json);
    if (GENERATE(true, false)) {
        Retention{source.json}.erase_stream("b/s");
    } else {
        source.site.hand_over("b/s", replica.site.id());
    }
    source.json.append("a/s", 1);
    sync(source.json, replica.json, {.prefix = "a/"});
    CHECK(sync(source.json, replica.json, {.prefix = "a/", .start_over = true}).losses.empty());
    const Error error = ERROR_OF(sync(source.json, replica.json, {.start_over = true}));
    CHECK(error.code() == Errc::trimmed);
    CHECK_THAT(error.what(), Catch::Matchers::ContainsSubstring("notices of"));
}

TEST_CASE("a stream that was left out and then trimmed goes on at a replica that starts over") {
    const Node source;
    const Node replica;
    for (const char* stream : {"b", "b", "a/s"}) source.json.append(stream, 1);
    sync(source.json, replica.json, {.prefix = "a/"});
    Retention{source.json}.truncate("b", 3);
    sync(source.json, replica.json, {.start_over = true});
    source.json.append("b", 3);
    sync(source.json, replica.json);
    CHECK(replica.json.read("b").entries.at(0).seq == 3);
}

TEST_CASE("one source's erasure drops another's staged parts only where their prefixes overlap") {
    const Node hub;
    const Node eraser;
    Node uploader;
    const std::string allowed = GENERATE("b/", "");
    uploader.write("b/large", 1, 20'000);
    const std::vector<Chunk> chunks = uploader.window({.chunk_bytes = 4'096});
    const auto replica = hub.replica_of(uploader, {.allowed_prefix = allowed});
    replica.apply(chunks.at(0).bytes);
    eraser.json.append("a/s", 1);
    Retention{eraser.json}.erase_stream("a/s");
    sync(eraser.json, hub.json, {.allowed_prefix = "a/"});
    const auto rest = [&] { return apply_all(replica, {chunks.begin() + 1, chunks.end()}); };
    if (allowed.empty()) {
        CHECK(ERROR_OF(rest()).code() == Errc::gap);
    } else {
        CHECK(rest().rows == 1);
    }
}

TEST_CASE("what a relay lacks is a loss, and no repeat, for a replica that then meets a whole copy") {
    Node source;
    const Node relay;
    const Node second_relay;
    const Node replica;
    // The long one is too long to be told, and the longest names then still fit a chunk.
    const std::string prefix = std::string(GENERATE(1U, detail::cut_bytes_max, detail::cut_bytes_max + 1), 'a');
    source.json.append("b", 1);
    source.write(prefix + std::string(detail::name_bytes_max - prefix.size(), 's'), 1, 10'000);
    sync(source.json, relay.json, {.prefix = prefix});
    sync(relay.json, second_relay.json, {.chunk_bytes = chunk_bytes_min});
    sync(second_relay.json, replica.json, {.chunk_bytes = chunk_bytes_min});
    CHECK(sync(relay.json, replica.json).losses.empty());
    const Error refusal = ERROR_OF(sync(source.json, replica.json));
    CHECK((refusal.code() == Errc::trimmed && refusal.details().at("stream") == "b"));
    CHECK(sync(source.json, replica.json, {.accept_loss = true}).losses.size() == 1);
    CHECK(verify(replica.engine).ok());
}

TEST_CASE("a relay tells its cut only under the export's prefix, and not of versions that came whole") {
    const Node source;
    const Node relay;
    const Node replica;
    source.json.append("a/s", 1);
    Retention{source.json}.erase_namespace();
    sync(source.json, relay.json, {.prefix = "a/"});
    source.json.append("a/secret/s", 1);
    sync(source.json, relay.json, {.prefix = "a/secret/"});
    CHECK(spells(relay.window(), "cut\ta/secret/"));
    CHECK_FALSE(spells(relay.window({.prefix = "a/s/"}), "secret"));
    sync(relay.json, replica.json, {.prefix = "a/s/"});
    CHECK_NOTHROW(sync(source.json, replica.json, {.accept_loss = true}));

    const Watermark since{relay.version()};
    source.json.append("b", 1);
    sync(source.json, relay.json, {.accept_loss = true, .start_over = true});
    CHECK(relay.json.stat("b").count == 1);
    CHECK_FALSE(spells(relay.window({.since = since}), "cut\ta/secret/"));
}

TEST_CASE("a replica that has all that its relay has can start over without a loss") {
    const Node source;
    const Node relay;
    const Node replica;
    source.json.create("k", "whole", 1);
    Retention{source.json}.erase_stream("gone");
    sync(source.json, relay.json);
    // Too long to be told, so the replica takes all of that version for cut.
    const std::string prefix(detail::cut_bytes_max + 1, 'a');
    source.json.create("k", prefix, 1);
    sync(source.json, relay.json, {.prefix = prefix});
    CHECK(sync(relay.json, replica.json).rows == 3);
    CHECK(sync(relay.json, replica.json, {.start_over = true}).losses.empty());
}

struct Blocked {
    Blocked() {
        device.json.append("a/s", 1);
        device.json.batch().append("a/s", 2).append("stray", 1).append("stray", 2).commit();
        device.json.create("k", "stray-doc", 1);
        Tables{device.json}.create("strays");
        device.json.append("a/s", 3);
        const Error refusal = ERROR_OF(sync(device.json, hub.json, {.allowed_prefix = "a/"}));
        CHECK((refusal.code() == Errc::permission_denied && refusal.details().at("name") == "stray"));
        CHECK_THAT(refusal.what(), Catch::Matchers::ContainsSubstring("--prefix"));
    }

    Node device;
    Node hub;
};

TEST_CASE_METHOD(Blocked, "a write outside the allowed prefix can be left at the source, and is named") {
    const SyncReport report = sync(device.json, hub.json, {.allowed_prefix = "a/", .prefix = "a/"});
    CHECK((report.rows == 3 && report.left_out == Names{"stray", "stray-doc", "strays"}));
    CHECK((hub.json.stat("a/s").count == 3 && hub.json.stat("stray").head_seq == 0));
    CHECK(sync(device.json, hub.json, {.prefix = "a/"}).left_out.empty());
    for (std::size_t i = 0; i <= left_out_max; ++i) device.json.append(fmt::format("stray{}", i), 1);
    CHECK(sync(device.json, hub.json, {.prefix = "a/"}).left_out.size() == left_out_max);
}

TEST_CASE_METHOD(Blocked, "what is left out is named before the replica passes it") {
    std::vector<std::int64_t> applied_by_then;
    const auto note = [&](const SyncReport& so_far) {
        if (!so_far.left_out.empty()) applied_by_then.push_back(hub.replica_of(device).checkpoint().version());
    };
    sync(device.json, hub.json, {.on_progress = note, .prefix = "a/"});
    CHECK(applied_by_then.at(0) == 0);
}

TEST_CASE_METHOD(Blocked, "what was left out is a loss for a replica that starts over under a wider prefix") {
    sync(device.json, hub.json, {.prefix = "a/"});
    device.json.append("stray", 3);
    const Error refusal = ERROR_OF(sync(device.json, hub.json, {.start_over = true}));
    CHECK((refusal.code() == Errc::trimmed && refusal.details().at("stream") == "stray"));
    const SyncReport report = sync(device.json, hub.json, {.accept_loss = true});
    Names lost;
    for (const Loss& loss : report.losses) lost.push_back(loss.stream);
    CHECK(lost == Names{"stray", "stray-doc", "strays"});
    CHECK((hub.json.stat("a/s").count == 3 && hub.json.read("stray", {.after = 2}).entries.at(0).record == 3));
    CHECK(verify(hub.engine).ok());
}

}  // namespace weir::test::replication::prefixes
