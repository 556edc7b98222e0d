#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/claims.hpp>
#include <weir/backends/mongodb/pending.hpp>
#include <weir/backends/mongodb/removals.hpp>
#include <weir/backends/mongodb/setup.hpp>
#include <weir/storage/decide.hpp>

namespace weir::detail::mongodb {

/// The namespace has no ledger yet.
struct Unfounded {
    std::string_view ns;
};

/// There is no shared lock. Whoever holds the tag index steady holds the absence of one of these gates instead, and
/// whoever changes the index holds them all.
inline constexpr std::uint64_t gate_count = 1'024;
inline Address gate_address(std::uint64_t number) {
    return {Space::tag_index, "gate", std::to_string(number % gate_count)};
}

/// One attempt at a commit, inside a transaction. It reads the heads, lets the plans decide, and then writes every head
/// that they locked, changed or not. That write is the lock: it fails if another has written since the snapshot, or is
/// writing now.
class Staging {
public:
    /// `gate` is chosen when it is first needed.
    Staging(Link& link, const Commit& commit, std::optional<std::uint64_t>& gate)
        : link_{link}, commit_{commit}, gate_{gate} {}

    Commit::Result decide() {
        if (link_.lent()) {
            const std::string_view ns = commit_.plans.front()->ns;
            workspace_.lent_bytes = pending_.try_emplace(ns, link_, ns).first->second.bytes();
        }
        return decide_plans(commit_, workspace_, [this](Workspace& /*same*/) { load(); });
    }

    /// Only holds the heads if nothing was staged.
    void write() {
        hold_heads();
        for (const StagedEntry& staged : workspace_.entries) {
            entry_documents(staged.lock->ns, staged.lock->slot.head.id, staged.stored_header(), *staged.content,
                            staged.receipt_id(), [&](const Bson& document) { insert(document); });
        }
        for (const std::string_view ns : publishers())
            pending_.try_emplace(ns, ns).first->second.insert(inserts_, workspace_.versions, link_.lent());
        send_contested(inserts_);
        Statements deletes{link_, Statements::Verb::remove};
        for (const std::string_view ns : namespaces_) apply_removals(link_, ns, workspace_, deletes);
        for (const HeldLock* lock : absent_) deletes.remove(lock->ns, key_is(head_key(lock->ns, *lock->address)));
        deletes.send();
    }

    /// Of the heads that `write` holds.
    [[nodiscard]] KeySet keys() const {
        KeySet keys;
        for (const auto& [place, lock] : workspace_.locks) {
            if (lock.mode != LockMode::steady && (lock.mode != LockMode::if_present || stored_.contains(&lock)))
                keys.push_back(hash_key(head_key(lock.ns, *lock.address)));
        }
        std::sort(keys.begin(), keys.end());
        return keys;
    }

    /// The server's clock, whichever the plans were given.
    [[nodiscard]] Timestamp now() const { return now_; }
    /// Changes whenever another transaction commits to one of the heads.
    [[nodiscard]] std::uint64_t progress() const { return progress_; }
    /// Its rivals then leave no trace in `progress`.
    [[nodiscard]] bool holds_all_gates() const { return holds_all_gates_; }
    /// The head whose write failed, where the commit asks for it.
    [[nodiscard]] const std::optional<Address>& suspect() const { return suspect_; }

    /// Another writer's live claim on one of the heads, with its namespace.
    [[nodiscard]] std::optional<std::pair<std::string_view, Timestamp>> claimed() const {
        for (const auto& [ns, claim] : claims_) {
            if (claim.until > now_ && first_shared(keys(), claim.heads)) return std::pair{ns, claim.until};
        }
        return std::nullopt;
    }

private:
    void want_gates() {
        for (const HeldLock* lock : workspace_.wanted()) {
            if (lock->mode == LockMode::steady) {
                if (!gate_) gate_ = link_.home().next_gate++;
                workspace_.want(lock->ns, {gate_address(*gate_)});
            } else if (*lock->address == tag_index_address()) {
                holds_all_gates_ = true;
                for (std::uint64_t gate = 0; gate < gate_count; ++gate) workspace_.want(lock->ns, {gate_address(gate)});
            }
        }
    }

    void load() {
        want_gates();
        std::map<std::string_view, std::vector<HeldLock*>> wanted;
        for (HeldLock* lock : workspace_.wanted()) wanted[lock->ns].push_back(lock);
        for (const auto& [ns, locks] : wanted) {
            load_heads(ns, locks);
            load_newest(ns, locks);
        }
        workspace_.now = now_;
    }

