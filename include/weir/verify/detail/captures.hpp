#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include <weir/capture/detail/checkup.hpp>
#include <weir/verify/detail/findings.hpp>

namespace weir::detail {

/// Why a drain would miss staged changes; empty if it would not.
inline std::string fault_of_staging(const user::Tables& tables, const std::string& ns, std::int64_t staging) {
    const std::optional<SeqRange> waiting = tables.staging.waiting(staging);
    if (!waiting) return "";
    if (waiting->last == 0) return "the staging table is missing";
    std::set<std::int64_t> unknown = tables.staging.shapes(staging);
    for (const auto& known : user::CaptureState::read(tables, ns).images) unknown.erase(known.first);
    if (unknown.empty()) return "";
    // A drain may have taken the last changes of a shape meanwhile, and forgotten it.
    const std::set<std::int64_t> still = tables.staging.shapes(staging);
    const bool stays = std::any_of(still.begin(), still.end(), [&](auto shape) { return unknown.contains(shape); });
    return stays ? "staged changes belong to no captured table, so a drain will drop them" : "";
}

inline void check_captures(const user::Tables& tables, const std::string& ns, const Findings& findings) {
    const auto report = [&](const std::string& table, const std::string& fault) {
        if (fault.empty()) return;
        findings.add({.damage = Damage::broken_capture, .ns = ns, .type = "capture", .name = table, .message = fault});
    };
    user::CaptureState state;
    for (const auto& [captured, table, gap, can_mend] : user::check_all(tables, ns, state)) {
        // Another role may be the one that captures.
        const bool is_intact = gap == user::not_owned && table && table->fingerprint.matches(captured.fingerprint);
        report(captured.name, is_intact ? captured.gap : gap);
    }
    if (!state.images.empty()) report("", fault_of_staging(tables, ns, state.staging));
}

}  // namespace weir::detail
