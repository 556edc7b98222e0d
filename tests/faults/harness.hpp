#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include <weir/async.hpp>
#include <weir/changes.hpp>
#include <weir/consumers.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "support/database.hpp"

namespace weir::test {

inline bool soaking() { return std::getenv("WEIR_SOAK") != nullptr; }

/// WEIR_SEED, or else a fixed one in the short run and a new one in the soak. It is printed, so a run can be repeated.
inline std::uint32_t seed() {
    static const auto chosen = [] {
        const char* given = std::getenv("WEIR_SEED");
        const unsigned long value = given != nullptr ? std::stoul(given) : soaking() ? std::random_device{}() : 1;
        fmt::print("WEIR_SEED={}\n", value);
        return static_cast<std::uint32_t>(value);
    }();
    return chosen;
}

/// The Error that `work` throws, if any.
template <class Work>
std::optional<Error> failure_of(Work&& work) {
    try {
        static_cast<void>(std::forward<Work>(work)());
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

inline std::string describe(const std::optional<Error>& error) {
    if (!error) return "success";
    return fmt::format("{} ({}): {}", to_string(error->code()), to_string(error->disposition()), error->what());
}

/// One line for each problem.
inline std::string describe(const VerifyReport& report) {
    std::string text;
    for (const Problem& problem : report.problems) {
        text += fmt::format("{} in {} '{}' at {}: {}\n", to_string(problem.damage), problem.type, problem.name,
                            problem.seq, problem.message);
    }
    return text;
}

/// Empty when the namespace is sound.
inline std::string damage_in(const TestScope& scope) { return describe(verify(scope)); }

}  // namespace weir::test
