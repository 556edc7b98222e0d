#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <weir/ledger/detail/stream_reads.hpp>
#include <weir/storage/audit_reads.hpp>
#include <weir/verify/detail/findings.hpp>
#include <weir/verify/detail/state.hpp>

namespace weir::detail {

/// The rows that one statement of a check reads.
inline constexpr std::size_t audit_rows = 1'000;

template <class Backend>
PageGauge audit_page(const Port<Backend>& port) {
    return port.page(static_cast<std::int64_t>(std::min(audit_rows, port.limits().page_entries)));
}

/// Checks a head on its own. False if it is too damaged to judge its entries by.
inline bool check_head(const Findings& findings, const Address& address, const Head& head) {
    if (space_name(address.space).empty()) {
        findings.add(Damage::bad_head, address, 0, fmt::format("its space, {}, is unknown", int(address.space)));
        return false;
    }
    if (head.seq < 0 || head.floor < 1 || head.floor - 1 > head.seq || head.trim < 0) {
        findings.add(Damage::bad_head, address, 0, fmt::format("its head is {}, its floor {}", head.seq, head.floor));
        return false;
    }
    if (!head.site.empty() && !parse_uuid(head.site)) findings.add(Damage::bad_head, address, 0, "its site is no UUID");
    try {
        read_state(address, head);
        return true;
    } catch (const Error& error) {
        findings.add(Damage::bad_state, address, 0, error.what());
        return false;
    }
}

/// Follows one head's entries page by page. Each page is judged by the head of its own snapshot, so that writers and
/// retention may run meanwhile.
class EntryWalk {
public:
    EntryWalk(const Findings& findings, const Address& address) : findings_{findings}, address_{address} {}

    /// The last number that was dealt with.
    [[nodiscard]] std::int64_t done() const { return done_; }
    [[nodiscard]] std::int64_t bytes() const { return bytes_; }

    void take(const Head& head, const std::vector<StoredEntry>& entries) {
        const std::vector<SeqRange> holes = holes_of(address_.space, head);
        for (const StoredEntry& entry : entries) {
            const std::int64_t seq = entry.header.seq;
            if (seq > head.seq || first_kept(head, holes, seq) != seq) {
                findings_.add(Damage::stray_entry, address_, seq,
                              fmt::format("it is not among the kept numbers, {} to {}", head.floor, head.seq));
            }
            expect_none_up_to(head, std::min(seq - 1, head.seq));
            check(head, entry);
            done_ = seq;
        }
    }

    /// Reports the kept numbers after `done()` and up to `last` as missing.
    void expect_none_up_to(const Head& head, std::int64_t last) const {
        if (last <= done_) return;
        const std::int64_t first = first_kept(head, holes_of(address_.space, head), done_ + 1);
        if (first > last) return;
        findings_.add(Damage::missing_entry, address_, first, fmt::format("{} to {} are missing", first, last));
    }

    /// Goes on after an entry that could not be fetched.
    void pass_unreadable(std::int64_t seq, const Error& error) {
        findings_.add(Damage::bad_entry, address_, seq, error.what());
        done_ = seq;
    }

private:
    void check(const Head& head, const StoredEntry& entry) {
        const EntryHeader& header = entry.header;
        const auto size = static_cast<std::int64_t>(entry.content.size());
        bytes_ += size;
        findings_.report.bytes += size;
        ++findings_.report.entries;
        if (size > head.largest) {
            findings_.add(Damage::wrong_size, address_, header.seq,
                          fmt::format("it has {} bytes, and its head allows for {}", size, head.largest));
        }
        try {
            read_content(address_, head, entry);
        } catch (const Error& error) {
            findings_.add(Damage::bad_entry, address_, header.seq, error.what());
        }
        if ((address_.space == Space::document || address_.space == Space::item) && !may_follow(header)) {
            findings_.add(Damage::broken_revisions, address_, header.seq,
                          fmt::format("version {} does not follow the revision before it", header.version));
        }
        before_ = header;
    }

    [[nodiscard]] bool may_follow(const EntryHeader& next) const {
        if (next.version < 1) return next.state == EntryState::erased;
        // A replica numbers revisions itself, and never gets those that its source had compacted.
        if (!before_ || next.id != before_->id) return true;
        return before_->state != EntryState::deleted && next.version > before_->version;
    }

    const Findings& findings_;
    const Address& address_;
    std::int64_t done_ = 0;
    std::int64_t bytes_ = 0;
    std::optional<EntryHeader> before_;
};

/// The pages came from several snapshots, so a sum that differs is only a suspicion. One statement settles it.
template <class Backend>
void check_size(const Port<Backend>& port, const Findings& findings, const ListedHead& listed) {
    const auto tally = port.perform(TallyEntries{port.ns, listed.head.id});
    if (!tally.head || tally.head->bytes == tally.bytes) return;
    findings.add(Damage::wrong_size, listed.address, 0,
                 fmt::format("it counts {} bytes, and its entries have {}", tally.head->bytes, tally.bytes));
}

/// A page ends at the head, so a row above it takes a look from the other end.
template <class Backend>
void check_topmost(const Port<Backend>& port, const Findings& findings, const Address& address, std::int64_t done) {
    const auto top = port.perform(ReadEntries{port.ns, address, seq_max, true, port.page(1)});
    if (!top.head || top.entries.empty() || top.entries[0].header.seq <= std::max(top.head->seq, done)) return;
    findings.add(Damage::stray_entry, address, top.entries[0].header.seq,
                 fmt::format("it lies above the head, {}", top.head->seq));
}

/// Checks a head's entries, up to where it stood when it was listed.
template <class Backend>
void check_entries(const Port<Backend>& port, const Findings& findings, const ListedHead& listed) {
    EntryWalk walk{findings, listed.address};
    ReadEntries read{.ns = port.ns, .address = listed.address, .page = audit_page(port), .with_vectors = true};
    const std::size_t full_page = read.page.limit.entries;
    std::size_t single_steps = 0;
    bool all_readable = true;
    while (walk.done() < listed.head.seq) {
        read.from_seq = walk.done() + 1;
        read.page.limit.entries = single_steps > 0 ? 1 : full_page;
        single_steps -= single_steps > 0 ? 1 : 0;
        ReadEntries::Result page;
        try {
            page = port.perform(read);
        } catch (const Error& error) {
            if (error.code() != Errc::corrupt) throw;
            all_readable = false;
            if (read.page.limit.entries == 1) {
                walk.pass_unreadable(std::max(read.from_seq, listed.head.floor), error);
            } else {
                single_steps = full_page;  // one entry spoils its page: find it
            }
            continue;
        }
        if (!page.head || page.head->id != listed.head.id) return;
        walk.take(*page.head, page.entries);
        findings.show_progress();
        if (!page.entries.empty()) continue;
        walk.expect_none_up_to(*page.head, page.head->seq);
        break;
    }
    if (all_readable) check_topmost(port, findings, listed.address, walk.done());
    if (walk.bytes() != listed.head.bytes && listed.address.space != Space::quota) check_size(port, findings, listed);
}

}  // namespace weir::detail
