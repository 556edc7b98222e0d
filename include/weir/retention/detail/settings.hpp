#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/stored_format.hpp>
#include <weir/erasure/detail/job.hpp>
#include <weir/feed/detail/holds.hpp>
#include <weir/retention/values.hpp>
#include <weir/schedule/detail/stored.hpp>
#include <weir/storage/audit_reads.hpp>
#include <weir/storage/stored_state.hpp>
#include <weir/tags/detail/prefixes.hpp>

namespace weir::detail {

inline Address policy_address(std::string_view prefix) {
    validate_name(prefix, "prefix");
    return {Space::policy, "prefix", std::string{prefix}};
}
inline Address cap_address() { return {Space::policy, "cap", ""}; }
inline Address history_address() { return {Space::policy, "history", ""}; }
inline Address progress_address() { return {Space::policy, "chores", ""}; }
inline Address old_progress_address() { return {Space::policy, "progress", ""}; }  ///< Of format 1.
inline Address maintained_address() { return {Space::policy, "maintained", ""}; }
inline Address recounts_address() { return {Space::policy, "recounts", ""}; }

constexpr auto retention_layout(auto... parts) {
    return stored::layout(retention_format, "a stored retention setting", parts...);
}

constexpr auto stored_limit(auto pointer) { return stored::member(pointer, stored::or_minus_one); }

inline constexpr auto policy_layout =
    retention_layout(stored_limit(&RetentionPolicy::max_age), stored_limit(&RetentionPolicy::max_entries),
                     stored_limit(&RetentionPolicy::max_bytes), stored_limit(&RetentionPolicy::forget_after));

inline constexpr auto cap_layout =
    retention_layout(stored_limit(&ByteCap::refuse_above), stored_limit(&ByteCap::drop_oldest_above));

inline constexpr auto history_layout = retention_layout(
    stored_limit(&HistoryPolicy::superseded), stored_limit(&HistoryPolicy::delete_markers),
    stored::added(stored_limit(&HistoryPolicy::notices)), stored::added(stored_limit(&HistoryPolicy::cursors)));

inline constexpr auto recounts_layout = retention_layout(stored::plain);

inline std::string pack(const RetentionPolicy& policy) {
    validate_age(policy.max_age, "max_age");
    validate_age(policy.forget_after, "forget_after");
    require(policy.max_entries.value_or(0) >= 0, "max_entries must not be negative");
    require(policy.max_bytes.value_or(0) >= 0, "max_bytes must not be negative");
    require(!policy.forget_after || policy.max_age || policy.max_entries == 0,
            "forget_after needs a limit that empties a stream: max_age, or max_entries of 0");
    return policy_layout.pack(policy);
}

inline std::string pack(const ByteCap& cap) {
    require(cap.refuse_above.value_or(0) >= 0 && cap.drop_oldest_above.value_or(0) >= 0, "a cap must not be negative");
    require(!cap.refuse_above || cap.drop_oldest_above < cap.refuse_above,
            "drop_oldest_above must be below refuse_above, or nothing would ever be dropped");
    return cap_layout.pack(cap);
}

inline std::string pack(const HistoryPolicy& history) {
    validate_age(history.superseded, "the age of superseded revisions");
    validate_age(history.delete_markers, "the age of delete markers");
    validate_age(history.notices, "the age of notices");
    validate_age(history.cursors, "the age of cursors");
    return history_layout.pack(history);
}

/// All that is stored about a namespace's retention.
struct RetentionSettings {
    std::vector<RetentionPolicy> policies{};  ///< By prefix.
    ByteCap cap{};
    HistoryPolicy history{};
    std::string generation{};  ///< Changes with any of the above.
    std::string progress{};
    std::string maintained{};  ///< A LastTime.
    bool has_old_progress = false;
    bool has_schedule = false;
    bool has_tag_index = false;
    bool erasure_pending = false;
    std::int64_t erasures_done = 0;