    void load_heads(std::string_view ns, const std::vector<HeldLock*>& locks) {
        Array keys{key_of(Sort::ledger, ns), key_of(Sort::claim, ns)};
        for (HeldLock* lock : locks) {
            keys.add(head_key(ns, *lock->address));
            lock->taken = true;
        }
        bool is_founded = false;
        link_.find({.ns = ns, .filter = key_in(keys), .fields = fields_and_clock()}, [&](View found) {
            const std::string_view key = found["_id"].text();
            now_ = std::max(now_, clock_in(found));
            if (key.starts_with(static_cast<char>(Sort::ledger))) {
                require_admitted(format_in(found), current_format.version, is_founded = true);
            } else if (key.starts_with(static_cast<char>(Sort::claim))) {
                claims_[ns] = claim_in(found);
            } else {
                HeldLock& lock = workspace_.locks.at({ns, address_in(key)});
                lock.slot = {.exists = true, .head = stored_[&lock] = head_in(found)};
                progress_ += static_cast<std::uint64_t>(found["touch"].integer());
            }
            return true;
        });
        if (!namespaces_.insert(ns).second || is_founded) return;
        if (!link_.lent()) throw Unfounded{ns};
        // This snapshot will never show the ledger, and does not need to.
        Link others = link_.outside();
        found_namespace(others, ns);
        now_ = server_clock(others);
    }

    void load_newest(std::string_view ns, std::vector<HeldLock*> locks) {
        std::erase_if(locks, [](const HeldLock* lock) { return !lock->load_last || !lock->slot.exists; });
        std::vector<const Head*> heads;
        heads.reserve(locks.size());
        for (const HeldLock* lock : locks) heads.push_back(&lock->slot.head);
        auto entries = newest_entries(link_, ns, heads, Fetch::record);
        for (std::size_t at = 0; at < locks.size(); ++at) {
            std::optional<FoundEntry>& newest = entries[at];
            if (!newest) continue;
            locks[at]->slot.last = newest->entry.header;
            locks[at]->slot.last_content = &workspace_.contents.emplace_back(std::move(newest->entry.content));
        }
    }

    [[nodiscard]] std::set<std::string_view> publishers() const {
        std::set<std::string_view> namespaces;
        for (const StagedVersion& version : workspace_.versions) namespaces.insert(version.ns);
        return namespaces;
    }

    /// An absence is held by inserting the head, and deleting it again.
    void hold_heads() {
        Statements updates{link_, Statements::Verb::update};
        for (auto& [place, lock] : workspace_.locks) {
            if (lock.mode == LockMode::steady) continue;
            Head& head = lock.slot.head;
            const auto stored = stored_.find(&lock);
            if (stored != stored_.end()) {
                updates.update(lock.ns, key_is(head_key(lock.ns, *lock.address)),
                               change_of(stored->second, lock.slot.exists ? head : stored->second));
            } else if (lock.mode != LockMode::if_present || lock.slot.changed) {
                head.id = link_.home().new_head_id(now_);
                new_heads_.push_back(head_document(lock.ns, *lock.address, head));
            } else {
                continue;
            }
            if (!lock.slot.exists) absent_.push_back(&lock);
            if (commit_.blocker == nullptr) continue;
            // The server does not say which statement of a command met the conflict.
            suspect_ = *lock.address;
            send_heads(updates);
            send_contested(inserts_);
        }
        suspect_.reset();
        for (const std::string_view ns : publishers()) {
            if (const auto open = pending_.find(ns); open != pending_.end()) open->second.supersede(updates);
        }
        send_heads(updates);
    }

    void send_heads(Statements& updates) {
        updates.send();
        for (const Bson& head : std::exchange(new_heads_, {})) insert(head);
    }

    /// Setting a field to the value that it has would write nothing, and so hold nothing.
    [[nodiscard]] Bson change_of(const Head& was, const Head& head) const {
        Bson fields{{"touch", touch_}};
        Bson change{{"$set", add_changes(fields, was, head)}};
        change.add_if(was.expires_at && !head.expires_at, "$unset", Bson{{"expires_at", 1}});
        return change;
    }

    void insert(const Bson& document) {
        if (!inserts_.has_room_for(document)) send_contested(inserts_);
        inserts_.add(document);
    }

    Link& link_;
    const Commit& commit_;
    std::optional<std::uint64_t>& gate_;
    bool holds_all_gates_ = false;
    Workspace workspace_;
    std::map<const HeldLock*, Head> stored_;  // as they were read
    std::set<std::string_view> namespaces_;
    std::map<std::string_view, Claim> claims_;
    std::map<std::string_view, PendingCommit> pending_;
    std::vector<Bson> new_heads_;
    Statements inserts_{link_, Statements::Verb::insert};
    std::vector<const HeldLock*> absent_;
    std::int64_t touch_ = random_int64();
    Timestamp now_{};
    std::uint64_t progress_ = 0;
    std::optional<Address> suspect_;
};

}  // namespace weir::detail::mongodb
