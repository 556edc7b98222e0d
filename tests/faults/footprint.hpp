#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <weir/ledger/detail/port_calls.hpp>
#include <weir/verify/detail/findings.hpp>

#include "faults/harness.hpp"

namespace weir::test {

/// All that a namespace stores, so that two moments can be compared without knowing what a write does.
class Footprint {
public:
    explicit Footprint(const TestScope& scope) : version_{Feed{scope}.now().version()} {
        const auto& port = port_of(scope);
        for (const auto& [address, head, last] : port.perform(detail::AuditHeads{port.ns, {}, port.page(1'000)})) {
            const std::int64_t rows = head.seq == 0 ? 0 : port.perform(detail::TallyEntries{port.ns, head.id}).count;
            heads_[address] = {true, head.seq, head.floor, rows, head.bytes, head.state};
        }
    }

    /// What changed since, without the ids and times that differ from run to run. Empty if nothing did.
    [[nodiscard]] std::string since(Footprint before) const {
        std::map<detail::Address, Facts> after = heads_;
        for (const auto& [address, facts] : before.heads_) after[address];
        std::vector<std::string> lines;
        for (const auto& [address, now] : after) {
            const Facts& was = before.heads_[address];
            if (now == was) continue;
            lines.push_back(fmt::format(
                "{} exists {} head {:+} floor {:+} rows {:+} bytes {} state {}\n", detail::space_name(address.space),
                now.exists, now.seq - was.seq, now.floor - was.floor, now.rows - was.rows,
                now.bytes == was.bytes ? "kept" : "changed", now.state == was.state ? "kept" : "changed"));
        }
        std::sort(lines.begin(), lines.end());
        std::string text =
            version_ == before.version_ ? "" : fmt::format("versions {:+}\n", version_ - before.version_);
        for (const std::string& line : lines) text += line;
        return text;
    }

private:
    struct Facts {
        bool exists = false;
        std::int64_t seq = 0;
        std::int64_t floor = 1;
        std::int64_t rows = 0;
        std::int64_t bytes = 0;
        std::string state{};

        bool operator==(const Facts&) const = default;
    };

    std::int64_t version_;
    std::map<detail::Address, Facts> heads_;
};

}  // namespace weir::test
