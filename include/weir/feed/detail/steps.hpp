#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <weir/ledger/detail/port_calls.hpp>

// Long work is done in short transactions. Erasure, applying a chunk and retention share their bounds.

namespace weir::detail {

/// What one transaction of housekeeping removes at most, so that it never holds the writer for long.
inline constexpr std::int64_t step_rows_max = 500;
inline constexpr std::int64_t step_bytes_max = std::int64_t{4} << 20U;

inline std::int64_t entries_kept(const Head& head) { return head.seq - (head.floor - 1); }

/// Counts down the rows and, going by each head's mean entry, the bytes that one transaction may still remove.
struct StepRoom {
    std::int64_t rows = step_rows_max;
    std::int64_t bytes = step_bytes_max;

    [[nodiscard]] bool spent() const { return rows <= 0 || bytes <= 0; }

    /// How many of `wanted` entries of this head fit: at least one, unless none is wanted.
    std::int64_t take(const Head& head, std::int64_t wanted) {
        const std::int64_t mean = std::max<std::int64_t>(head.bytes / std::max<std::int64_t>(entries_kept(head), 1), 1);
        const std::int64_t count = std::min(wanted, std::max<std::int64_t>(std::min(rows, bytes / mean), 1));
        rows -= std::max<std::int64_t>(count, 1);
        bytes -= count * mean;
        return count;
    }
};

/// A page for housekeeping, whatever limits the engine puts on its users' pages.
template <class Backend>
PageGauge step_page(const Port<Backend>& port, std::int64_t rows) {
    return {{static_cast<std::size_t>(std::max<std::int64_t>(rows, 1)), static_cast<std::size_t>(step_bytes_max)},
            port.core->rules.admits};
}

/// Every head of a space that holds only bookkeeping.
template <class Backend>
std::vector<ListedHead> list_space(const Port<Backend>& port, Space space, const Call& call) {
    std::vector<ListedHead> heads;
    ListHeads list{.ns = port.ns, .space = space, .page = step_page(port, step_rows_max)};
    for (bool more = true; more;) {
        ListHeads::Result page = port.perform(list, call);
        more = page.more;
        if (more) list.after = page.heads.back().address;
        for (ListedHead& listed : page.heads) heads.push_back(std::move(listed));
    }
    return heads;
}

/// Commits a plan that locks many heads. Where writers run side by side, it fails with `busy` rather than keep their
/// heads locked while it waits for one that an open transaction has.
template <class Backend>
void commit_or_yield(const Port<Backend>& port, Plan& plan, const Call& call,
                     Duration lock_wait = std::chrono::milliseconds{100}) {
    if (port.core->traits.single_writer) return port.commit(plan, call);
    port.require_writable();
    plan.ns = port.ns;
    Plan* const only = &plan;
    const Commit commit{
        {&only, 1}, &port.core->clock, port.core->rules.allocate, port.limits().version_bytes, lock_wait};
    if (const std::optional<Error> refusal = port.perform(commit, call).front()) throw Error{*refusal};
}

constexpr bool is_lock_conflict(Errc code) { return code == Errc::busy || code == Errc::serialization_failure; }

}  // namespace weir::detail
