// Cost is counted in allocations and operations, which do not depend on the machine's load. Processor time
// would mislead as well: it steps up where a size first needs fresh pages from the kernel, and where it makes SQLite
// copy its log into the database.

#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <range/v3/iterator/operations.hpp>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <new>

#include "faults/harness.hpp"

// A sanitizer brings its own operator new, so under one nothing is metered and only the refusals are checked.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WEIR_TEST_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WEIR_TEST_SANITIZED
#endif
#endif

namespace weir::test::limited {

/// One thread's use of the heap. Going over the cap fails as a real shortage does.
struct Heap {
    std::int64_t cap = detail::seq_max;
    std::int64_t held = 0;
    std::int64_t peak = 0;
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
};
thread_local Heap heap;

}  // namespace weir::test::limited

#ifndef WEIR_TEST_SANITIZED
void* operator new(std::size_t size) {
    auto& heap = weir::test::limited::heap;
    void* block = heap.held + static_cast<std::int64_t>(size) > heap.cap ? nullptr : std::malloc(size + (size == 0));
    if (block == nullptr) throw std::bad_alloc{};
    heap.held += static_cast<std::int64_t>(malloc_usable_size(block));
    if (heap.held > heap.peak) heap.peak = heap.held;
    heap.bytes += static_cast<std::int64_t>(size);
    ++heap.blocks;
    return block;
}
void operator delete(void* block) noexcept {
    weir::test::limited::heap.held -= static_cast<std::int64_t>(malloc_usable_size(block));
    std::free(block);
}
void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
#endif

