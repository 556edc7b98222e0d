#include <fstream>
#include <sstream>

#include <weir/replication.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

constexpr std::size_t small_entries = 200'000;
constexpr std::size_t large_entries = 2'000'000;

/// Few enough streams that each holds whole pages at both sizes.
constexpr std::size_t filled_streams = 100;

/// Pages from all over the database.
Load scattered_reads(const BytesScope& scope, std::size_t entries) {
    return {.call = [=](std::size_t, std::size_t turn) {
        const auto after = static_cast<std::int64_t>(turn / filled_streams * page_size % (entries / filled_streams));
        const auto page = scope.read(stream_name(turn % filled_streams), {.after = after});
        check(page.entries.size() == page_size && page.entries[0].seq == after + 1, "the page is whole");
        return page.entries.size();
    }};
}

struct Drain {
    double seconds = 0;
    double peak_megabytes = 0;
};

/// In a process of its own, so that its peak memory is the drain's alone.
Drain drain(const Database& db, std::size_t entries) {
    Drain result;
    std::size_t rows = 0;
    std::istringstream{run_child("drain", db.options(), 0)} >> rows >> result.seconds >> result.peak_megabytes;
    check(rows == entries, "the drain gives every entry");
    return result;
}

void add_drains(const Subject& s, const Database& small, const Database& large) {
    std::vector<double> small_seconds, large_seconds, small_peaks, large_peaks;
    for (std::size_t round = 0; round < 3; ++round) {
        const Drain little = drain(small, small_entries);
        const Drain much = drain(large, large_entries);
        small_seconds.push_back(little.seconds);
        large_seconds.push_back(much.seconds);
        small_peaks.push_back(little.peak_megabytes);
        large_peaks.push_back(much.peak_megabytes);
    }
    s.harness.add({s.key("scale.drain"), quantile(large_seconds, 0.5), quantile(small_seconds, 0.5),
                   "a tenth of the history", 0, "seconds"});
    s.harness.add({s.key("scale.memory"), quantile(large_peaks, 1), quantile(small_peaks, 1), "a tenth of the history",
                   0, "megabytes"});
}

}  // namespace

double peak_megabytes() {
    std::ifstream status{"/proc/self/status"};
    double peak_kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> peak_kilobytes;
    }
    return peak_kilobytes / 1'024;
}

int run_drain(const EitherBackend::Options& database) {
    const auto start = Clock::now();
    std::int64_t rows = 0;
    for (const Chunk& chunk : Exporter{Engine{database}.scope()}.window()) rows += chunk.rows;
    fmt::print("{} {} {}\n", rows, seconds_since(start), peak_megabytes());
    return 0;
}

void measure_scale(const Subject& s) {
    if (!s.wants("scale")) return;
    const Database small{s};
    const Database large{s};
    fill(small.open(), small_entries, filled_streams);
    fill(large.open(), large_entries, filled_streams);
    if (s.is_postgres) postgres_value(s.places, "CHECKPOINT");
    s.harness.add({s.key("scale.bytes"), large.stored_bytes() / large_entries, event_bytes, "the payload", 0, "bytes"});
    if (s.harness.has_time()) add_drains(s, small, large);

    const BytesScope little = small.open();
    const BytesScope much = large.open();
    const auto rates = s.harness.rates({append_load({much}, 1), append_load({little}, 1),
                                        scattered_reads(much, large_entries), scattered_reads(little, small_entries)});
    const std::size_t worse = rates[0] / rates[1] < rates[2] / rates[3] ? 0 : 2;
    s.harness.add({s.key("scale.append"), rates[0], rates[1], "a tenth of the entries"});
    s.harness.add({s.key("scale.read"), rates[2], rates[3], "a tenth of the entries"});
    s.harness.add({s.key("scale"), rates[worse], rates[worse + 1], "a tenth of the entries", 0.8});
}

}  // namespace weir::bench
