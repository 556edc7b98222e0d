// Usage: fuzz-seeds SEEDS [CORPUS]
//
// Runs each target on its seeds, on their halves and on copies with one byte changed. SEEDS/TARGET.txt has a seed on
// each line: text, or "hex " and bytes. A seed must be accepted, unless its line starts with "!", and then it must not.
// TARGET.more, if there is one, has further seeds, beside those that come from the fixtures of format 1.
// With CORPUS, each seed is also written to a file in CORPUS/TARGET, for libFuzzer.

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "targets.hpp"

namespace {

void replay(weir::fuzz::Target target, const std::string& seed, bool valid) {
    weir::fuzz::law(target(seed) == valid, valid ? "the seed is accepted" : "the seed is refused");
    target(std::string_view{seed}.substr(0, seed.size() / 2));
    for (std::size_t at = 0; at < seed.size(); at += 1 + (seed.size() / 8)) {
        std::string changed = seed;
        changed[at] = static_cast<char>(changed[at] ^ (1U << (at % 8)));
        target(changed);
    }
}

/// Gives the number of failures.
int replay_all(const std::string& name, const std::filesystem::path& seeds, const std::filesystem::path& corpus) {
    std::stringstream lines;
    for (const char* suffix : {".txt", ".more"}) {
        if (const std::ifstream file{seeds / (name + suffix)}) lines << file.rdbuf();
    }
    int count = 0;
    int failures = 0;
    for (std::string seed; std::getline(lines, seed);) {
        const bool valid = !seed.starts_with('!');
        if (!valid) seed.erase(0, 1);
        if (seed.starts_with("hex ")) seed = weir::detail::from_hex(seed.substr(4)).value();
        ++count;
        if (!corpus.empty()) {
            std::filesystem::create_directories(corpus / name);
            std::ofstream{corpus / name / fmt::format("seed-{}", count), std::ios::binary} << seed;
        }
        try {
            replay(weir::fuzz::targets.at(name), seed, valid);
        } catch (const std::exception& finding) {
            fmt::print("{}, seed {}: {}\n", name, count, finding.what());
            ++failures;
        }
    }
    fmt::print("{}: {} seeds, {} failed\n", name, count, failures);
    return count == 0 ? 1 : failures;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    int failures = 0;
    for (const auto& [name, target] : weir::fuzz::targets)
        failures += replay_all(name, argv[1], argc > 2 ? argv[2] : "");
    return failures == 0 ? 0 : 1;
}
