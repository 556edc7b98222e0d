#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/capture/detail/binding.hpp>
#include <weir/capture/detail/bound_tables.hpp>
#include <weir/feed/detail/holds.hpp>

// Reads and writes how far a mirror's tables have come.

namespace weir::detail::user {

inline bool is_before(const Position& a, const Position& b) {
    return std::tie(a.version, a.complete, a.run, a.seq) < std::tie(b.version, b.complete, b.run, b.seq);
}

/// The list with its tables, and no state yet.
inline std::vector<Target> find_targets(const Tables& tables, const std::vector<MirrorTable>& list) {
    require(!list.empty(), "the mirror's list of tables is empty");
    std::vector<Target> targets;
    std::set<std::string> ids;
    for (MirrorTable listed : list) {
        if (listed.into.empty()) listed.into = listed.name;
        require(!listed.name.empty(), "the table's name is empty");
        for (const std::string* name : {&listed.name, &listed.into, &listed.source_column})
            validate_name(*name, "name of a table or column", kind_bytes_max);
        validate_name(listed.prefix, "prefix");
        std::string id = tables.catalogue.identify(listed.into);
        require(ids.insert(id).second, fmt::format("the table '{}' is on the mirror's list twice", listed.into));
        std::optional<Table> table = tables.catalogue.describe(id, "");
        targets.push_back({std::move(listed), std::move(id), std::move(table)});
    }
    return targets;
}

/// In one order, so that mirrors with different lists cannot deadlock.
inline void lock_targets(const Tables& tables, const std::vector<Target>& targets) {
    std::set<std::string> ids;
    for (const Target& target : targets) ids.insert(target.id);
    for (const std::string& id : ids) tables.targets.lock(id);
}

/// Empty before the table's first step.
inline std::string packed_state(const AnyPort& port, const Target& target) {
    return port.head(MirrorState::address(target.id), port.call()).value_or(Head{}).state;
}

inline MirrorState first_state(const MirrorTable& listed) {
    return {listed.name, listed.source_column, listed.prefix, "mirror/" + listed.into};
}

/// Calls `work` with each page of the heads of a table's sources under `prefix`.
inline void for_sources(const AnyPort& port, const Target& target, const std::string& prefix,
                        const std::function<void(const std::vector<ListedHead>&)>& work) {
    const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(500, port.limits().page_entries));
    ListHeads list{.space = Space::mirror, .kind = target.id, .prefix = '/' + prefix, .page = port.page(limit)};
    for (bool more = true; more;) {
        const ListHeads::Result page = port.list(list, port.call());
        if (page.heads.empty()) return;
        work(page.heads);
        list.after = page.heads.back().address;
        more = page.more;
    }
}

inline void remove_heads(const AnyPort& port, const std::vector<Address>& addresses) {
    Plan plan{.name = "mirror"};
    for (const Address& address : addresses) plan.locks.push_back({address});
    plan.decide = [&](Draft& draft) {
        for (const Address& address : addresses) draft.remove(address);
    };
    port.commit(plan);
}

inline void forget_sources(const AnyPort& port, const Tables& tables, const Target& target) {
    tables.targets.disown_all(target.id, port.ns);
    for_sources(port, target, "", [&](const std::vector<ListedHead>& heads) {
        std::vector<Address> addresses;
        addresses.reserve(heads.size());
        for (const ListedHead& head : heads) addresses.push_back(head.address);
        remove_heads(port, addresses);
    });
}

/// The last version that retention may remove.
inline std::int64_t done_version(const MirrorState& state) {
    std::int64_t version = state.position.version - (state.position.complete ? 0 : 1);
    for (const auto& [stream, since] : state.half_told) version = std::min(version, since - 1);
    return version;
}

inline void save_checkpoints(const AnyPort& port, const std::vector<Target>& targets) {
    std::vector<std::pair<Address, std::string>> states;
    Plan plan{.name = "mirror"};
    for (const Target& target : targets) {
        states.emplace_back(MirrorState::address(target.id), MirrorState::layout.pack(target.state));
        for (const auto& [stream, source] : target.sources)
            states.emplace_back(SourceState::address(target.id, stream), SourceState::layout.pack(source));
        plan.locks.push_back({hold_address(Holder::replica, target.state.hold)});
        plan.locks.push_back({replica_contact_address(target.state.hold)});
    }
    for (const auto& [address, state] : states) plan.locks.push_back({address});
    plan.decide = [&](Draft& draft) {
        for (const auto& [address, state] : states) draft.set_state(address, state);
        for (const Target& target : targets) {
            const Address address = hold_address(Holder::replica, target.state.hold);
            const Slot& slot = draft.at(address);
            const StoredHold old = slot.exists ? StoredHold::unpack(slot.head.state) : StoredHold{};
            draft.set_state(address, StoredHold{done_version(target.state), draft.now(), old.time_limit}.pack());
            LastTime::note(draft, replica_contact_address(target.state.hold));
        }
    };
    port.commit(plan);
}

}  // namespace weir::detail::user
