#pragma once

#include <algorithm>
#include <span>
#include <tuple>

#include <weir/backends/postgres/binary.hpp>
#include <weir/backends/sql/rows.hpp>

namespace weir::detail::postgres {

/// The contents of many entries, one array for each column.
struct ContentColumns {
    ContentColumns(std::size_t count, std::size_t bytes) : ids{count * 20}, payloads{bytes + (count * 4)} {}

    void add(const Uuid& id, const Content& content) {
        ids.add(id.view());
        kinds.add(content.kind);
        encodings.add(content.encoding);
        attributes.add(content.attributes);
        vectors.add(content.vectors);
        payloads.add(content.payload);
    }

    Blobs ids;
    Texts kinds;
    Texts encodings;
    Blobs attributes;
    Blobs vectors;
    Blobs payloads;
};

/// For each lock, the place from 1 of the last in its row of locks that differ only in their names.
inline Integers ends_of_like_locks(std::span<HeldLock* const> locks) {
    const auto sort_of = [](const HeldLock* lock) {
        return std::tie(lock->ns, lock->address->space, lock->address->kind, lock->mode, lock->load_last);
    };
    Integers ends;
    for (std::size_t at = 0, end = 0; at < locks.size(); ++at) {
        end = std::max(end, at + 1);
        while (locks[at]->mode != LockMode::if_present && end < locks.size() &&
               sort_of(locks[end]) == sort_of(locks[at]))
            ++end;
        ends.add(static_cast<std::int64_t>(end));
    }
    return ends;
}

/// The heads that a transaction changed, one array for each column, and the rows that only held an absence.
struct HeadColumns {
    explicit HeadColumns(const Workspace& workspace) {
        for (const auto& [key, held] : workspace.locks) {
            const Head& head = held.slot.head;
            if (!held.slot.changed && !held.slot.exists && head.id != 0) unused.add(head.id);
            if (!held.slot.changed || !held.slot.exists) continue;
            if (head.id == 0) throw Error{Errc::storage, "a plan created a head whose absence it had not locked"};
            ids.add(head.id);
            seqs.add(head.seq);
            floors.add(head.floor);
            sizes.add(head.bytes);
            largest.add(head.largest);
            trims.add(head.trim);
            sites.add(head.site);
            states.add(head.state);
            expiries.add(sql::expiry_of(head));
        }
    }

    Integers ids, seqs, floors, sizes, largest, trims, expiries, unused;
    Texts sites;
    Blobs states;
};

/// A transaction's versions. `ends` says where each one's triples end in `runs`.
struct VersionColumns {
    explicit VersionColumns(const Workspace& workspace) {
        for (const StagedVersion& version : workspace.versions) {
            for (const auto& [held, first_seq, count] : version.runs) {
                for (const std::int64_t part : {held->slot.head.id, first_seq, first_seq + (count - 1)}) runs.add(part);
            }
            namespaces.add(version.ns);
            sites.add(version.origin.site);
            origins.add(version.origin.version);
            sizes.add(static_cast<std::int64_t>(version.bytes));
            ends.add(runs.size());
        }
    }

    Texts namespaces, sites;
    Integers origins, sizes, ends, runs;
};

}  // namespace weir::detail::postgres
