#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weir/capture/detail/conflicts.hpp>

namespace weir::detail::user {

/// One source's way into one table.
struct Route {
    Target* target = nullptr;
    SourceState* source = nullptr;
    std::optional<Binding> binding{};
};

struct RowChange {
    std::size_t route = 0;  ///< Its table's place on the list. That route has a binding.
    std::int64_t seq = 0;
    Values key{};
    std::optional<Values> row{};  ///< None for a delete.
    std::string packed_key{};
};

/// Nets one source's changes by key, and writes them.
class RowBatch {
public:
    /// Throws, if the problem is to stop the mirror.
    using OnProblem = std::function<void(std::size_t route, MirrorProblem)>;

    /// `source` has the namespace and the stream.
    RowBatch(Targets& targets, const std::vector<Route>& routes, Owner source, OnConflict on_conflict, OnProblem tell)
        : targets_{targets},
          routes_{routes},
          source_{std::move(source)},
          on_conflict_{on_conflict},
          tell_{std::move(tell)} {}

    /// `bytes` is about what it holds.
    void add(RowChange change, std::size_t bytes) {
        constexpr PageSize full{5'000, std::size_t{16} << 20U};
        change.packed_key = pack(change.key);
        const auto [place, is_new] = places_[change.route].try_emplace(change.packed_key, changes_.size());
        (is_new ? changes_.emplace_back() : changes_[place->second]) = std::move(change);
        if ((bytes_ += bytes) >= full.bytes || changes_.size() >= full.entries) flush();
    }

    void flush() {
        Changes all;
        for (const RowChange& change : changes_) all.push_back(&change);
        // Deletes first, children before their parents; then the other writes, parents first.
        std::stable_sort(all.begin(), all.end(), [](const RowChange* a, const RowChange* b) {
            if (a->row.has_value() != b->row.has_value()) return !a->row;
            return a->row ? a->route < b->route : a->route > b->route;
        });
        if (!all.empty() && attempt(all, false) && attempt(all, true)) write_singly(std::move(all));
        changes_.clear();
        places_.clear();
        bytes_ = 0;
    }

private:
    using Changes = std::vector<const RowChange*>;

    /// What is to be done in one table.
    struct Writes {
        Changes changes{};
        Rows erased{};
        Keys disowned{};
        Changes replaced{};
        Changes inserted{};
        std::vector<Owner> owners{};
    };

    /// Finds the changes that cannot be written. One may only need another to go first, so those that fail are tried
    /// again, the other way round, for as long as that helps.
    void write_singly(Changes left) {
        std::map<const RowChange*, std::string> reasons;
        for (std::size_t before = 0; std::exchange(before, left.size()) != left.size();) {
            std::erase_if(left, [&](const RowChange* change) {
                const std::optional<Error> refusal = attempt({change}, false);
                if (refusal) reasons[change] = refusal->what();
                return !refusal;
            });
            std::reverse(left.begin(), left.end());
        }
        std::sort(left.begin(), left.end(), [](const RowChange* a, const RowChange* b) { return a->seq < b->seq; });
        for (const RowChange* change : left) tell(*change, {.message = reasons[change]});
    }

    /// With `by_deleting`, rows that exist are deleted and inserted where that loses nothing, so unique values can
    /// swap.
    std::optional<Error> attempt(const Changes& changes, bool by_deleting) {
        std::map<std::size_t, Writes> tables;
        for (const RowChange* change : changes) tables[change->route].changes.push_back(change);
        std::vector<std::pair<const RowChange*, std::string>> conflicts;
        std::optional<Error> refusal = targets_.attempt([&] {
            // All is read before anything is written, or a cascade would look like another writer.
            for (auto& [route, writes] : tables) judge(routes_[route], writes, conflicts);
            if (on_conflict_ == OnConflict::stop && !conflicts.empty()) return;
            for (auto table = tables.rbegin(); table != tables.rend(); ++table)
                erase(routes_[table->first], table->second, by_deleting);
            for (auto& [route, writes] : tables) write(routes_[route], writes);
        });
        if (refusal) return refusal;
        for (const auto& [change, rival] : conflicts) {
            const std::string writer = rival == local_writer ? "a local writer" : "'" + rival + "'";
            tell(*change, {.is_conflict = true, .other = rival, .message = "the row was also written by " + writer});
        }
        return std::nullopt;
    }

    void judge(const Route& route, Writes& writes, std::vector<std::pair<const RowChange*, std::string>>& conflicts) {
        const Binding& binding = binding_of(route);
        Keys keys;
        for (const RowChange* change : writes.changes) keys.push_back(change->packed_key);
        auto rows = targets_.read(binding.table, binding.columns, keys_of(writes.changes));
        auto owners = targets_.owners(route.target->id, keys);
        std::set<std::string> doomed;
        for (std::size_t at = 0; at < keys.size(); ++at) {
            const RowChange& change = *writes.changes[at];
            std::optional<Values>& found = rows[at];
            std::optional<Owner>& owner = owners[at];
            // The table may take a new key for one that is being deleted, as 1.00 for 1.0.
            if (found && !owner && !doomed.empty() && doomed.contains(pack(*found))) found.reset();
            const bool is_ours = owner && owner->ns == source_.ns && owner->stream == source_.stream;
            const std::optional<std::string> rival = rival_of(binding, change.row, found, owner, source_);
            if (rival) conflicts.emplace_back(&change, *rival);
            if (rival && on_conflict_ != OnConflict::overwrite) {
                // The source still has the row, so the end of its copy must not sweep it.
                if (owner && is_ours && change.row) writes.owners.emplace_back(*owner).copy = route.source->copies;
                if (is_ours && !change.row) writes.disowned.push_back(change.packed_key);
            } else if (change.row) {
                (found ? writes.replaced : writes.inserted).push_back(&change);
            } else if (found || is_ours) {
                if (found) doomed.insert(pack(*found));
                writes.erased.push_back(&change.key);
                writes.disowned.push_back(change.packed_key);
            }
        }
    }

    void erase(const Route& route, Writes& writes, bool by_deleting) {
        const Binding& binding = binding_of(route);
        const auto& columns = binding.table.columns;
        const auto stored = std::count_if(columns.begin(), columns.end(), [](const Column& c) { return !c.generated; });
        if (by_deleting && !binding.table.is_referenced && stored == std::ssize(binding.columns)) {
            for (const RowChange* change : std::exchange(writes.replaced, {})) {
                writes.erased.push_back(&change->key);
                writes.inserted.push_back(change);
            }
        }
        if (!writes.erased.empty()) targets_.erase(binding.table, writes.erased);
        if (!writes.disowned.empty()) targets_.disown(route.target->id, writes.disowned);
    }

    void write(const Route& route, Writes& writes) {
        const Binding& binding = binding_of(route);
        Changes written;
        // A row that was absent is plainly inserted, so that one which appeared meanwhile is not overwritten unseen.
        for (const Changes* changes : {&writes.replaced, &writes.inserted}) {
            Rows rows;
            for (const RowChange* change : *changes) {
                if (change->row) rows.push_back(&*change->row);
            }
            if (!rows.empty()) targets_.write(binding.table, binding.columns, rows, changes == &writes.replaced);
            written.insert(written.end(), changes->begin(), changes->end());
        }
        // The hashes are of the values as the table has them, after its types and triggers.
        const auto rows = targets_.read(binding.table, binding.columns, keys_of(written));
        for (std::size_t at = 0; at < written.size(); ++at) {
            const std::optional<Values>& row = rows[at];
            if (!row)
                throw Error{Errc::invalid_argument, "a trigger or the key's type changed the key, or dropped the row"};
            writes.owners.push_back(
                {written[at]->packed_key, source_.ns, source_.stream, route.source->copies, hashes_of(binding, *row)});
        }
        if (!writes.owners.empty()) targets_.own(route.target->id, writes.owners);
    }

    void tell(const RowChange& change, MirrorProblem problem) const {
        const Binding& binding = binding_of(routes_[change.route]);
        for (std::size_t at = 0; at < change.key.size(); ++at) {
            if (const auto& name = binding.key_from[at]) problem.key[*name] = to_json(change.key[at]);
        }
        problem.seq = change.seq;
        tell_(change.route, std::move(problem));
    }

    static const Binding& binding_of(const Route& route) {
        if (!route.binding) throw Error{Errc::storage, "a mirror wrote to a table that it had not looked at"};
        return *route.binding;
    }

    static Rows keys_of(const Changes& changes) {
        Rows keys;
        keys.reserve(changes.size());
        for (const RowChange* change : changes) keys.push_back(&change->key);
        return keys;
    }

    Targets& targets_;
    const std::vector<Route>& routes_;
    Owner source_;
    OnConflict on_conflict_;
    OnProblem tell_;
    std::vector<RowChange> changes_;
    std::map<std::size_t, std::unordered_map<std::string, std::size_t>> places_;
    std::size_t bytes_ = 0;
};

}  // namespace weir::detail::user
