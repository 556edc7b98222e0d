#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <weir/feed/detail/steps.hpp>
#include <weir/ledger/detail/stream_reads.hpp>
#include <weir/retention/values.hpp>

namespace weir::detail {

/// How many entries a head really has up to `last`: a replica's stream may have holes.
inline std::int64_t entries_through(const Head& head, std::int64_t last) {
    std::int64_t count = last - (head.floor - 1);
    for (const SeqRange& hole : holes_of(Space::stream, head)) {
        if (hole.first <= last) count -= std::min(hole.last, last) - hole.first + 1;
    }
    return count;
}

/// The highest floor up to `wanted` that there is room to reach in this transaction. Holes cost nothing.
inline std::int64_t floor_within(StepRoom& room, Space space, const Head& head, std::int64_t wanted) {
    const std::int64_t first = first_kept(head, holes_of(space, head), head.floor);
    if (wanted <= first) return std::max(wanted, head.floor);
    return first + room.take(head, wanted - first);
}

template <class Backend>
Truncation truncate_stream(const Port<Backend>& port, std::string_view stream, std::int64_t before_seq) {
    constexpr StepRoom room_of_a_transaction{10'000, std::int64_t{64} << 20U};
    const Address address = checked_stream(stream);
    require(before_seq >= 0, "before_seq must not be negative");
    Truncation total;
    for (std::int64_t last = before_seq - 1;; last = std::min(last, total.head_seq)) {
        Truncation step;
        Plan plan{.name = "truncate", .locks = {{trims_address()}, {address}}, .solo = true};
        plan.decide = [&](Draft& draft) {
            const Head& head = draft.at(address).head;
            StepRoom room = room_of_a_transaction;
            const std::int64_t floor = floor_within(room, Space::stream, head, std::min(last, head.seq) + 1);
            step = {entries_through(head, floor - 1), floor, head.seq};
            if (floor == head.floor) return;
            draft.trim(address, step.floor_seq);
            draft.announce(address);
        };
        port.commit(plan);
        total = {total.removed + step.removed, step.floor_seq, step.head_seq};
        if (total.floor_seq > std::min(last, total.head_seq)) return total;
    }
}

}  // namespace weir::detail
