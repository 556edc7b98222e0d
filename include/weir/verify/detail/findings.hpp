#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/printing.hpp>
#include <weir/storage/head.hpp>
#include <weir/verify/report.hpp>

namespace weir::detail {

/// Empty for a number that this release does not know.
constexpr std::string_view space_name(Space space) {
    for (const auto& [known, name] : space_names) {
        if (known == space) return name;
    }
    return {};
}

/// Adds one namespace's problems to a report.
struct Findings {
    VerifyReport& report;
    const VerifyOptions& options;
    std::string ns{};

    void add(Problem problem) const {
        ++report.problem_count;
        if (report.problems.size() < options.problems_max) report.problems.push_back(std::move(problem));
    }

    void add(Damage damage, const Address& at, std::int64_t seq, std::string message) const {
        add({damage, ns, std::string{space_name(at.space)}, at.kind, at.name, seq, std::move(message)});
    }

    void show_progress() const {
        if (options.on_progress) call_user("on_progress", [&] { options.on_progress(report); });
    }
};

}  // namespace weir::detail
