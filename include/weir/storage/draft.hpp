#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/sequence.hpp>
#include <weir/storage/workspace.hpp>

namespace weir::detail {

/// What `Draft::require_locks` throws. The committer takes the locks, and lets the plan decide again.
struct LocksNeeded : std::exception {
    explicit LocksNeeded(std::vector<Lock> needed) : locks{std::move(needed)} {}

    std::vector<Lock> locks;
};

/// One plan's view of a transaction: it reads what the plan locked and stages its writes. It does no I/O.
/// Each address must have been locked by the plan, exclusively if it is written.
class Draft {
public:
    Draft(Workspace& workspace, std::string_view ns, Allocate allocate, std::size_t version_bytes_max)
        : workspace_{workspace},
          ns_{ns},
          allocate_{allocate},
          version_bytes_max_{version_bytes_max},
          entries_before_{workspace.entries.size()},
          versions_before_{workspace.versions.size()},
          removals_before_{workspace.removals.size()} {}

    /// The transaction's one clock reading, taken with the locks held.
    [[nodiscard]] Timestamp now() const { return workspace_.now; }

    [[nodiscard]] const Slot& at(const Address& address) const { return held(address).slot; }

    /// Starts the plan again unless it has these exclusive locks, which may depend on what earlier plans wrote. They
    /// are taken out of order, so they must be of heads that are only ever locked under a lock which the plan has.
    void require_locks(const std::vector<Lock>& locks) const {
        std::vector<Lock> missing;
        for (const Lock& lock : locks) {
            if (!workspace_.locks.contains({ns_, lock.address})) missing.push_back(lock);
        }
        if (!missing.empty()) throw LocksNeeded{std::move(missing)};
    }

    /// Gives content that was built under the locks the lifetime of the transaction.
    const Content& keep(Content content) { return workspace_.contents.emplace_back(std::move(content)); }

    /// Stages the next entry and returns its number; `header.seq` is ignored. `content` must outlive the transaction.
    std::int64_t append(const Address& address, EntryHeader header, const Content& content,
                        std::optional<std::int64_t> expected_seq = {}) {
        HeldLock& lock = claim(address);
        Slot& slot = lock.slot;
        header.seq = slot.head.seq = granted_head(lock, 1, expected_seq);
        slot.head.bytes += static_cast<std::int64_t>(content.size());
        slot.head.largest = std::max(slot.head.largest, static_cast<std::int64_t>(content.size()));
        slot.last = header;
        slot.last_content = &content;
        workspace_.entries.push_back({&lock, header, &content});
        if (is_published(address.space)) publish(lock, {header.seq, header.seq}, content.size());
        if (counts_for_quota(address.space)) charged_bytes_ += static_cast<std::int64_t>(content.size());
        return header.seq;
    }

    /// Refuses `count` appends as a whole, where appending them one by one would find a conflict before exhaustion.
    void require_numbers(const Address& address, std::size_t count, std::optional<std::int64_t> expected_seq) const {
        static_cast<void>(granted_head(held(address), static_cast<std::int64_t>(count), expected_seq));
    }

    /// Creates the head if need be, and replaces its state and expiry.
    void set_state(const Address& address, std::string state, std::optional<Timestamp> expires_at = {}) {
        Head& head = edit(address);
        head.state = std::move(state);
        head.expires_at = expires_at;
    }

    /// Makes the entries that the plan has staged lead to their call's receipt, so that an erasure finds it.
    void link_entries_to(const Address& receipt) {
        for (std::size_t at = entries_before_; at < workspace_.entries.size(); ++at)
            workspace_.entries[at].receipt = &held(receipt);
    }

    /// Creates the head if need be, for a change to its `site`, `state`, `trim`, `expires_at` or a quota's `bytes`.
    Head& edit(const Address& address) { return touch(held(address)).head; }

