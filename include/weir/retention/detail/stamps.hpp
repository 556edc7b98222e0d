#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <weir/feed/detail/swept_stamps.hpp>
#include <weir/retention/detail/round.hpp>

namespace weir::detail {

/// The newest versions keep their stamps at any age, so a quiet namespace never gives one up.
inline constexpr std::int64_t versions_always_provable = 100'000;

/// Stores stamps, given by version. It commits before their rows go, so a reader finds the one or the other.
template <class Backend>
void keep_stamps(MaintenanceRound<Backend>& round, const std::map<std::int64_t, std::int64_t>& stamps) {
    if (stamps.empty()) return;
    Plan plan{.name = "keep_stamps", .solo = true};
    for (const auto& [version, stamp] : stamps) plan.locks.push_back({StampBlock::address(version)});
    plan.decide = [&](Draft& draft) {
        for (auto next = stamps.begin(); next != stamps.end();) {
            const Address address = StampBlock::address(next->first);
            const Slot& slot = draft.at(address);
            StampBlock block =
                slot.exists ? StampBlock::unpack(slot.head.state) : StampBlock{StampBlock::first_of(next->first)};
            for (; next != stamps.end() && StampBlock::first_of(next->first) == block.first; ++next) {
                block.add(next->first, next->second, draft.now());
            }
            draft.set_state(address, block.pack());
        }
    };
    commit_or_yield(round.port, plan, round.call);
}

/// Whether no reader with a hold may stand in the block, and it is old enough to go.
template <class Backend>
bool is_lapsed(MaintenanceRound<Backend>& round, const StampBlock& block, Duration age) {
    if (block.last() > round.feed.version - versions_always_provable || block.written_by > round.now - age)
        return false;
    const auto holder = std::find_if(round.claims.begin(), round.claims.end(), [&](const Claim& claim) {
        const Hold& hold = claim.hold;
        return claim.reads_feed() && hold.version <= block.last() &&
               (!hold.time_limit || block.written_by > round.now - *hold.time_limit);
    });
    if (holder != round.claims.end()) round.report.held_by.insert(holder->label());
    return holder == round.claims.end();
}

/// Gives up the oldest blocks, and notes how far, so that a cursor from there is refused.
template <class Backend>
bool lapse_stamps(MaintenanceRound<Backend>& round, Duration age) {
    constexpr std::int64_t blocks_max = 16;
    if (round.feed.version <= versions_always_provable) return true;
    const auto due_after = [&](std::optional<Address> after) {
        const ListHeads oldest{.space = Space::trims,
                               .kind = std::string{StampBlock::kind},
                               .after = std::move(after),
                               .page = step_page(round.port, std::min(blocks_max, round.step_rows()))};
        std::vector<ListedHead> blocks = round.port.list(oldest, round.call).heads;
        std::erase_if(blocks, [&](const ListedHead& listed) {
            return !is_lapsed(round, StampBlock::unpack(listed.head.state), age);
        });
        return blocks;
    };
    const Address bound = lapsed_stamps_address();
    std::vector<ListedHead> due = due_after(std::nullopt);
    // A version that was listed for long brings its block back, and such blocks must not keep the later ones.
    if (const auto lapsed = due.empty() ? round.port.head(bound, round.call) : std::nullopt)
        due = due_after(StampBlock::address(stamps_lapsed_through(*lapsed)));
    if (due.empty()) return true;
    Plan plan{.name = "lapse_stamps", .locks = {{bound}}, .solo = true};
    for (const ListedHead& listed : due) plan.locks.push_back({listed.address});
    plan.decide = [&](Draft& draft) {
        std::int64_t through = stamps_lapsed_through(draft.at(bound).head);
        for (const ListedHead& listed : due) {
            if (draft.at(listed.address).head.state != listed.head.state) continue;
            through = std::max(through, StampBlock::unpack(listed.head.state).last());
            draft.remove(listed.address);
        }
        draft.set_state(bound, lapsed_stamps_layout.pack(through));
    };
    commit_or_yield(round.port, plan, round.call);
    round.rows_left -= std::ssize(due);
    return false;
}

}  // namespace weir::detail
