#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/storage/plan.hpp>

namespace weir::detail {

/// An address as the transaction sees it, with the writes so far.
struct Slot {
    bool exists = false;
    Head head{};
    EntryHeader last{};                     ///< Valid when `last_content` is set.
    const Content* last_content = nullptr;  ///< The newest entry, if there is one and it was asked for.
    bool changed = false;

    /// Whether the newest revision is a value: neither a delete marker nor erased.
    [[nodiscard]] bool has_holder() const { return last_content != nullptr && last.state == EntryState::live; }
};

/// One lock of a transaction. The backend takes it, fills `slot` and sets `taken`.
struct HeldLock {
    std::string_view ns{};
    const Address* address = nullptr;
    LockMode mode = LockMode::shared;
    bool load_last = false;
    bool taken = false;
    Slot slot{};  ///< A backend that holds an absence with a row gives `head.id` and leaves `exists` false.
};

struct StagedEntry {
    const HeldLock* lock = nullptr;
    EntryHeader header{};
    const Content* content = nullptr;
    const HeldLock* receipt = nullptr;    ///< Of the call that wrote it, if that had an idempotency key.
    const HeldLock* points_at = nullptr;  ///< A head whose id is stored as the entry's `version`.

    /// Valid once the heads are written.
    [[nodiscard]] EntryHeader stored_header() const {
        EntryHeader stored = header;
        if (points_at != nullptr) stored.version = points_at->slot.head.id;
        return stored;
    }

    /// Valid once the heads are written.
    [[nodiscard]] std::optional<std::int64_t> receipt_id() const {
        return receipt == nullptr ? std::nullopt : std::optional{receipt->slot.head.id};
    }
};

/// Consecutive entries of one head within one version.
struct StagedRun {
    const HeldLock* lock = nullptr;
    std::int64_t first_seq = 0;
    std::int64_t count = 0;
};

struct StagedVersion {
    std::string_view ns{};
    Origin origin{};
    std::vector<StagedRun> runs{};
    std::size_t bytes = 0;
};

/// Entries to delete or to blank. The backend subtracts their sizes from the head and from `quota`.
struct StagedRemoval {
    const HeldLock* lock = nullptr;
    const HeldLock* quota = nullptr;  ///< Null when the namespace has no cap, or the entries do not count.
    SeqRange range{};
    bool keep_place = false;
};

/// Everything that one transaction locks and writes. Plans fill it through a Draft; a backend stores it.
struct Workspace {
    /// In the canonical lock order.
    std::map<std::pair<std::string_view, Address>, HeldLock> locks;
    std::vector<StagedEntry> entries;
    std::vector<StagedVersion> versions;
    std::vector<StagedRemoval> removals;
    std::deque<Content> contents;  ///< Owns what was loaded or built under the locks.
    Timestamp now{};
    Timestamp database_now{};    ///< Kept when `now` is replaced by a client's clock.
    std::size_t lent_bytes = 0;  ///< What a lent transaction's earlier calls put in its version.
    bool lock_singly = false;    ///< After a failure, the first lock that is not taken is the one that failed.

    /// Asks for a lock. Asking twice gives the stronger of the two.
    void want(std::string_view ns, const Lock& lock) {
        const auto [at, added] = locks.try_emplace({ns, lock.address});
        HeldLock& held = at->second;
        if (added) {
            held = {.ns = ns, .address = &at->first.second, .mode = lock.mode, .load_last = lock.load_last};
        } else if (lock.mode != held.mode || (lock.load_last && !held.load_last)) {
            const LockMode mode = lock.mode == held.mode ? held.mode : LockMode::exclusive;
            const bool suffices = mode == held.mode || (held.mode == LockMode::if_present && held.slot.exists);
            held.taken = held.taken && suffices && !lock.load_last;
            held.mode = mode;
            held.load_last = held.load_last || lock.load_last;
        }
    }

    /// The locks still to take, in order.
    [[nodiscard]] std::vector<HeldLock*> wanted() {
        std::vector<HeldLock*> list;
        for (auto& [key, held] : locks) {
            if (!held.taken) list.push_back(&held);
        }
        return list;
    }

    [[nodiscard]] bool has_changes() const {
        for (const auto& [key, held] : locks) {
            if (held.slot.changed) return true;
        }
        return false;
    }
};

}  // namespace weir::detail