    /// Deletes the entries below `floor`, which is clipped to the head + 1. Readers of the feed are told only after
    /// `announce`. The caller bounds how many entries go at once.
    void trim(const Address& address, std::int64_t floor) {
        const Head& head = at(address).head;
        const SeqRange range{head.floor, std::min(floor - 1, head.seq)};
        if (range.last < range.first) return;
        stage_removal(address, range, false);
        Slot& slot = held(address).slot;
        slot.head.floor = range.last + 1;
        if (range.last == slot.head.seq) slot.last_content = nullptr;
    }

    /// Marks what is missing at `address` as a loss for the feed's readers. The plan also locks `trims_address()`.
    void announce(const Address& address) {
        if (trim_number_ == 0) trim_number_ = ++edit(trims_address()).trim;
        edit(address).trim = trim_number_;
    }

    /// Blanks entries. They keep their numbers, ids and times, and read as erased.
    void erase(const Address& address, SeqRange range) {
        const Head& head = at(address).head;
        range = {std::max(range.first, head.floor), std::min(range.last, head.seq)};
        if (range.last < range.first) return;
        stage_removal(address, range, true);
        Slot& slot = held(address).slot;
        if (range.last != slot.head.seq || slot.last_content == nullptr) return;
        slot.last.state = EntryState::erased;
        slot.last_content = &keep({});
    }

    /// Deletes the head and its entries. The feed passes over its runs in silence. Its numbers start again at 1.
    /// A plan that removes a head with entries is `solo`, and does not write there again.
    void remove(const Address& address) {
        if (!at(address).exists) return;
        trim(address, seq_max);
        Slot& slot = touch(held(address));
        slot = {.head = {.id = slot.head.id}, .changed = true};
    }

    /// Moves a stream's head to `seq` without entries, because its source no longer has them. An empty stream gets
    /// a higher floor; any other gets a hole. Either way the range is published, as a loss if `announce` is called.
    void skip_to(const Address& address, std::int64_t seq) {
        HeldLock& lock = claim(address);
        Head& head = lock.slot.head;
        if (seq <= head.seq) return;
        const SeqRange missing{head.seq + 1, seq};
        if (head.floor > head.seq) {
            head.floor = std::min(seq, seq_max - 1) + 1;
        } else {
            head.state += hole_layout.pack(missing);
        }
        head.seq = seq;
        lock.slot.last_content = nullptr;
        publish(lock, missing, 0);
    }

    /// Ends the plan's current version. What is appended next forms a new one, written by `origin`.
    void next_version(Origin origin) {
        origin_ = std::move(origin);
        version_open_ = false;
    }

    /// Charges the namespace's cap. The committer calls it once the plan has decided.
    void settle() {
        HeldLock& quota = held(quota_address());
        if (!quota.slot.exists || charged_bytes_ == 0) return;
        Head& head = touch(quota).head;
        head.bytes += charged_bytes_;
        // A plan that also removes entries is how a full namespace gets its room back.
        const auto refunds = [](const StagedRemoval& removal) { return removal.quota != nullptr; };
        const auto removals = workspace_.removals.begin() + static_cast<std::ptrdiff_t>(removals_before_);
        if (head.state.empty() || std::any_of(removals, workspace_.removals.end(), refunds)) return;
        const std::int64_t cap = quota_layout.unpack<std::int64_t>(head.state);
        if (head.bytes <= cap) return;
        throw Error{Errc::quota_exceeded,
                    fmt::format("the namespace would hold {} bytes, over its cap of {}", head.bytes, cap),
                    {{"limit", std::to_string(cap)}, {"size", std::to_string(head.bytes)}}};
    }

    /// Takes back all that the plan staged. The committer calls it when the plan throws.
    void undo() {
        for (auto& [lock, before] : undo_) lock->slot = std::move(before);
        undo_.clear();
        workspace_.entries.resize(entries_before_);
        workspace_.versions.resize(versions_before_);
        workspace_.removals.resize(removals_before_);
    }

private:
    /// Notices are free, so that a full namespace can still be erased.
    static constexpr bool counts_for_quota(Space space) {
        return (is_published(space) && space != Space::notice) || space == Space::shard;
    }

