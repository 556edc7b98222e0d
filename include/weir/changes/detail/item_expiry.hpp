#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/item_pages.hpp>

// Removes the items whose time to live has ended, each by an ordinary write.

namespace weir::detail {

/// The entries of the items that are due. As in DynamoDB, a time that lies over five years back is taken for a mistake.
inline NameRange due_names(Timestamp now) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch();
    return names_of("", SortKeys::between((seconds - std::chrono::years{5}).count(), seconds.count()));
}

/// One bounded step for one table that this site writes.
class ItemExpiry {
public:
    ItemExpiry(const AnyPort& port, std::shared_ptr<const TableDefinition> table, StoredIndex index, const Call& call)
        : port_{port},
          table_{std::move(table)},
          index_{std::move(index)},
          call_{call},
          due_{due_names(port.now(call))} {}

    /// Returns how many went.
    std::int64_t run(std::int64_t rows) {
        const std::vector<Removal> removals = find_due(rows);
        if (removals.empty() || try_to_remove(removals)) return removed_;
        // An item that an open transaction has locked must not keep the others.
        int failures_left = 4;
        for (auto one = removals.begin(); one != removals.end() && failures_left > 0; ++one) {
            if (!try_to_remove({&*one, 1})) --failures_left;
        }
        return removed_;
    }

private:
    using Removal = std::unique_ptr<ItemMember>;

    [[nodiscard]] std::vector<Removal> find_due(std::int64_t rows) const {
        ReadNewest read{.ns = port_.ns, .together_bytes = step_bytes_max};
        for (IndexRow& row : list_index(port_, table_->id, index_.number, due_, false, rows, call_).rows)
            read.addresses.push_back({Space::item, to_string(table_->id), std::move(row.item)});
        std::vector<Removal> removals;
        if (read.addresses.empty()) return removals;
        for (const std::optional<StoredEntry>& revision : port_.perform(read, call_)) {
            const Json item = item_if_sound(revision, table_->keys);
            if (item.is_null()) continue;
            const Json key = key_of(table_->keys, item);
            removals.push_back(std::make_unique<ItemMember>(table_, ItemAction::remove, key, ItemUpdate{},
                                                            ItemOptions{}, port_.limits()));
            removals.back()->prepare_expiry();
        }
        return removals;
    }

    /// Under the locks: the item's time may have been moved, or the table's attribute changed.
    [[nodiscard]] bool is_still_due(const Draft& draft, const ItemMember& removal) const {
        const Slot& table = draft.at(table_address(table_->name));
        if (!table.has_holder() || table.last.id != table_->id) return false;
        const auto settings = settings_in(*table_, *table.last_content);
        if (!settings->expiry || settings->expiry->number != index_.number) return false;
        const Json item = removal.item_in(draft);
        if (!has_key(item, index_.schema.keys)) return false;
        const std::string name = key_text(index_.schema.keys, item);
        return name >= due_.first && name < due_.end;
    }

    bool try_to_remove(std::span<const Removal> removals) {
        std::vector<MemberReceipt> receipts;
        Plan plan{.name = "expire_items", .solo = true};
        for (const Removal& removal : removals) removal->add_locks(plan.locks);
        plan.later_locks = [&](const Draft& draft, std::vector<Lock>& locks) {
            for (const Removal& removal : removals) removal->add_later_locks(draft, locks);
        };
        plan.decide = [&](Draft& draft) {
            receipts.clear();
            for (const Removal& removal : removals) {
                if (is_still_due(draft, *removal)) removal->apply(draft, receipts);
            }
        };
        try {
            commit_or_yield(port_, plan, call_);
        } catch (const Error& error) {
            // A namespace at its cap has no room for the records.
            if ((!is_lock_conflict(error.code()) && error.code() != Errc::quota_exceeded) || call_.over()) throw;
            return false;
        }
        removed_ += std::ssize(receipts);
        CommitSubscription::wake_all(port_.ns);
        return true;
    }

    const AnyPort& port_;
    std::shared_ptr<const TableDefinition> table_;
    StoredIndex index_;
    const Call& call_;
    NameRange due_;
    std::int64_t removed_ = 0;
};

}  // namespace weir::detail
