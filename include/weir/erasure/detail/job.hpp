#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/stored_format.hpp>
#include <weir/erasure/detail/item_entries.hpp>
#include <weir/feed/detail/erasure_notice.hpp>
#include <weir/feed/detail/steps.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/stored_state.hpp>
#include <weir/storage/tag_index.hpp>

namespace weir::detail {

/// Where a notice came from, when it was not written here.
struct ErasureSource {
    std::string site{};            ///< The site that wrote the notice.
    std::string allowed_prefix{};  ///< No stream or key outside it is touched.
    /// Staged parts whose kind or name is this are newer than the notice, and are kept.
    std::string staged_under{};
};

inline constexpr stored::Custom<ErasureNotice> notice_form{
    [](ByteWriter& out, const ErasureNotice& notice) { out.text(notice.to_string()); },
    [](ByteReader& in) { return ErasureNotice::parse(in.text()); }};

/// An erasure to carry out. It may hold a name that is to be forgotten, and is deleted when it is done.
struct ErasureJob {
    ErasureNotice notice{};
    ErasureSource source{};
    std::string notices_name{};  ///< With `notice_seq`, where the notice is stored.
    std::int64_t notice_seq = 0;
    std::string name{};  ///< The target's name, when the erasure is local.
    std::int64_t head_id = 0;
    std::int64_t last_seq = 0;
    std::int64_t receipts_end = 0;  ///< The highest head id of a receipt from before the erasure of a namespace.
    std::map<std::int64_t, std::int64_t> shard_ends{};  ///< By head id: the last record from before the erasure.
    Timestamp noted_at{};                               ///< The time of the job's entry; not packed.

    [[nodiscard]] bool is_local() const { return source.site.empty(); }

    static constexpr auto layout = stored::layout(
        erasure_format, "a pending erasure", stored::member(&ErasureJob::notice, notice_form),
        stored::member(&ErasureJob::source, stored::fields(&ErasureSource::site, &ErasureSource::allowed_prefix,
                                                           &ErasureSource::staged_under)),
        &ErasureJob::notices_name, &ErasureJob::notice_seq, &ErasureJob::name, &ErasureJob::head_id,
        &ErasureJob::last_seq, &ErasureJob::receipts_end,
        stored::member(&ErasureJob::shard_ends, stored::to_end(stored::plain)));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static ErasureJob unpack(const StoredEntry& entry) {
        return layout.unpack(entry.content.payload, ErasureJob{.noted_at = entry.header.created_at});
    }
};

/// The parts of an erasure, in order. The values are stored. Receipts are matched by the ids that erased entries
/// keep, so names are forgotten after those.
enum class ErasurePhase : std::uint8_t {
    locate,
    blank,
    annotations,
    images,
    receipts,
    failures,
    staging,
    notices,
    forget,
    done,
    snapshots,  ///< These two come before `done`.
    scheduled,
};

/// Where a phase goes on.
struct ErasureCursor {
    bool has_after = false;
    Address after{};  ///< The last head that was dealt with.
    std::int64_t version = 0;
    std::int64_t run = 0;  ///< A place in that version, or the id of the head that `seq` belongs to.
    std::int64_t seq = 0;

    static constexpr auto form =
        stored::fields(&ErasureCursor::has_after,
                       stored::member(&ErasureCursor::after, stored::fields(&Address::kind, &Address::name)),
                       &ErasureCursor::version, &ErasureCursor::run, &ErasureCursor::seq);
};

struct ErasureProgress {
    ErasurePhase phase = ErasurePhase::locate;
    std::string name{};  ///< With the next two, the target as it was found in this database.
    std::int64_t head_id = 0;
    std::int64_t last_seq = 0;
    ErasureCursor cursor{};

    void next_phase() {
        using enum ErasurePhase;
        const auto next = static_cast<ErasurePhase>(static_cast<int>(phase) + 1);
        phase = phase == forget ? snapshots : next;
        if (next > scheduled) phase = done;
        cursor = {};
    }

    static constexpr auto layout =
        stored::layout(std::nullopt, "the progress of an erasure",
                       stored::member(&ErasureProgress::phase, stored::up_to(ErasurePhase::scheduled)),
                       &ErasureProgress::name, &ErasureProgress::head_id, &ErasureProgress::last_seq,
                       stored::member(&ErasureProgress::cursor, ErasureCursor::form));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static ErasureProgress unpack(std::string_view state) {
        return state.empty() ? ErasureProgress{} : layout.unpack<ErasureProgress>(state);
    }
};

/// The removals of one transaction, chosen from reads that took no lock.
class ErasureStep {
public:
    StepRoom room{};

