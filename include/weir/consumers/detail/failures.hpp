#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/consumers/detail/loads.hpp>

// A failure's head and its request for a replay change only under its partition's lock.

namespace weir::detail {

inline std::vector<Lock> failure_locks(const StoredGroup& group, std::string_view id) {
    return {{group.failure(id)}, {group.replay(id)}};
}

/// The last number that a failure stands for.
inline std::int64_t last_set_aside(const StoredFailure& failure, const StoredPartition& partition) {
    const auto parked = partition.parked.find(failure.entry.lane);
    const bool is_parked = failure.outcome == OnFailure::park && parked != partition.parked.end();
    return is_parked ? parked->second.last : failure.entry.seq;
}

/// Stores a parked lane or a dead letter as `after`, or removes it once nothing is left of it.
inline void store_failure(Draft& draft, const StoredGroup& group, StoredPartition& partition,
                          const StoredFailure& before, const StoredFailure& after) {
    const std::string id = before.id();
    const bool is_over = after.entry.seq > last_set_aside(before, partition);
    const bool retrying = after.retrying && !is_over;
    partition.replays += (retrying ? 1 : 0) - (before.retrying ? 1 : 0);
    if (retrying) {
        draft.set_state(group.replay(id), consumers_format.writer().take());
    } else {
        draft.remove(group.replay(id));
    }
    if (!is_over) {
        draft.set_state(group.failure(id), after.encode());
        if (after.outcome == OnFailure::park) partition.parked[after.entry.lane].first = after.entry.seq;
        return;
    }
    draft.remove(group.failure(id));
    if (after.outcome == OnFailure::park) partition.parked.erase(after.entry.lane);
    if (after.outcome == OnFailure::dead_letter) --partition.dead_letters;
}

inline void resolve_in(Draft& draft, const StoredGroup& group, StoredPartition& partition, const StoredFailure& failure,
                       bool discard) {
    if (failure.outcome == OnFailure::stop) {
        draft.remove(group.failure(failure.id()));
        partition.stopped = false;
        partition.trouble = discard ? Trouble{.entry = failure.entry, .attempts = 1, .discarded = true} : Trouble{};
        return;
    }
    StoredFailure after = failure;
    after.retrying = true;
    if (discard) {
        ++after.entry.seq;
        after.attempts = after.unanswered = 0;
    }
    store_failure(draft, group, partition, failure, after);
}

/// Asks for a failure to be tried again, or passes over its entry. False when there is no such failure.
inline bool resolve_failure(const AnyPort& heads, const StoredGroup& group, std::string_view id, bool discard,
                            const Call& call) {
    validate_name(id, "failure's id");
    const std::optional<Head> head = heads.head(group.failure(id), call);
    if (!head) return false;
    const Address address = group.partition(StoredFailure::decode(head->state).partition);
    bool found = false;
    Plan plan{.name = discard ? "discard_failure" : "retry_failure", .locks = failure_locks(group, id)};
    plan.locks.push_back({address});
    plan.decide = [&](Draft& draft) {
        const Slot& failure = draft.at(group.failure(id));
        found = failure.exists && draft.at(address).exists;
        if (!found) return;
        StoredPartition partition = StoredPartition::decode(draft.at(address).head.state);
        resolve_in(draft, group, partition, StoredFailure::decode(failure.head.state), discard);
        draft.set_state(address, partition.encode());
    };
    heads.commit(plan, call);
    return found;
}

inline Failure to_failure(const StoredFailure& stored) {
    return {stored.id(),      stored.outcome,  stored.partition, owner_name(stored.address),
            stored.entry.seq, stored.attempts, stored.error,     stored.retrying};
}

}  // namespace weir::detail
