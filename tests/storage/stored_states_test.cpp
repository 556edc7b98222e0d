#include <fmt/format.h>

#include <cstdint>
#include <fstream>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include <weir/verify/detail/state.hpp>

#include "support/database.hpp"

// stored_states.txt has a line for each sample: its name, its bytes, the lengths at which it may be cut off and still
// be read, and a digest of what its reader makes of each damaged copy. Databases hold these bytes, so they never
// change; the digest does when a layout gains a value or a field.

namespace weir::test::stored_states {

using namespace weir::detail;

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
const std::string odd{"\0\xFF\x80", 3};
const std::string wide(128, 'w');  // The shortest text whose length takes two bytes.
const Uuid some_id = uuid_from_bytes("0123456789abcdef");
const Timestamp noon = from_micros(1'700'000'000'000'000);
const Timestamp first_time = Timestamp::min();
const Timestamp last_time = Timestamp::max();
const StreamId orders{"shop", "orders", "label"};

struct Sample {
    std::string name;
    std::string bytes;
    std::function<std::string(const std::string&)> rewrite;  ///< Reads bytes, and writes what it read.
};

struct Samples : std::vector<Sample> {
    template <class State>
    void add(const std::string& name, auto write, auto read, const std::vector<State>& states) {
        const auto rewrite = [=](const std::string& bytes) { return std::invoke(write, read(bytes)); };
        for (std::size_t at = 0; at < states.size(); ++at) {
            push_back({fmt::format("{}.{}", name, at), std::invoke(write, states[at]), rewrite});
        }
    }

    template <class State>
    void packed(const std::string& name, const std::vector<State>& states) {
        add(name, &State::pack, &State::unpack, states);
    }

    template <class State>
    void encoded(const std::string& name, const std::vector<State>& states) {
        add(name, &State::encode, &State::decode, states);
    }

    template <class State>
    void laid_out(const std::string& name, const auto& layout, const std::vector<State>& states) {
        const auto write = [layout](const State& state) { return layout.pack(state); };
        const auto read = [layout](std::string_view bytes) { return layout.template unpack<State>(bytes); };
        add(name, write, read, states);
    }
};

Head head_with(const std::string& state) {
    Head head;
    head.state = state;
    return head;
}

void add_ledger_and_feed(Samples& all) {
    all.laid_out<Lease>("lease", lease_layout, {{}, {"", "worker", 7, noon}, {"", wide, most, first_time}});
    all.packed<StoredReceipt>(
        "receipt", {{}, {"digest", {{3, some_id, 0, noon}, {0, {}, 4, noon}}}, {odd, {{most, {}, least, last_time}}}});
    all.laid_out<SeqRange>("hole", hole_layout, {{}, {127, 128}, {least, most}});
    all.laid_out<std::int64_t>("quota", quota_layout, {0, 4096, most});
    all.packed<StoredHold>("hold", {{}, {9, noon, Duration{60}}, {most, first_time, Duration{0}}});
    all.packed<StampBlock>(
        "stamps", {{}, {1000, noon, {0x0102030405060708, 0, 9}}, {StampBlock::first_of(most), last_time, {-1, least}}});
    all.laid_out<std::int64_t>("lapsed", lapsed_stamps_layout, {0, 499, most});
}

void add_changes(Samples& all) {
    constexpr StreamView both = StreamView::new_and_old_images;
    all.encoded<TableState>("table", {{},
                                      {some_id, StreamView::new_image, {{100, "low"}, {~0U, "high"}}, 5, 6},
                                      {some_id, both, {{0, odd}}, least, most}});
    all.encoded<ShardState>(
        "shard",
        {{}, {orders, "parent", StreamView::old_image, true, noon}, {{odd, "", ""}, "", both, false, last_time}});
    const KeySchema two_keys{{"pk", KeyType::number}, KeyAttribute{"sk", KeyType::binary}};
    const std::vector<ShardInfo> shards{{"a", "", 12, 3, 4}, {"b", "a", std::nullopt, 5, 6}};
    all.add<StreamDescription>(
        "stream", encode_stream, decode_stream,
        {{},
         {orders, some_id, two_keys, StreamView::old_image, true, noon, Duration{86}, shards},
         {{}, {}, {{odd}}, both, false, first_time, Duration::max(), {{"", "", 0, ~0U, ~0U}, {"", "", most}}}});
}

void add_replication(Samples& all) {
    all.packed<SourceCheckpoint>(
        "source", {{},
                   {{some_id, 2, 3, {4, 5, 6, 7}}, "shop", SiteFilter::only(some_id)},
                   {{{}, counter_max, least, {most, most, most, most}}, odd, SiteFilter::all_but(some_id)}});
    all.packed<OriginMark>("origin", {{}, {8, noon, "route"}, {most, last_time, odd}});
    all.add<std::int64_t>("horizon", FirstHorizon::pack, FirstHorizon::unpack, {0, 300, most});
    all.packed<StagedPart>("staged", {{}, {{2, 3, false, 4, 5, 6}, 7, 8}, {{counter_max, least}, most, least}});
}

void add_consumers(Samples& all) {
    const GroupError error{Errc::timeout, "slow", noon};
    all.add<StoredGroup>("group", &StoredGroup::encode,
                         [](std::string_view bytes) { return StoredGroup::decode("", bytes); },
                         {{},
                          {"", "gen", 4, {"p/", {"x", "y"}, {ChangeType::document, ChangeType::entry}}, orders},
                          {"", odd, partitions_max, {"", {""}, {ChangeType::notice}}},
                          {"", "gen", 1, {}, {}, {2, {{3, {"p/", {"x"}}}}, {{{some_id, 4, 5}}}, "live"}}});
    all.encoded<StoredMember>("member", {{}, {"worker", noon}, {odd, first_time}});
    const Checkpoint checkpoint{{some_id, 5, 6, false, 7, 8, 9}, {10, {{11, 12}, {13, 14}}, true}};
    all.encoded<StoredPartition>("partition", {{},
                                               {"me",
                                                2,
                                                3,
                                                4,
                                                checkpoint,
                                                {{15, 16}, 17, noon, true, false},
                                                true,
                                                18,
                                                19,
                                                {{20, {21, 22}}, {23, {}}},
                                                error},
                                               {.token = most,
                                                .trouble = {.discarded = true},
                                                .parked = {{least, {most, most}}},
                                                .last_error = GroupError{Errc::storage, odd, last_time}}});
    const std::vector<StoredFailure> failures{
        {},
        {OnFailure::park, 3, {Space::document, "kind", "key"}, {4, 5}, 6, 7, error, true, 8, 9},
        {OnFailure::dead_letter, partitions_max - 1, {Space::shard, "", odd}, {most, least}}};
    all.encoded("failure", failures);
    // An erasure reads the start of a failure or a shard, and keeps the rest.
    all.push_back({"failure_start", failures[1].encode(), [](const std::string& bytes) {
                       auto start = failure_start_layout.unpack<FailureStateStart>(bytes);
                       start.address.name = "key";
                       return failure_start_layout.pack(start);
                   }});
    all.push_back({"shard_start", ShardState{orders}.encode(), [](const std::string& bytes) {
                       const StreamIdentity owner = shard_start_layout.unpack<ShardStateStart>(bytes).owner;
                       return ShardState{{"shop", std::string{owner.table}, "label"}}.encode();
                   }});
}

void add_erasure(Samples& all) {
    const auto read_job = [](const std::string& bytes) {
        StoredEntry entry;
        entry.content.payload = bytes;
        return ErasureJob::unpack(entry);
    };
    const ErasureNotice notice{.target = ErasureTarget::stream, .name = "s"};
    all.add<ErasureJob>("job", &ErasureJob::pack, read_job,
                        {{notice},
                         {notice, {"site", "prefix", "under"}, "notices", 2, "name", 3, 4, 5, {{6, 7}, {8, 9}}},
                         {notice, {odd}, "", most, "", least, most, -1, {{least, most}}}});
    all.packed<ErasureProgress>("erasing",
                                {{},
                                 {ErasurePhase::images, "name", 4, 5, {true, {Space::item, "k", "n"}, 6, 7, 8}},
                                 {ErasurePhase::done, odd, most, least}});
}

void add_retention(Samples& all) {
    const auto write = [](const auto& setting) { return detail::pack(setting); };
    const auto settings = [](const Address& address, const std::string& bytes) {
        RetentionSettings read;
        read.add({address, head_with(bytes)});
        return read;
    };
    const Duration longest = std::chrono::years{100};
    all.add<RetentionPolicy>(
        "policy", write, [=](const std::string& bytes) { return settings(policy_address("p"), bytes).policies.at(0); },
        {{}, {"", Duration{2}, 3, 4, Duration{5}}, {"", longest, 0, most, Duration{0}}});
    all.add<ByteCap>("cap", write, [=](const std::string& bytes) { return settings(cap_address(), bytes).cap; },
                     {{}, {200, 100}, {most, 0}});
    all.add<HistoryPolicy>(
        "history", write, [=](const std::string& bytes) { return settings(history_address(), bytes).history; },
        {{}, {Duration{2}, Duration{3}, Duration{4}, Duration{5}}, {Duration{0}, longest, std::nullopt, std::nullopt}});
    all.laid_out<std::int64_t>("recounts", recounts_layout, {0, 300, most});
    all.packed<MaintenanceProgress>(
        "chores", {{},
                   {"gen",
                    2,
                    true,
                    {11, true},
                    {3, 4, 5, 6, 7, noon},
                    {{"a", {8, 9, 10, noon, Address{Space::item, "k", "n"}, {12, true}}}, {"b", {}}}},
                   {odd, ~std::size_t{0}, false, {most}, {most, least}, {{odd, {most, 0, least, last_time}}}}});
    all.add<KeptRows>("kept", write, [](const std::string& bytes) { return kept_rows(head_with(bytes)); },
                      {{}, {{"", 2}, {"site", 3}}, {{odd, most}}});
}

void add_capture(Samples& all) {
    const std::vector<user::Column> columns{{"id", user::Type::other, "uuid", 1}};
    const user::CapturedTable table{"t", "id", "tap", {"secret"}, {2}, true, false, 3, "s", {}, "gap", true, "a", "b"};
    all.laid_out<user::CaptureState>("capture", user::CaptureState::layout,
                                     {{}, {0, "s", 4, true, 5, {table}, {{3, {"t", columns, true, false, true}}}}});
    all.laid_out<user::MirrorState>(
        "mirror", user::MirrorState::layout,
        {{}, {"t", "site", "p", "hold", {some_id, 5, 6}, true, true, {{"s", 7}}, {{"d", true}}}});
    all.laid_out<user::SourceState>("mirrored", user::SourceState::layout, {{}, {8, 2, true, true, "db", columns}});
}

void add_sourcing(Samples& all) {
    all.packed<IndexedPrefixes>("prefixes", {{}, {3, {{"course:", 1}, {"", 3}}}, {most, {{wide, most}}}});
    all.packed<Filling>("filling", {{}, {2, true, true, {some_id, 5, 6, false, 7, 8, 9}}});
    all.packed<TagPointer>("pointer", {{}, {1, noon, most, 2}, {most, first_time, 0, 3, 4, least}});
    all.laid_out<TagSweep>("tag_sweep", TagSweep::layout, {{}, {1, 2, noon, true, {Space::tag, "1-", "ab"}, 3, 4}});
    all.packed<StoredSchedule>("scheduled",
                               {{}, {"k", "s", some_id, last_time, 5, noon, 2, {"a", "b", "c", odd, "d"}}});
    StoredSnapshot snapshot{"1 cents", {9, 20, 1, 300}, R"({"cents":20})"};
    snapshot.check = snapshot.right_check();
    all.laid_out<StoredSnapshot>("snapshot", StoredSnapshot::layout, {snapshot});
}

void add_indexes(Samples& all) {
    all.laid_out<IndexPlaces>("index_places", index_places_layout, {{}, {{0, "order"}, {most, wide}}});
    all.laid_out<IndexedState>("indexed", IndexedState::layout, {{}, {some_id, most}});
    all.encoded<TableWalk>("table_walk", {{}, {odd, 3, {{4, most}, {{"by-year", {1, 2}}}, noon}}});
}

Samples samples() {
    Samples all;
    for (const auto add : {add_ledger_and_feed, add_changes, add_indexes, add_replication, add_consumers, add_erasure,
                           add_retention, add_capture, add_sourcing}) {
        add(all);
    }
    return all;
}

std::string outcome(const Sample& sample, const std::string& bytes) {
    try {
        return "read " + to_hex(sample.rewrite(bytes));
    } catch (const Error& error) {
        // The words for a bad notice or setting are not the layout's.
        return fmt::format("refused {} {}", static_cast<int>(error.code()),
                           error.code() == Errc::invalid_argument ? "" : error.what());
    }
}

/// A sample's line in stored_states.txt.
std::string describe(const Sample& sample) {
    std::string readable_cuts;
    std::string outcomes = outcome(sample, sample.bytes + '\1');
    for (std::size_t at = 0; at < sample.bytes.size(); ++at) {
        const std::string cut = outcome(sample, sample.bytes.substr(0, at));
        if (cut.starts_with("read")) readable_cuts += fmt::format("{},", at);
        outcomes += cut;
        std::string changed = sample.bytes;
        for (const int byte : {0, 1, 2, 3, 4, 5, 6, 9, 10, 31, 32, 0x7F, 0x80, 0xFF}) {
            changed[at] = static_cast<char>(byte);
            outcomes += outcome(sample, changed);
        }
        // The number -1, which takes ten bytes.
        outcomes += outcome(sample, changed.replace(at, 1, std::string(9, '\xFF') + '\1'));
    }
    return fmt::format("{} {} [{}] {}", sample.name, to_hex(sample.bytes), readable_cuts, to_hex(digest(outcomes)));
}

TEST_CASE("every state keeps its bytes, and its answer to each cut and each changed byte") {
    std::map<std::string, std::string> golden;
    std::ifstream file{WEIR_SOURCE_DIR "/tests/storage/stored_states.txt"};
    for (std::string line; std::getline(file, line);) golden[line.substr(0, line.find(' '))] = line;
    const Samples all = samples();
    REQUIRE(golden.size() == all.size());
    for (const Sample& sample : all) CHECK(describe(sample) == golden[sample.name]);
}

TEST_CASE("a state that is read is written the same again") {
    for (const Sample& sample : samples()) {
        CAPTURE(sample.name);
        CHECK(to_hex(sample.rewrite(sample.bytes)) == to_hex(sample.bytes));
    }
}

TEST_CASE("routing finds in a table's state the shards that were written") {
    const std::string state = TableState{some_id, StreamView::new_image, {{100, "low"}, {~0U, "high"}}}.encode();
    CHECK(TableState::route(state, some_id, 100).value_or("") == "low");
    CHECK(TableState::route(state, some_id, 101).value_or("") == "high");
    CHECK(!TableState::route(state, Uuid{}, 100));
}

}  // namespace weir::test::stored_states
