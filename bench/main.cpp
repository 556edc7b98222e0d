#include <malloc.h>

#include <cstdlib>
#include <fstream>
#include <span>

#include "subject.hpp"

namespace weir::bench {
namespace {

struct Arguments {
    bool quick = false;
    std::string json_file{};
    std::vector<std::string> only{};
};

Arguments parse(std::span<const std::string> words) {
    Arguments arguments;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const bool has_value = i + 1 < words.size();
        if (words[i] == "--quick") {
            arguments.quick = true;
        } else if (words[i] == "--json" && has_value) {
            arguments.json_file = words[++i];
        } else if (words[i] == "--only" && has_value) {
            arguments.only.push_back(words[++i]);
        } else {
            throw std::runtime_error{"usage: ./dev bench [--quick] [--json FILE] [--only KEY_PREFIX]..."};
        }
    }
    return arguments;
}

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

/// Seconds to compile a file, the median of alternating runs.
void measure_compile_time(Harness& harness, const Places& places) {
    if (!harness.has_time() || !harness.wants("compile")) return;
    std::map<std::string_view, std::vector<double>> seconds;
    for (std::size_t round = 0; round < 3; ++round) {
        for (const std::string_view name : {"with_weir", "separate", "by_hand"}) {
            const bool separate = name == "separate";
            const std::string command =
                fmt::format("c++ -std=c++20 {3} -c -I'{0}/include' '{0}/bench/compile/{1}.cpp' -o '{2}'",
                            WEIR_SOURCE_DIR, separate ? "with_weir" : name, (places.folder / "compiled.o").string(),
                            separate ? "-DWEIR_SEPARATE" : "");
            const auto start = Clock::now();
            check(std::system(command.c_str()) == 0, "the file compiles");
            seconds[name].push_back(seconds_since(start));
        }
    }
    const double by_hand = quantile(seconds["by_hand"], 0.5);
    const char* against = "SOCI and nlohmann_json directly";
    harness.add({"compile", quantile(seconds["with_weir"], 0.5), by_hand, against, 2, "seconds"});
    harness.add({"compile.separate", quantile(seconds["separate"], 0.5), by_hand, against, 1.2, "seconds"});
}

void write_json(const Harness& harness, const std::string& file) {
    Json all = Json::object();
    for (const Row& row : harness.rows()) {
        Json& line = all[row.key];
        line["ours"] = row.ours;
        line["peer"] = row.peer > 0 ? Json(row.peer) : Json();
        line["unit"] = row.unit;
        if (!row.against.empty()) line["against"] = row.against;
        if (row.target > 0) line["target"] = row.target;
    }
    std::ofstream out{file};
    check((out << all.dump(1) << '\n').flush().good(), "the JSON file is written");
}

int run(const std::vector<std::string>& words) {
    if (words.size() == 4 && words[0] == "drain") return run_drain({words[1], words[2]});
    if (words.size() == 4 && words[0] == "mirror") return run_mirror({words[1], words[2]}, std::stoul(words[3]));
    if (words.size() == 4 && words[0] == "ping") return run_pinger({words[1], words[2]}, std::stoul(words[3]));
    const Arguments arguments = parse(words);
    const Places places{environment("WEIR_BENCH_FOLDER"), environment("WEIR_TEST_POSTGRES"),
                        environment("WEIR_BENCH_MESSAGE_DB"), environment("WEIR_BENCH_PGQ"),
                        environment("WEIR_BENCH_REDIS_PORT")};
    check(!places.folder.empty() && !places.postgres.empty(), "the benchmark was started by bench/run");
    // glibc raises these as it sees large blocks freed, up to these values. Until then it returns each page of results
    // to the kernel, which halves every side's read rate in the rows that happen to come first.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    Harness harness{arguments.quick, arguments.only};
    // The largest data comes last, so that writing it back to disk disturbs nothing else.
    for (const auto measure :
         {measure_ledger, measure_async, measure_changes, measure_query, measure_replication, measure_sync,
          measure_consumers, measure_capture, measure_sourcing, measure_soci, measure_scale}) {
        for (const bool is_postgres : {false, true}) measure({harness, places, is_postgres});
    }
    measure_mongodb(harness, environment("WEIR_TEST_MONGODB"));
    measure_dynamodb(harness, environment("WEIR_BENCH_DYNAMODB_PORT"), environment("WEIR_BENCH_DYNALITE_PORT"));
    measure_compile_time(harness, places);
    if (!arguments.json_file.empty()) write_json(harness, arguments.json_file);
    return 0;
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
    try {
        return weir::bench::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        fmt::print(stderr, "weir-bench: {}\n", error.what());
        return 1;
    }
}
