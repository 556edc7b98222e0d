// Streams a week of earthquakes into SQLite, one stream for each seismic network, and reads them back through the feed.
// Usage: demo docs/examples/data/earthquakes.jsonl

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <weir/sqlite.hpp>

namespace {

using Scope = weir::Scope<weir::Sqlite>;
using Networks = std::map<std::string, std::vector<weir::Json>>;

constexpr const char* database = "weir-demo.db";
constexpr std::size_t writers = 4;

Networks load(const std::string& path) {
    std::ifstream file{path};
    if (!file) throw std::runtime_error{"cannot open " + path};
    Networks networks;
    int number = 0;
    for (std::string line; std::getline(file, line);) {
        ++number;
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        try {
            weir::Json quake = weir::Json::parse(line);
            auto& network = networks[quake.at("properties").at("net").get<std::string>()];
            network.push_back(std::move(quake));
        } catch (const weir::Json::exception&) {
            throw std::runtime_error{fmt::format("line {} of {} is not an earthquake in GeoJSON", number, path)};
        }
    }
    if (networks.empty()) throw std::runtime_error{path + " holds no earthquakes"};
    return networks;
}

/// One durable append for each event. Calls that arrive together share a transaction.
void write_all(const Scope& quakes, const Networks& networks) {
    const auto write_share = [&](std::size_t writer) {
        std::size_t index = 0;
        for (const auto& [network, events] : networks) {
            if (index++ % writers != writer) continue;
            std::int64_t seq = 0;
            for (const weir::Json& event : events) quakes.append(network, event, {.expected_seq = ++seq});
        }
    };
    std::vector<std::future<void>> threads;
    for (std::size_t i = 0; i < writers; ++i) threads.push_back(std::async(std::launch::async, write_share, i));
    for (auto& thread : threads) thread.get();
}

/// A writer that believes the stream to be empty is told that it is not.
void show_stale_write(const Scope& quakes, const std::string& network) {
    try {
        quakes.append(network, "stale", {.expected_seq = 1});
    } catch (const weir::Error& error) {
        if (error.code() != weir::Errc::seq_conflict) throw;
        fmt::print("A stale write to '{}' was refused: {}, the next number is {}.\n", network,
                   weir::to_string(error.code()), error.details().at("next_seq"));
        return;
    }
    throw std::runtime_error{"a stale write was accepted"};
}

/// Holds the feed to the file: every event once, and each network in its own order.
void read_back(const Scope& quakes, const Networks& networks, std::size_t total) {
    std::map<std::string, std::size_t> seen;
    std::size_t count = 0;
    for (const weir::Change& change : weir::Feed{quakes}.changes()) {
        const std::size_t place = seen[change.stream]++;
        if (change.seq != static_cast<std::int64_t>(place + 1) ||
            change.record() != networks.at(change.stream).at(place)) {
            throw std::runtime_error{fmt::format("entry {} of '{}' differs from the file", change.seq, change.stream)};
        }
        ++count;
    }
    if (count != total) throw std::runtime_error{fmt::format("the feed gave {} of {} events", count, total)};
    fmt::print("The feed gave back all {}, each once and each stream in order.\n", count);
}

void summarize(const Scope& quakes) {
    const auto magnitude = [](const weir::Json& quake) {
        const weir::Json value = quake.at("properties").value("mag", weir::Json());
        return value.is_number() ? value.get<double>() : -10.0;
    };
    fmt::print("\n{:<8}{:>8}  strongest\n", "stream", "entries");
    for (const weir::StreamInfo& info : quakes.streams()) {
        weir::Json strongest;
        for (const auto& entry : quakes.entries(info.stream)) {
            if (strongest.is_null() || magnitude(entry.record) > magnitude(strongest)) strongest = entry.record;
        }
        fmt::print("{:<8}{:>8}  {}\n", info.stream, info.head_seq, strongest.at("properties").value("title", ""));
    }
}

void run(const std::string& path) {
    const Networks networks = load(path);
    std::size_t total = 0;
    for (const auto& [network, events] : networks) total += events.size();
    if (std::filesystem::exists(database))
        throw std::runtime_error{fmt::format("{} exists: remove it first", database)};

    const weir::StreamEngine<weir::Sqlite> engine{{.path = database}};
    const Scope quakes = engine.scope("quakes");
    const auto start = std::chrono::steady_clock::now();
    write_all(quakes, networks);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fmt::print("Appended {} earthquakes to {} streams from {} threads in {:.2f} s, each durably.\n", total,
               networks.size(), writers, taken.count());
    show_stale_write(quakes, networks.begin()->first);
    read_back(quakes, networks, total);
    summarize(quakes);
}

}  // namespace

int main(int argc, char** argv) {
    try {
        if (argc != 2) throw std::runtime_error{"give one argument: the path of earthquakes.jsonl"};
        run(argv[1]);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "demo: %s\n", error.what());
        return 1;
    }
}
