#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <weir/retention/detail/round.hpp>
#include <weir/tags/detail/pointers.hpp>
#include <weir/tags/detail/prefixes.hpp>

// Readers pass over the pointers of entries that are gone. This removes them. A tag that lost entries to retention
// keeps its head, with the count of removals in `trim`, so that it never reads as unused.

namespace weir::detail {

struct TagSweep {
    std::int64_t urgent = 0;  ///< The count of erasures and changes of the index when the last pass began.
    std::int64_t trims = 0;
    Timestamp began_at{};
    bool is_running = false;
    Address after{Space::tag};  ///< The last head that is done.
    std::int64_t head_id = 0;   ///< With `seq`, the last pointer that is done in the next.
    std::int64_t seq = 0;

    static constexpr auto layout = stored::layout(
        tags_format, "the progress of a tag index", &TagSweep::urgent, &TagSweep::trims, &TagSweep::began_at,
        &TagSweep::is_running, stored::member(&TagSweep::after, stored::fields(&Address::kind, &Address::name)),
        &TagSweep::head_id, &TagSweep::seq);

    static TagSweep unpack(std::string_view state) {
        return state.empty() ? TagSweep{} : layout.unpack<TagSweep>(state);
    }
};

/// The next pointers of one head.
struct SweptTag {
    ListedHead listed{};
    bool is_dropped = false;  ///< Its prefix is no longer indexed.
    std::vector<Pointed> pointers{};
    std::int64_t forgiven = 0;

    [[nodiscard]] bool has_work() const {
        const auto is_dead = [](const Pointed& one) { return one.stream == nullptr && !one.is_blank; };
        const bool is_spent = listed.head.seq > 0 && entries_kept(listed.head) == 0 && listed.head.trim <= forgiven;
        return is_dropped || is_spent || std::any_of(pointers.begin(), pointers.end(), is_dead) ||
               (!pointers.empty() && pointers.front().is_blank && pointers.front().number == listed.head.floor);
    }

    void stage(Draft& draft) const {
        const Address& address = listed.address;
        const Slot& slot = draft.at(address);
        if (!slot.exists || slot.head.id != listed.head.id) return;
        std::int64_t floor = slot.head.floor;
        for (const Pointed& one : pointers) {
            if (one.stream != nullptr) continue;
            if (one.lost_at > slot.head.trim) draft.edit(address).trim = one.lost_at;
            if (one.number == floor) {
                ++floor;
            } else if (!one.is_blank) {
                draft.erase(address, {one.number, one.number});
            }
        }
        draft.trim(address, floor);
        if (entries_kept(slot.head) == 0 && (is_dropped || slot.head.trim <= forgiven)) draft.remove(address);
    }
};

/// Reads the next heads' pointers, and moves the sweep past them.
template <class Backend>
std::vector<SweptTag> next_swept_tags(MaintenanceRound<Backend>& round, const IndexedPrefixes& index, TagSweep& sweep) {
    std::set<std::string> live_kinds;
    for (const auto& prefix : index.prefixes) {
        const Address tag = tag_address(prefix.generation, "");
        live_kinds.insert({tag.kind, earlier_tag_address(tag).kind});
    }
    std::int64_t rows = round.step_rows();
    const ListHeads::Result page = round.port.list(
        {.space = Space::tag, .after = sweep.after, .page = step_page(round.port, rows / 4)}, round.call);
    std::vector<SweptTag> tags;
    for (const ListedHead& listed : page.heads) {
        if (rows <= 0) return tags;
        SweptTag& tag = tags.emplace_back(listed);
        const bool is_note = listed.address.kind == erased_stream_address(0).kind;
        // A prefix that was added since the index was read has a higher generation.
        tag.is_dropped =
            is_note ? index.prefixes.empty()
                    : !live_kinds.contains(listed.address.kind) && generation_of(listed.address) <= index.generation;
        if (std::exchange(sweep.head_id, listed.head.id) != listed.head.id) sweep.seq = 0;
        if (entries_kept(listed.head) > 0)
            tag.pointers = pointers_after(round.port, listed.address, sweep.seq, rows, round.call);
        if (!tag.pointers.empty()) sweep.seq = tag.pointers.back().number;
        rows -= std::ssize(tag.pointers) + 1;
        round.rows_left -= std::ssize(tag.pointers) + 1;
        if (!tag.pointers.empty() && sweep.seq < listed.head.seq) return tags;
        sweep.after = listed.address;
    }
    // The name of the last head may be the digest of an erased tag.
    if (!page.more) sweep = {sweep.urgent, sweep.trims, sweep.began_at};
    return tags;
}

/// Finishes the indexes whose `add` was cut short.
template <class Backend>
bool fill_tags(MaintenanceRound<Backend>& round) {
    if (!fill_some(round.port, "", round.step_rows(), round.call)) return true;
    round.rows_left -= round.step_rows();
    return false;
}

/// A pass costs the whole index. It follows each erasure, but retention's removals only once an hour.
template <class Backend>
bool sweep_tags(MaintenanceRound<Backend>& round) {
    const Port<Backend>& port = round.port;
    if (round.is_erasing) return true;
    const std::string before = port.head(tag_sweep_address(), round.call).value_or(Head{}).state;
    TagSweep sweep = TagSweep::unpack(before);
    const TagIndexState state = read_tag_index(port, round.call);
    const IndexedPrefixes& index = state.index;
    const std::int64_t trims = numbered_so_far(port, round.call).trims;
    if (!sweep.is_running) {
        const std::int64_t removed_prefixes = index.generation - std::ssize(index.prefixes);
        const std::int64_t urgent =
            port.head(erasure_queue_address(), round.call).value_or(Head{}).floor - 1 + removed_prefixes;
        const bool is_due = trims != sweep.trims && round.now - sweep.began_at >= std::chrono::hours{1};
        if (urgent == sweep.urgent && !is_due) return true;
        sweep = {urgent, trims, round.now, true};
    }
    std::vector<SweptTag> tags = next_swept_tags(round, index, sweep);
    std::vector<Pointed*> pointers;
    for (SweptTag& tag : tags) {
        tag.forgiven = state.forgiven;
        for (auto one = tag.pointers.begin(); one != tag.pointers.end() && !tag.is_dropped; ++one)
            pointers.push_back(&*one);
    }
    const auto streams = follow_pointers(port, pointers, trims, round.call);
    pass_over_erased(port, pointers, round.call);
    std::erase_if(tags, [](const SweptTag& tag) { return !tag.has_work(); });

    Plan plan{.name = "sweep_tags", .locks = {{tag_sweep_address()}}, .solo = true};
    for (const SweptTag& tag : tags) plan.locks.push_back({tag.listed.address});
    plan.decide = [&](Draft& draft) {
        if (draft.at(tag_sweep_address()).head.state != before) return;
        for (const SweptTag& tag : tags) tag.stage(draft);
        draft.set_state(tag_sweep_address(), TagSweep::layout.pack(sweep));
    };
    commit_or_yield(port, plan, round.call);
    // Another pass may be due by the end of this one.
    return false;
}

}  // namespace weir::detail
