#pragma once

#include <weir/backends/sql/connection.hpp>

namespace weir::detail::sql {

/// The columns of `@{head h}`.
inline constexpr int head_columns = 9;

/// The columns of `@{entry e}`, and the entry's vectors behind them.
inline constexpr int entry_columns = 10;

template <class Row>
Head head_at(const Row& row, int at) {
    Head head{row.integer(at),     row.integer(at + 1), row.integer(at + 2), row.integer(at + 3),
              row.integer(at + 4), row.text(at + 5),    row.text(at + 6)};
    if (!row.is_null(at + 7)) head.expires_at = from_micros(row.integer(at + 7));
    head.largest = row.integer(at + 8);
    return head;
}

template <class Row>
StoredEntry entry_at(const Row& row, int at, bool with_vectors) {
    const std::int64_t state = row.integer(at + 4);
    if (state < 0 || state > static_cast<std::int64_t>(EntryState::erased))
        throw Error{Errc::corrupt, "an entry has an unknown state"};
    return {{row.integer(at), uuid_from_bytes(row.bytes(at + 1)), from_micros(row.integer(at + 2)), row.integer(at + 3),
             static_cast<EntryState>(state)},
            {row.text(at + 5), row.text(at + 6), row.text(at + 7), row.text(at + 8),
             with_vectors ? row.text(at + 9) : std::string{}}};
}

inline std::optional<std::int64_t> expiry_of(const Head& head) {
    if (!head.expires_at) return std::nullopt;
    return to_micros(*head.expires_at);
}

/// Fills a lock from a head's columns, followed by those of its newest entry.
template <class Row>
void load_lock(Workspace& workspace, HeldLock& lock, const Row& row, int at) {
    lock.slot = {.exists = true, .head = head_at(row, at)};
    if (!lock.load_last || row.is_null(at + head_columns)) return;
    StoredEntry last = entry_at(row, at + head_columns, false);
    lock.slot.last = last.header;
    lock.slot.last_content = &workspace.contents.emplace_back(std::move(last.content));
}

/// Reads a space, a kind and a name, and the head's columns behind them.
template <class Row>
ListedHead listed_head_at(const Row& row) {
    return {{static_cast<Space>(row.integer(0)), row.text(1), row.text(2)}, head_at(row, 3)};
}

}  // namespace weir::detail::sql