    [[nodiscard]] bool empty() const { return blanks_.empty() && drops_.empty() && states_.empty(); }

    void blank(const Address& address, const Head& head, SeqRange range) {
        if (range.last < range.first) return;
        Blanks& known = blanks_[address];
        known.head_id = head.id;
        if (!known.ranges.empty() && known.ranges.back().last == range.first - 1) {
            known.ranges.back().last = range.last;
        } else {
            known.ranges.push_back(range);
        }
    }

    /// Removes the head, or as many of its entries as there is room for. True when the head goes.
    bool drop(const Address& address, const Head& head) {
        const std::int64_t count = room.take(head, entries_kept(head));
        drops_[address] = {head, head.floor - 1 + count, false};
        return count == entries_kept(head);
    }

    /// Removes the head whatever it holds by then.
    void drop_whole(const Address& address, const Head& head) {
        room.take(head, entries_kept(head));
        drops_[address] = {head, head.seq, true};
    }

    void restate(const Address& address, const Head& head, std::string state) {
        --room.rows;
        states_[address] = {head.state, std::move(state)};
    }

    /// Notes the streams that it drops as erased, if `has_tag_index` says that pointers may lead to them.
    void note_dropped_streams(const std::function<bool()>& has_tag_index) {
        for (const auto& [address, drop] : drops_) {
            if (address.space == Space::stream) notes_.push_back(erased_stream_address(drop.seen.id));
        }
        if (!notes_.empty() && !has_tag_index()) notes_.clear();
    }

    /// Lets the tag index forget what retention has removed so far.
    void forgive_losses() { forgives_ = true; }

    void add_locks(std::vector<Lock>& locks) const {
        if (forgives_) locks.insert(locks.end(), {{trims_address()}, {forgiven_losses_address()}});
        for (const Address& note : notes_) locks.push_back({note});
        for (const auto& [address, blanks] : blanks_) locks.push_back({address});
        for (const auto& [address, drop] : drops_) locks.push_back({address});
        for (const auto& [address, states] : states_) locks.push_back({address});
        if (!drops_.empty()) locks.push_back({trims_address()});
    }

    /// Stages the removals. False, with nothing staged, when a head to drop or restate was written since it was read.
    bool apply(Draft& draft) const {
        for (const auto& [address, drop] : drops_) {
            const Slot& now = draft.at(address);
            if (drop.whole || !now.exists) continue;
            if (now.head.id != drop.seen.id || now.head.seq != drop.seen.seq || now.head.state != drop.seen.state) {
                return false;
            }
        }
        for (const auto& [address, states] : states_) {
            if (draft.at(address).head.state != states.first) return false;
        }
        reindex(draft, items_that_go(draft));
        for (const auto& [address, states] : states_) draft.edit(address).state = states.second;
        for (const auto& [address, blanks] : blanks_) {
            if (!draft.at(address).exists || draft.at(address).head.id != blanks.head_id) continue;
            for (const SeqRange& range : blanks.ranges) draft.erase(address, range);
        }
        for (const auto& [address, drop] : drops_) {
            if (drop.through == drop.seen.seq) {
                draft.remove(address);
            } else {
                draft.trim(address, drop.through + 1);
            }
        }
        for (const Address& note : notes_) draft.edit(note);
        // The count tells housekeeping that the feed has rows to sweep.
        if (!drops_.empty()) ++draft.edit(trims_address()).trim;
        if (forgives_) draft.edit(forgiven_losses_address()).trim = draft.at(trims_address()).head.trim;
        return true;
    }

private:
    struct Blanks {
        std::int64_t head_id = 0;
        std::vector<SeqRange> ranges{};
    };
    struct Drop {
        Head seen{};
        std::int64_t through = 0;
        bool whole = false;
    };

    /// An item's index entries hold its keys, so they go with its newest revision.
    [[nodiscard]] std::vector<Reindexing> items_that_go(const Draft& draft) const {
        std::vector<Reindexing> items;
        for (const auto& [address, drop] : drops_) {
            if (address.space == Space::item && drop.through == drop.seen.seq) items.push_back({address});
        }
        for (const auto& [address, blanks] : blanks_) {
            const Head& head = draft.at(address).head;
            if (address.space == Space::item && head.id == blanks.head_id && blanks.ranges.back().last == head.seq)
                items.push_back({address});
        }
        return items;
    }

    std::map<Address, Blanks> blanks_;
    std::map<Address, Drop> drops_;
    std::vector<Address> notes_;
    bool forgives_ = false;
    std::map<Address, std::pair<std::string, std::string>> states_;  // as read, and as wanted
};

}  // namespace weir::detail
