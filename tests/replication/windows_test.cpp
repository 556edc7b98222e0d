#include <algorithm>
#include <cstdlib>
#include <future>

#include <weir/replication/detail/chunk_reader.hpp>
#include <weir/replication/detail/export_cursor.hpp>

#include "nodes.hpp"

namespace weir::test::replication::windows {

constexpr std::size_t reference_chunk = std::size_t{256} << 10U;

/// The size in a window of `count` values, with their chunks' headers.
constexpr std::size_t version_bound(std::size_t count, std::size_t size) { return (count * (size + 400)) + 4'000; }

struct Drained {
    std::int64_t windows = 0;
    std::int64_t rows = 0;
    Watermark watermark{};
};

/// Drains in capped windows, one chunk a call and the cursor as text, and checks what must hold of every window.
Drained drain(const Node& source, ExportOptions options, std::size_t version_bytes_max,
              const Replica<AnyBackend>* replica = nullptr) {
    Drained drained;
    for (bool capped = true; capped; ++drained.windows) {
        detail::Spot reached = detail::WatermarkGate::mark(options.since).spot();
        std::int64_t bytes = 0;
        Chunk chunk = source.exporter.first(options);
        for (;; chunk = source.exporter.next(ExportCursor::parse(chunk.next->to_string()))) {
            const detail::ParsedChunk parsed{chunk.bytes};
            REQUIRE(parsed.window().from == reached);
            REQUIRE(chunk.bytes.size() <= options.chunk_bytes);
            REQUIRE(chunk.next.has_value() != chunk.end.has_value());
            REQUIRE(inspect_chunk(chunk.bytes).rows == chunk.rows);
            reached = parsed.window().to;
            bytes += std::ssize(chunk.bytes);
            drained.rows += chunk.rows;
            if (replica != nullptr) replica->apply(chunk.bytes);
            if (chunk.end) break;
        }
        capped = chunk.end->window_capped;
        const auto budget = static_cast<std::int64_t>(options.max_window_bytes.value_or(0));
        REQUIRE((reached.complete && reached.version == chunk.end->watermark.version()));
        if (options.compression == Compression::none) REQUIRE(chunk.window_bytes == bytes);
        if (budget > 0) REQUIRE(chunk.window_bytes <= budget + static_cast<std::int64_t>(version_bytes_max));
        if (capped) REQUIRE((budget > 0 && chunk.window_bytes >= budget && reached.version > options.since.version()));
        options.since = drained.watermark = Watermark::parse(chunk.end->watermark.to_string());
    }
    return drained;
}

/// Checks that capped windows tile the uncapped one, and that they make a whole replica. Returns how many each of the
/// budgets of 1 byte and 200 KB gave.
std::pair<std::int64_t, std::int64_t> check_tiling(const Node& source, std::int64_t rows,
                                                   std::size_t version_bytes_max) {
    const Drained whole = drain(source, {.chunk_bytes = reference_chunk}, 0);
    CHECK(whole.windows == 1);
    CHECK(whole.rows == rows);
    CHECK(whole.watermark.version() == source.version());
    const auto windows_at = [&](std::size_t budget) {
        const Node target;
        const auto replica = target.replica_of(source);
        const Drained capped =
            drain(source, {.chunk_bytes = reference_chunk, .max_window_bytes = budget}, version_bytes_max, &replica);
        CHECK(capped.rows == rows);
        CHECK(capped.watermark == whole.watermark);
        CHECK(replica.checkpoint() == whole.watermark);
        CHECK(target.contents() == source.contents());
        return capped.windows;
    };
    return {windows_at(1), windows_at(200'000)};
}

TEST_CASE("a window never ends inside a version, and advances even when one exceeds the budget") {
    Node source;
    for (int i = 0; i < 40; ++i) source.write("s", 1, 20'000);
    for (int i = 0; i < 2; ++i) source.write("s", 15, 20'000);
    const auto [tiny, large] = check_tiling(source, 70, version_bound(15, 20'000));
    CHECK(tiny == 42);
    CHECK(large == 6);
}

TEST_CASE("the cap fires although every full chunk would end inside a version") {
    Node source;
    source.write("s", 12, 20'000);
    for (int i = 0; i < 9; ++i) source.write("s", 13, 20'000);
    CHECK(check_tiling(source, 129, version_bound(13, 20'000)) == std::pair<std::int64_t, std::int64_t>{10, 10});
}

TEST_CASE("fragments are charged to the budget") {
    Node source;
    for (int i = 0; i < 5; ++i) source.write("s", 1, 600'000);
    CHECK(check_tiling(source, 5, version_bound(1, 600'000)) == std::pair<std::int64_t, std::int64_t>{5, 5});
}

TEST_CASE("the budget spent survives from call to call, and only the final chunk has a watermark") {
    Node source;
    for (int i = 0; i < 100; ++i) source.write("s", 1, 20'000);
    const ExportOptions options{.chunk_bytes = reference_chunk, .max_window_bytes = 3 * reference_chunk};
    CHECK(drain(source, options, version_bound(1, 20'000)).windows == 3);

    const std::vector<Chunk> chunks = source.window(options);
    REQUIRE(chunks.size() == 4);
    CHECK(std::count_if(chunks.begin(), chunks.end(), [](const Chunk& chunk) { return chunk.end.has_value(); }) == 1);
    CHECK(chunks.back().end->watermark.version() == 40);
    CHECK_FALSE(chunks.back().end->watermark.consistent());
}

TEST_CASE("a window that spends its budget on its last version is not capped") {
    Node source;
    source.write("s", 3, 100);
    const Chunk chunk = source.exporter.first({.max_window_bytes = 1});
    REQUIRE(chunk.end);
    CHECK_FALSE(chunk.end->window_capped);
    CHECK(chunk.end->watermark.consistent());
}

TEST_CASE("since is honoured under a budget, and until is clipped to what exists") {
    Node source;
    for (int i = 0; i < 3; ++i) source.write("s", 1, 10);
    const Chunk second = source.exporter.first({.since = Watermark{1}, .max_window_bytes = 1});
    CHECK((second.rows == 1 && second.end->watermark.version() == 2 && second.end->window_capped));
    CHECK(source.exporter.first({.until = 99}).end->watermark.version() == 3);
    const Chunk bounded = source.exporter.first({.until = 2});
    CHECK((bounded.rows == 2 && bounded.end->watermark.version() == 2 && !bounded.end->window_capped));

    CHECK(ERROR_OF(source.exporter.first({.since = Watermark{4}})).details().at("newest_version") == "3");
    CHECK(ERROR_OF(source.exporter.first({.since = Watermark{2}, .until = 1})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(Watermark{-1}).code() == Errc::invalid_argument);
    const Node other;
    CHECK(ERROR_OF(other.exporter.first({.since = second.end->watermark})).code() == Errc::history_changed);
}

TEST_CASE("a window does not grow with what is committed while it is paged") {
    Node source;
    for (int i = 0; i < 3; ++i) source.write("s", 1, 3'000);
    Chunk chunk = source.exporter.first({.chunk_bytes = 4'096});
    source.write("s", 1, 10);
    while (chunk.next) chunk = source.exporter.next(*chunk.next);
    CHECK(chunk.end->watermark.version() == 3);
}

TEST_CASE("an empty or wholly filtered window ends with a final chunk, and bounds what one call scans") {
    Node source{{.limits = {.page_entries = 4}}};
    const Node target;
    const Chunk empty = source.exporter.first();
    CHECK((empty.rows == 0 && empty.end && empty.end->watermark.version() == 0 && !empty.end->window_capped));

    for (int i = 0; i < 20; ++i) source.write("s", 1, 10);
    const std::vector<Chunk> filtered = source.window({.sites = SiteFilter::all_but(source.site.id())});
    CHECK(filtered.size() >= 5);
    CHECK(filtered.back().end->watermark.version() == 20);
    const Applied applied = apply_all(target.replica_of(source), filtered);
    CHECK((applied.rows == 0 && applied.checkpoint.version() == 20));
    CHECK(drain(source, {.sites = SiteFilter::only(source.site.id())}, 0).rows == 20);
    CHECK(drain(source, {.sites = SiteFilter::only(target.site.id())}, 0).rows == 0);
}

TEST_CASE("options out of range are refused") {
    const Node source;
    for (const ExportOptions& bad :
         {ExportOptions{.chunk_bytes = chunk_bytes_min - 1}, ExportOptions{.chunk_bytes = chunk_bytes_max + 1},
          ExportOptions{.max_window_bytes = 0}, ExportOptions{.sites = SiteFilter::all_but({})}}) {
        CHECK(ERROR_OF(source.exporter.first(bad)).code() == Errc::invalid_argument);
    }
    CHECK(source.exporter.first({.chunk_bytes = chunk_bytes_min}).end);
    CHECK(source.exporter.first({.chunk_bytes = chunk_bytes_max, .max_window_bytes = SIZE_MAX}).end);
}

TEST_CASE("an open transaction neither merges later commits nor lands below a served watermark") {
    Node source;
    const Node target;
    const auto sql = source.db.session();
    soci::transaction open{*sql};
    // SQLite has one writer, so there the open transaction can only read until the others are done.
    if (dbms() != Dbms::sqlite) source.bytes.in(*sql).append("slow", "first");
    for (int i = 0; i < 5; ++i) source.write("s", 1, 20'000);
    const auto replica = target.replica_of(source);
    const Drained before = drain(source, {.max_window_bytes = 1}, version_bound(1, 20'000), &replica);
    CHECK(before.windows == 5);

    source.bytes.in(*sql).append("slow", "second");
    open.commit();
    const Drained after = drain(source, {.since = before.watermark, .max_window_bytes = 200'000}, 1'000, &replica);
    CHECK(after.watermark.version() == 6);
    CHECK(target.contents() == source.contents());
}

/// Resuming at each cursor must give the chunk that one long drain gives.
void check_resumes(const Node& source, std::size_t chunk_bytes) {
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = chunk_bytes});
    REQUIRE(chunks.size() >= 3);
    for (std::size_t i = chunks.size() - 1; i > 0; --i) {
        REQUIRE((source.exporter.next(*chunks[i - 1].next).bytes == chunks[i].bytes));
    }
}

TEST_CASE("each cursor reproduces the following chunk") {
    Node source;
    source.write("s", 500, 1'408);
    source.write("s", 1, 480'000);
    check_resumes(source, reference_chunk);
    CHECK(check_tiling(source, 501, version_bound(500, 1'408)).first == 2);
}

TEST_CASE("empty values and deletes around a large value resume at every row") {
    Node source;
    for (const std::size_t size : {0U, 3'000U, 0U, 480'000U, 0U, 3'000U, 3'000U}) {
        source.json.create("k", "doc", Json::object());
        source.json.remove("k", "doc");
        source.write("s", 1, size);
    }
    check_resumes(source, 4'096 * 8);
    CHECK(check_tiling(source, 21, version_bound(1, 480'000)).first == 21);

    Chunk chunk = source.exporter.first({.chunk_bytes = reference_chunk});
    while (detail::ExportCursorGate::state(*chunk.next).at.offset == 0) chunk = source.exporter.next(*chunk.next);
    const detail::ExportState inside = detail::ExportCursorGate::state(*chunk.next);
    const auto resume = [&](const detail::ExportState& state) {
        return source.exporter.next(detail::ExportCursorGate::cursor(state));
    };
    // Version 11 holds a delete marker, and version 15 an empty value.
    for (const auto& [version, seq] : {std::pair{11, 7}, std::pair{15, 4}}) {
        detail::ExportState forged = inside;
        const auto place = detail::CursorGate::position(Feed{source.json}.after(version));
        forged.at = {version, place.stamp, false, 0, seq, 5};
        CHECK(ERROR_OF(resume(forged)).code() == Errc::invalid_argument);
    }
    detail::ExportState past = inside;
    past.at.offset = 500'000;
    CHECK(ERROR_OF(resume(past)).code() == Errc::invalid_argument);
}

TEST_CASE("versions that a relay applied in one transaction keep places of their own") {
    Node source;
    const Node relay;
    for (int i = 0; i < 40; ++i) source.write("s", 1, 20'000);
    const std::vector<Chunk> one = source.window();
    REQUIRE(one.size() == 1);
    relay.replica_of(source).apply(one.front().bytes);
    check_resumes(relay, reference_chunk);
    CHECK(check_tiling(relay, 40, version_bound(1, 20'000)) == std::pair<std::int64_t, std::int64_t>{40, 4});
}

TEST_CASE("a value stays fixed while it is paged, whatever is written over it") {
    const Node source;
    const Node target;
    const bool deletes = GENERATE(false, true);
    source.json.create("k", "a", std::string(600'000, 'a'));
    source.json.create("k", "b", std::string(GENERATE(10U, 600'000U), 'b'));
    const auto replica = target.replica_of(source);
    Chunk chunk = source.exporter.first({.chunk_bytes = reference_chunk});
    deletes ? source.json.remove("k", "a") : source.json.update("k", "a", "new", 1);
    for (; replica.apply(chunk.bytes), chunk.next; chunk = source.exporter.next(*chunk.next)) {
    }
    CHECK((target.json.get("k", "a")->doc == std::string(600'000, 'a')));
    sync(source.json, target.json);
    CHECK(target.contents() == source.contents());
}

TEST_CASE("a drain reads each entry about once, however far it has come") {
    std::size_t bytes_read = 0;
    std::size_t operations = 0;
    Node source{{.observer = [&](const OperationReport& report) {
        bytes_read += report.bytes;
        ++operations;
    }}};
    for (int i = 0; i < 20; ++i) source.write("s", 50, 1'000);
    source.write("s", 1, 500'000);
    bytes_read = 0;
    CHECK(source.window({.chunk_bytes = 32'768}).size() > 45);
    CHECK(bytes_read <= 1'100'000 + (2 * 500'000));

    const std::vector<Chunk> chunks = source.window({.until = 20, .chunk_bytes = 32'768});
    for (const std::size_t at : {std::size_t{1}, chunks.size() - 3}) {
        operations = 0;
        CHECK(source.exporter.next(*chunks[at].next).rows > 0);
        CHECK(operations <= 5);
    }
}

/// One random commit, of at most 8 values of 12,000 bytes.
void write_randomly(const Node& node, std::mt19937_64& random, const std::string& writer) {
    const auto size = [&] { return random() % 5 == 0 ? random() % 12'000 : random() % 300; };
    const std::string key = writer + std::to_string(random() % 3);
    auto batch = node.bytes.batch();
    for (std::size_t left = random() % 8; left > 0; --left) {
        batch.append("s" + std::to_string(random() % 4), noise(size(), random()), {.tags = {key}});
    }
    if (const auto held = node.json.get("k", key); !held) {
        batch.create("k", key, std::string(size(), 'c'));
    } else if (random() % 3 == 0) {
        batch.remove("k", key);
    } else {
        batch.update("k", key, std::string(size(), 'u'), held->version);
    }
    batch.commit();
}

TEST_CASE("random histories tile under random budgets and chunk sizes while writers run") {
    const std::uint64_t seeds = std::getenv("WEIR_SOAK") != nullptr ? 200 : 3;
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
        CAPTURE(seed);
        std::mt19937_64 random{seed};
        const Node source;
        const Node target;
        const auto replica = target.replica_of(source);
        for (int i = 0; i < 10; ++i) write_randomly(source, random, "main");
        std::vector<std::future<void>> writers;
        for (const char* writer : {"left", "right"}) {
            writers.push_back(std::async(std::launch::async, [&source, writer, own_seed = random()] {
                std::mt19937_64 own{own_seed};
                for (int i = 0; i < 20; ++i) write_randomly(source, own, writer);
            }));
        }
        Drained drained;
        std::int64_t rows = 0;
        for (bool writing = true; writing;) {
            writing = std::any_of(writers.begin(), writers.end(), [](const auto& writer) {
                return writer.wait_for(std::chrono::milliseconds{1}) != std::future_status::ready;
            });
            const ExportOptions options{
                .since = drained.watermark,
                .chunk_bytes = chunk_bytes_min + (random() % 20'000),
                .max_window_bytes = 1 + (random() % 2 == 0 ? 0 : random() % 60'000),
                .compression = has_zstd && random() % 3 == 0 ? Compression::zstd : Compression::none};
            // A copy that was broken off must not disturb the next, which cuts its chunks elsewhere.
            ExportOptions broken_off = options;
            broken_off.chunk_bytes = chunk_bytes_min + (random() % 3'000);
            const Chunk stray = source.exporter.first(broken_off);
            replica.apply(stray.bytes);
            drained = drain(source, options, version_bound(8, 14'000), &replica);
            rows += drained.rows;
        }
        for (auto& writer : writers) writer.get();
        const std::vector<std::string> contents = source.contents();
        CHECK(rows == std::ssize(contents));
        CHECK(target.contents() == contents);
        CHECK(target.version() == 50);
        CHECK(target.staged_heads() == 0);
    }
}

}  // namespace weir::test::replication::windows