namespace weir::test::limited {

constexpr std::int64_t mib = 1 << 20;

/// What `work` takes of a heap with that cap.
Heap metered(std::int64_t cap, const std::function<void()>& work) {
    heap = {.cap = cap};
    try {
        work();
    } catch (...) {
        heap = {};
        throw;
    }
    return std::exchange(heap, {});
}

Json nested(std::size_t depth) { return Json::parse(std::string(depth, '[') + std::string(depth, ']')); }

TEST_CASE("input far past a limit is refused within 1 MiB, before the database is asked") {
    const Database db;
    int operations = 0;
    AnyBackend::Options route = db.options();
    route.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        ++operations;
        proceed();
    };
    const Engine engine{route, {.limits = {.record_bytes = 64 << 10, .batch_bytes = 256 << 10}}};
    const TestScope scope = engine.scope();
    const std::string huge(4 * mib, 'x');
    const std::string brackets(60'000, '[');
    const Json long_text = huge;
    const Json wide(200'000, Json(1'000'000));
    const Json deep = nested(20'000);
    const std::vector<Json> many(100'000);
    const std::vector<std::string> heavy(200, std::string(60'000, 'x'));
    const AppendOptions tagged{.tags = {huge}};
    const AppendOptions headed{.headers = {{"h", huge}}};
    const AppendOptions keyed{.idempotency_key = huge};
    const AppendOptions fenced{.fences = std::vector<Fence>(50'000, {.version = 1})};
    const Table table = Tables{scope}.create("orders");
    Json item = Json::parse(R"({"id": "a"})");
    item["text"] = huge;
    operations = 0;
    const std::vector<std::pair<std::string, std::function<void()>>> calls{
        {"bytes", [&] { scope.with<BytesCodec>().append("s", huge); }},
        {"JSON text", [&] { scope.with<JsonTextCodec>().append("s", huge); }},
        {"deep JSON text", [&] { scope.with<JsonTextCodec>().append("s", brackets); }},
        {"a long JSON string", [&] { scope.append("s", long_text); }},
        {"a wide JSON array", [&] { scope.append("s", wide); }},
        {"deep JSON", [&] { scope.append("s", deep); }},
        {"a document", [&] { scope.create("note", "d", long_text); }},
        {"an annotation", [&] { scope.annotate("s", 1, long_text, 0); }},
        {"records in a call", [&] { scope.append_many("s", many); }},
        {"bytes in a call", [&] { scope.with<BytesCodec>().append_many("s", heavy); }},
        {"tags", [&] { scope.append("s", 1, tagged); }},
        {"headers", [&] { scope.append("s", 1, headed); }},
        {"an idempotency key", [&] { scope.append("s", 1, keyed); }},
        {"fences", [&] { scope.append("s", 1, fenced); }},
        {"a stream's name", [&] { scope.append(huge, 1); }},
        {"a key", [&] { scope.create("note", huge, 1); }},
        {"a kind", [&] { scope.create(huge, "d", 1); }},
        {"a lease's name", [&] { static_cast<void>(scope.acquire(huge, "me", Duration{1})); }},
        {"a namespace", [&] { static_cast<void>(engine.scope(huge)); }},
        {"an item", [&] { table.put(item); }},
        {"a page", [&] { static_cast<void>(scope.read("s", {.limit = detail::seq_max})); }},
        {"a page of the feed", [&] { static_cast<void>(Feed{scope}.read({}, {.limit = detail::seq_max})); }},
    };
    for (const auto& [input, call] : calls) {
        std::string outcome = "accepted";
        try {
            metered(mib, call);
        } catch (const Error& error) {
            const bool explained = error.details().contains("limit") && error.details().contains("size");
            outcome = explained ? to_string(error.code()) : error.what();
        } catch (const std::bad_alloc&) {
            outcome = "out of memory";
        }
        CHECK(input + ": " + outcome == input + ": invalid_argument");
    }
    CHECK(operations == 0);
}

#ifndef WEIR_TEST_SANITIZED

/// Work whose input has `size` units. Its namespace is new for each size.
using Scalable = std::function<void(const TestScope&, std::size_t size)>;

void write_batch(const TestScope& scope, std::size_t size) {
    auto batch = scope.batch();
    for (std::size_t i = 0; i < size; ++i) {
        i % 2 == 0 ? batch.append(std::to_string(i), 1) : batch.create("note", std::to_string(i), 1);
    }
    batch.commit();
}

const std::vector<std::pair<std::string, Scalable>> scalables{
    {"a record",
     [](const TestScope& in, std::size_t n) { in.with<BytesCodec>().append("s", std::string(n << 13U, 'x')); }},
    {"a JSON record", [](const TestScope& in, std::size_t n) { in.append("wide", Json(n * 20, Json(1))); }},
    {"tags", [](const TestScope& in, std::size_t n) { in.append("tagged", 1, {.tags = Tags(n * 10, "tag")}); }},
    {"append_many", [](const TestScope& in, std::size_t n) { in.append_many("many", std::vector<Json>(n)); }},
    {"a batch", write_batch},
    {"a stream", [](const TestScope& in, std::size_t) { ranges::distance(in.entries("many", {.limit = 10})); }},
    {"a listing", [](const TestScope& in, std::size_t) { ranges::distance(in.documents("note", {.limit = 10})); }},
    {"the feed", [](const TestScope& in, std::size_t) { ranges::distance(Feed{in}.changes({}, {.limit = 10})); }},
    {"an export",
     [](const TestScope& in, std::size_t) { ranges::distance(Exporter{in}.window({.chunk_bytes = 64 << 10})); }},
    {"verify", [](const TestScope& in, std::size_t) { static_cast<void>(verify(in)); }},
};

TEST_CASE("below the limits, ten times the input costs about ten times as much") {
    const Database db;
    const Engine engine = db.open();
    for (const auto& scalable : scalables) {
        std::vector<Heap> costs;
        // The first size only warms the statements.
        for (const std::size_t size : {10U, 100U, 1'000U}) {
            const TestScope scope = engine.scope(std::to_string(size));
            costs.push_back(metered(256 * mib, [&] { scalable.second(scope, size); }));
        }
        const double bytes = static_cast<double>(costs[2].bytes) / static_cast<double>(costs[1].bytes);
        const double blocks = static_cast<double>(costs[2].blocks) / static_cast<double>(costs[1].blocks);
        const std::string cost = fmt::format("{} at 10 times the size: {:.1f} times the bytes, {:.1f} times the blocks",
                                             scalable.first, bytes, blocks);
        if (soaking()) fmt::print("{}\n", cost);
        INFO(cost);
        // A container that doubles may be caught just after doing so.
        CHECK(bytes <= 17);
        CHECK(blocks <= 11);
    }
}

TEST_CASE("wherever memory runs out in a large call, the error says so, and truly whether it was stored") {
    const Database db;
    const Engine engine = db.open();
    const TestScope scope = engine.scope();
    const TestScope witness = db.open().scope();
    const std::vector<Json> records(16, std::string(16 << 10, 'x'));
    scope.append_many("stored", records);
    const Json text = std::string(200 << 10, 'x');
    const std::vector<std::pair<std::string, std::function<void()>>> calls{
        {"append_many", [&] { scope.append_many("s", records); }},
        {"a keyed append", [&] { scope.append_many("s", records, {.idempotency_key = "key"}); }},
        {"a batch",
         [&] {
             auto batch = scope.batch();
             for (const Json& record : records) batch.append("s", record);
             batch.commit();
         }},
        {"a document", [&] { scope.create("note", "n", text); }},
        {"a page", [&] { static_cast<void>(scope.read("stored")); }},
        {"a page of the feed", [&] { static_cast<void>(Feed{scope}.read()); }},
        {"an export", [&] { static_cast<void>(Exporter{scope}.first()); }},
    };
    for (const auto& [name, call] : calls) {
        int failures = 0;
        for (std::int64_t cap = 16 << 10;; cap += (cap / 4)) {
            CAPTURE(name, cap);
            const std::int64_t before = Feed{witness}.now().version();
            try {
                metered(cap, call);
                break;
            } catch (const Error& error) {
                ++failures;
                REQUIRE(error.code() == Errc::out_of_memory);
                if (error.disposition() == Disposition::not_committed) CHECK(Feed{witness}.now().version() == before);
            }
        }
        CHECK(failures > 5);
    }
    CHECK(damage_in(witness) == "");
}

/// libpq and SQLite take their memory from malloc, so this limits the address space, in a process of its own.
TEST_CASE("a database's library that runs out of memory gives the same error", "[sql]") {
    const Database db;
    const pid_t child = fork();
    if (child == 0) {
        const auto scope = db.open().scope().with<BytesCodec>();
        const std::vector<std::string> records(3, std::string(12 * mib, 'x'));
        int wrong = 0;
        const auto run_in_ever_more_room = [&](const std::function<void()>& call) {
            for (rlim_t room = 8 * mib;; room += 8 * mib) {
                const std::int64_t head = scope.stat("s").head_seq;
                rlim_t pages = 0;
                std::ifstream{"/proc/self/statm"} >> pages;
                rlimit limit{(pages * static_cast<rlim_t>(getpagesize())) + room, RLIM_INFINITY};
                setrlimit(RLIMIT_AS, &limit);
                std::optional<Error> failure;
                try {
                    call();
                } catch (const Error& error) {
                    failure = error;
                }
                limit.rlim_cur = RLIM_INFINITY;
                setrlimit(RLIMIT_AS, &limit);
                if (!failure) return;
                const bool denied = failure->disposition() == Disposition::not_committed;
                if (failure->code() == Errc::out_of_memory && (!denied || scope.stat("s").head_seq == head)) continue;
                fmt::print(stderr, "with {} MiB: {}\n", room / mib, failure->what());
                ++wrong;
            }
        };
        run_in_ever_more_room([&] { scope.append_many("s", records); });
        run_in_ever_more_room([&] { static_cast<void>(scope.read("s")); });
        std::_Exit(wrong);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("verify checks 16 MiB of entries within 1 MiB") {
    const Database db;
    const Engine engine = db.open({.limits = {.page_bytes = 256 << 10}});
    const std::vector<std::string> records(256, std::string(16 << 10, 'x'));
    for (const char* stream : {"a", "b", "a", "b"}) engine.scope().with<BytesCodec>().append_many(stream, records);
    VerifyReport report;
    metered(mib, [&] { report = verify(engine); });
    CHECK(report.ok());
    CHECK(report.bytes == 16 * mib);
}

#endif

}  // namespace weir::test::limited