    [[nodiscard]] const RetentionPolicy* policy_for(std::string_view stream) const {
        // Of the prefixes of one name, the longest sorts last. Any other before the name shows how short it must be.
        for (auto end = policies.end();;) {
            end = std::upper_bound(policies.begin(), end, stream,
                                   [](std::string_view name, const RetentionPolicy& one) { return name < one.prefix; });
            if (end == policies.begin()) return nullptr;
            const RetentionPolicy& before = *--end;
            if (stream.starts_with(before.prefix)) return &before;
            const auto differs =
                std::mismatch(stream.begin(), stream.end(), before.prefix.begin(), before.prefix.end());
            stream = {stream.begin(), differs.first};
        }
    }

    void add(const ListedHead& stored) {
        const Address& at = stored.address;
        if (at == progress_address()) progress = stored.head.state;
        if (at == maintained_address()) maintained = stored.head.state;
        if (at == old_progress_address()) has_old_progress = true;
        if (at == schedule_flag_address()) has_schedule = true;
        if (at == tag_sweep_address()) has_tag_index = true;
        if (at == erasure_queue_address()) {
            erasure_pending = entries_kept(stored.head) > 0;
            erasures_done = stored.head.floor - 1;
        }
        if (at != cap_address() && at != history_address() && at.kind != policy_address("").kind) return;
        generation = digest(ByteWriter{}.text(generation).text(at.kind).text(at.name).text(stored.head.state).take());
        if (at == cap_address()) {
            cap = cap_layout.unpack<ByteCap>(stored.head.state);
        } else if (at == history_address()) {
            history = history_layout.unpack<HistoryPolicy>(stored.head.state);
        } else {
            policies.push_back(policy_layout.unpack(stored.head.state, RetentionPolicy{at.name}));
        }
    }
};

template <class Backend>
RetentionSettings read_settings(const Port<Backend>& port, const Call& call) {
    RetentionSettings settings;
    for (const ListedHead& stored : list_space(port, Space::policy, call)) settings.add(stored);
    return settings;
}

/// Stores a head's state or, given none, removes the head. Says whether it existed.
template <class Backend>
bool store_setting(const Port<Backend>& port, const Address& address, const std::optional<std::string>& state) {
    bool existed = false;
    Plan plan{.name = "retention_setting", .locks = {{address}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        existed = draft.at(address).exists;
        if (state) {
            draft.set_state(address, *state);
        } else {
            draft.remove(address);
        }
    };
    port.commit(plan);
    return existed;
}

/// Corrects the cap's count by what one snapshot shows to be missing from it, so that no lock is held while summing.
/// A write that was under way when the cap was set is not counted until this runs again.
template <class Backend>
void recount_quota(const Port<Backend>& port, const Call& call) {
    const Address recounts = recounts_address();
    const std::string seen = port.head(recounts, call).value_or(Head{}).state;
    const std::optional<Head> quota = port.head(quota_address(), call);
    if (!quota) return;
    const TallyQuota::Result tally = port.perform(TallyQuota{port.ns}, call);
    if (tally.counted == tally.held) return;
    Plan plan{.name = "recount", .locks = {{quota_address()}, {recounts}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        // Two that found the same difference must not both add it.
        const Slot& now = draft.at(quota_address());
        if (!now.exists || now.head.id != quota->id || draft.at(recounts).head.state != seen) return;
        draft.edit(quota_address()).bytes += tally.held - tally.counted;
        draft.set_state(recounts,
                        recounts_layout.pack(seen.empty() ? 1 : recounts_layout.unpack<std::int64_t>(seen) + 1));
    };
    port.commit(plan, call);
}

template <class Backend>
void store_cap(const Port<Backend>& port, const ByteCap& cap) {
    const std::string state = pack(cap);
    const Call call = port.call();
    Plan plan{.name = "set_cap", .locks = {{quota_address()}, {cap_address()}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        if (cap == ByteCap{}) {
            draft.remove(quota_address());
            draft.remove(cap_address());
            return;
        }
        draft.set_state(quota_address(), cap.refuse_above ? quota_layout.pack(*cap.refuse_above) : "");
        draft.set_state(cap_address(), state);
    };
    port.commit(plan, call);
    recount_quota(port, call);
}

}  // namespace weir::detail