    [[nodiscard]] HeldLock& held(const Address& address) const {
        if (recent_ != nullptr && *recent_->address == address) return *recent_;
        const auto found = workspace_.locks.find({ns_, address});
        if (found == workspace_.locks.end() || !found->second.taken) {
            throw Error{Errc::storage, "a plan used an address that it had not locked"};
        }
        return *(recent_ = &found->second);
    }

    Slot& touch(HeldLock& lock) {
        if (lock.mode == LockMode::shared || lock.mode == LockMode::steady)
            throw Error{Errc::storage, "a plan wrote under a shared lock"};
        undo_.try_emplace(&lock, lock.slot);
        lock.slot.exists = lock.slot.changed = true;
        return lock.slot;
    }

    /// Touches a head for new entries, which only its writing site may add.
    HeldLock& claim(const Address& address) {
        HeldLock& lock = held(address);
        const bool is_new = !lock.slot.exists;
        Head& head = touch(lock).head;
        if (!is_published(address.space) || head.site == origin_.site) return lock;
        if (!is_new) {
            throw Error{Errc::foreign_writer,
                        "another site writes this stream or document",
                        {{"name", address.name}, {"site", head.site.empty() ? "local" : head.site}}};
        }
        head.site = origin_.site;
        return lock;
    }

    [[nodiscard]] std::int64_t granted_head(const HeldLock& lock, std::int64_t count,
                                            std::optional<std::int64_t> expected_seq) const {
        const Allocation answer = allocate_(lock.slot.head.seq, count, expected_seq);
        if (answer.verdict == Allocation::Verdict::granted) return answer.head;
        const std::string& stream = lock.address->name;
        if (answer.verdict == Allocation::Verdict::exhausted) {
            throw Error{Errc::exhausted, "the stream has used its last number", {{"stream", stream}}};
        }
        const std::string expected = std::to_string(expected_seq.value_or(0));
        const std::string next = std::to_string(answer.head + 1);
        throw Error{Errc::seq_conflict,
                    fmt::format("expected_seq is {}, but the next number is {}", expected, next),
                    {{"stream", stream}, {"expected_seq", expected}, {"next_seq", next}}};
    }

    void publish(const HeldLock& lock, SeqRange range, std::size_t bytes) {
        if (!std::exchange(version_open_, true)) workspace_.versions.push_back({.ns = ns_, .origin = origin_});
        StagedVersion& version = workspace_.versions.back();
        version.bytes += bytes;
        if (origin_.site.empty()) {
            require_within(workspace_.lent_bytes + version.bytes, version_bytes_max_, "bytes in one version");
        }
        const std::int64_t count = range.last - range.first + 1;
        if (!version.runs.empty() && version.runs.back().lock == &lock) {
            version.runs.back().count += count;
        } else {
            version.runs.push_back({&lock, range.first, count});
        }
    }

    void stage_removal(const Address& address, SeqRange range, bool keep_place) {
        const HeldLock& quota = held(quota_address());
        HeldLock& lock = held(address);
        touch(lock);
        const bool charged = quota.slot.exists && counts_for_quota(address.space);
        workspace_.removals.push_back({&lock, charged ? &quota : nullptr, range, keep_place});
    }

    Workspace& workspace_;
    std::string_view ns_;
    Allocate allocate_;
    std::size_t version_bytes_max_;
    std::size_t entries_before_;
    std::size_t versions_before_;
    std::size_t removals_before_;
    std::map<HeldLock*, Slot> undo_;
    mutable HeldLock* recent_ = nullptr;
    Origin origin_;
    bool version_open_ = false;
    std::int64_t charged_bytes_ = 0;
    std::int64_t trim_number_ = 0;
};

}  // namespace weir::detail
