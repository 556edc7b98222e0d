#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/erasure/detail/job.hpp>
#include <weir/ledger/detail/port_calls.hpp>

namespace weir::detail {

/// What each phase of an erasure works with. A phase reads a bounded amount, adds its removals to `step`, moves
/// `progress` past them, and returns whether it is complete.
template <class Backend>
struct ErasureSearch {
    const Port<Backend>& port;
    const Call& call;
    const ErasureJob& job;
    ErasureProgress& progress;
    ErasureStep& step;

    [[nodiscard]] bool takes_everything() const { return job.notice.target == ErasureTarget::everything; }
    [[nodiscard]] Address target() const { return {erased_space(job.notice.target), job.notice.kind, progress.name}; }
    [[nodiscard]] bool has_target() const { return progress.head_id != 0; }

    /// The numbers that are erased at the target.
    [[nodiscard]] SeqRange range() const {
        return {job.notice.target == ErasureTarget::entry ? job.notice.seq : 1, progress.last_seq};
    }

    /// The target's head, unless it is gone or its name was forgotten and used again.
    [[nodiscard]] std::optional<Head> target_head() const {
        std::optional<Head> head = has_target() ? port.head(target(), call) : std::nullopt;
        return head && head->id == progress.head_id ? head : std::nullopt;
    }

    /// The next page of heads after the cursor.
    [[nodiscard]] ListHeads::Result list(Space space, std::optional<std::string> kind, std::string prefix = {}) const {
        ListHeads heads{.ns = port.ns,
                        .space = space,
                        .kind = std::move(kind),
                        .prefix = std::move(prefix),
                        .page = step_page(port, step.room.rows)};
        if (progress.cursor.has_after) heads.after = progress.cursor.after;
        return port.perform(heads, call);
    }

    void pass(const Address& address) const { progress.cursor = {.has_after = true, .after = address}; }

    /// Drops the heads of a page that are `doomed`.
    bool drop_listed(const ListHeads::Result& page, const std::function<bool(const ListedHead&)>& doomed) const {
        for (const ListedHead& listed : page.heads) {
            if (step.room.spent() || (doomed(listed) && !step.drop(listed.address, listed.head))) return false;
            pass(listed.address);
        }
        return !page.more;
    }

    /// Blanks the `doomed` entries of the heads of a page that `may_hold` some. Each head is read up to its first
    /// entry that is `later` than the erasure.
    bool blank_listed(const ListHeads::Result& page, const std::function<bool(const ListedHead&)>& may_hold,
                      const std::function<bool(const ListedHead&, const StoredEntry&)>& later,
                      const std::function<bool(const ListedHead&, const StoredEntry&)>& doomed) const {
        for (const ListedHead& listed : page.heads) {
            if (step.room.spent()) return false;
            if (may_hold(listed)) {
                // The head that the last step stopped in may be gone, or another may have come before it.
                if (std::exchange(progress.cursor.run, listed.head.id) != listed.head.id) progress.cursor.seq = 0;
                const auto found = port.perform(ReadEntries{.ns = port.ns,
                                                            .address = listed.address,
                                                            .from_seq = progress.cursor.seq + 1,
                                                            .page = step_page(port, step.room.rows)},
                                                call);
                bool ended = found.entries.empty() || found.entries.back().header.seq >= listed.head.seq;
                --step.room.rows;
                for (const StoredEntry& entry : found.entries) {
                    if (later(listed, entry)) {
                        ended = true;
                        break;
                    }
                    const std::int64_t seq = progress.cursor.seq = entry.header.seq;
                    --step.room.rows;
                    step.room.bytes -= static_cast<std::int64_t>(entry.content.size());
                    if (entry.header.state == EntryState::live && doomed(listed, entry)) {
                        step.blank(listed.address, listed.head, {seq, seq});
                    }
                }
                if (!ended) return false;
            }
            pass(listed.address);
        }
        return !page.more;
    }
};

}  // namespace weir::detail
