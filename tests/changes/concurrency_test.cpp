#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "changes/helpers.hpp"
#include "changes/writers.hpp"

namespace weir::test::changes::concurrency_tests {

using namespace std::chrono_literals;

std::string id_of(std::size_t writer, int round) { return fmt::format("{}-{}", writer, round); }

TEST_CASE_METHOD(Shop, "a change to the stream waits for an open transaction that has written to the table") {
    const Table table = tables.create("waited");
    const Table impatient = table.in(scope.with_timeout(150ms));
    const auto session = db.session();
    const auto while_writing = [&](const char* id, const std::function<void()>& change) {
        soci::transaction transaction{*session};
        table.in(scope.in(*session)).put(key(id));
        CHECK(ERROR_OF(change()).retryable());
        transaction.commit();
    };
    while_writing("uncaptured", [&] { impatient.enable_stream(); });
    const StreamId id = table.enable_stream({.shards = 1});
    while_writing("captured", [&] { impatient.disable_stream(); });
    table.disable_stream();
    CHECK(streams.describe(id).shards.at(0).last_seq == 1);
}

/// Checks a closed stream's records against its view and its ending numbers, and returns their keys.
std::set<std::string> checked_keys(const ChangeStreams& streams, const StreamId& id, StreamView view) {
    std::set<std::string> keys;
    int wrong = 0;
    for (const ShardInfo& shard : streams.describe(id).shards) {
        const RecordPage page = streams.read(streams.iterator(id, shard.id), {.limit = 10'000, .max_bytes = 1U << 24U});
        CHECK(seqs_of(page.records) == from_to(1, shard.last_seq.value()));
        for (const ChangeRecord& record : page.records) {
            keys.insert(record.keys["id"].get<std::string>());
            const bool has_new = view == StreamView::new_and_old_images;
            const bool has_old = has_new && record.event == ItemEvent::modify;
            if (record.view != view || record.new_image.is_null() == has_new || record.old_image.is_null() == has_old ||
                (has_old && record.old_image["v"].get<int>() + 1 != record.new_image["v"].get<int>())) {
                ++wrong;
            }
        }
    }
    CHECK(wrong == 0);
    return keys;
}

TEST_CASE("one engine cycles the stream while another writes from eight threads") {
    const std::size_t cycles = std::getenv("WEIR_SOAK") != nullptr ? 200 : 10;
    const Database db;
    const TestScope operating = db.open().scope();
    const TestScope writing = db.open().scope();
    const Table cycled = Tables{operating}.create("cycled");
    const Table table = Tables{writing}.open("cycled");
    // The stream whose enable has returned and whose disable has not been called; `cycles` for none.
    std::atomic<std::size_t> surely_open = cycles;
    std::array<std::vector<std::pair<std::size_t, std::string>>, writer_count> owed;
    const ItemUpdate count{.add = json(R"({"v":1})")};
    Writers writers{
        endless, [&](std::size_t writer, int round) {
            const std::size_t before = surely_open;
            const std::string id = id_of(writer, round);
            if (round % 2 == 0) {
                table.put(item(id, 0));
            } else {
                const Json counter = key(id_of(writer % 3, -1));
                writing.batch().add(table.updating(counter, count)).add(table.putting(item(id, 0))).commit();
            }
            if (before < cycles && before == surely_open) owed[writer].emplace_back(before, id);
        }};
    const auto view_of = [](std::size_t cycle) {
        return cycle % 2 == 0 ? StreamView::keys_only : StreamView::new_and_old_images;
    };
    std::vector<StreamId> ids;
    for (std::size_t cycle = 0; cycle < cycles; ++cycle) {
        ids.push_back(cycled.enable_stream({view_of(cycle)}));
        surely_open = cycle;
        writers.await_more(40);
        surely_open = cycles;
        cycled.disable_stream();
    }
    writers.stop();

    std::vector<std::set<std::string>> held;
    for (std::size_t cycle = 0; cycle < cycles; ++cycle) {
        held.push_back(checked_keys(ChangeStreams{operating}, ids[cycle], view_of(cycle)));
    }
    std::size_t total = 0;
    std::size_t found = 0;
    for (const auto& writes : owed) {
        total += writes.size();
        for (const auto& [cycle, id] : writes) found += held[cycle].count(id);
    }
    CHECK(total >= cycles * 30);
    CHECK(found == total);
}

TEST_CASE("after an enable, every item is in the scan or in the stream") {
    const Database db;
    const TestScope reading = db.open().scope();
    const Table table = Tables{reading}.create("loaded");
    const Table written = Tables{db.open().scope()}.open("loaded");
    Writers writers{endless, [&](std::size_t writer, int round) { written.put(key(id_of(writer, round))); }};
    writers.await_more(200);
    const StreamId id = table.enable_stream();
    std::set<std::string> known;
    for (const Json& each : table.items({.limit = 50})) known.insert(each.dump());
    const std::size_t scanned = known.size();
    writers.await_more(100);
    writers.stop();
    for (const ChangeRecord& record : ChangeStreams{reading}.records(id)) known.insert(record.keys.dump());
    CHECK(scanned >= 200);
    CHECK(known.size() > scanned);
    CHECK(known.size() == all_of(table.items()).size());
}

/// Reads a shard to its end, and then its children. Returns the records in the order of their arrival.
std::vector<ChangeRecord> follow_lineage(const ChangeStreams& streams, const ShardIterator& start) {
    std::vector<ChangeRecord> arrived;
    for (std::optional<ShardIterator> next = start; next;) {
        RecordPage page = streams.read(*next);
        if (page.records.empty()) std::this_thread::sleep_for(5ms);  // only to leave the processor to the writers
        std::move(page.records.begin(), page.records.end(), std::back_inserter(arrived));
        next = page.next;
    }
    std::vector<std::future<std::vector<ChangeRecord>>> children;
    for (const ShardInfo& child : streams.describe(start.stream).shards) {
        if (child.parent != start.shard) continue;
        children.push_back(
            std::async(std::launch::async, follow_lineage, streams, streams.iterator(start.stream, child.id)));
    }
    for (auto& child : children) {
        for (ChangeRecord& record : child.get()) arrived.push_back(std::move(record));
    }
    return arrived;
}

TEST_CASE("readers from LATEST get 8,000 of 8,000 records, each item's in order, across a split") {
    const Database db;
    const std::array engines{db.open(), db.open()};
    const Table table = Tables{engines[0].scope()}.create("busy", {.stream = StreamOptions{}});
    const std::array handles{table, Tables{engines[1].scope()}.open("busy")};
    const ChangeStreams streams{db.open().scope()};
    const StreamId id = table.describe().latest_stream.value();
    table.put(key("too early"));
    const std::vector<ShardInfo> roots = streams.describe(id).shards;
    std::vector<std::future<std::vector<ChangeRecord>>> readers;
    for (const ShardInfo& root : roots) {
        const ShardIterator latest = streams.iterator(id, root.id, ShardStart::latest());
        readers.push_back(std::async(std::launch::async, follow_lineage, streams, latest));
    }
    // All writers count up the same items, so an item's order is decided by its lock alone.
    const ItemUpdate count{.add = json(R"({"v":1})")};
    CHECK_NOTHROW([&] {
        Writers writers{1'000, [&](std::size_t writer, int round) {
                            handles[writer % 2].update(key(std::to_string(round % 40)), count);
                        }};
        writers.await(2'000);
        table.split_shard(roots[0].id);
        writers.await(4'000);
        table.split_shard(roots[3].id);
        writers.join();
    }());
    table.disable_stream();

    std::map<std::string, Numbers> history;
    std::set<std::string> shards;
    for (auto& reader : readers) {
        for (const ChangeRecord& record : reader.get()) {
            history[record.keys.dump()].push_back(record.new_image["v"].get<int>());
            shards.insert(record.shard);
        }
    }
    CHECK(shards.size() == 8);
    CHECK(history.size() == 40);
    for (const auto& [name, values] : history) CHECK(values == from_to(1, 200));
}

}  // namespace weir::test::changes::concurrency_tests
