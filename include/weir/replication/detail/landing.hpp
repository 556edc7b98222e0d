#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/erasure/detail/steps.hpp>
#include <weir/feed/detail/feed.hpp>
#include <weir/replication/detail/handover.hpp>
#include <weir/replication/detail/staging.hpp>
#include <weir/replication/replica_options.hpp>

namespace weir::detail {

/// Refuses an address that a source with this prefix may not write.
inline void require_allowed(const Address& at, const std::string& prefix) {
    // An erasure keeps within the prefix by itself, and a handover is judged by what it hands over.
    if (prefix.empty() || at.space == Space::notice) return;
    if (is_of_table(at.space)) {
        throw Error{Errc::permission_denied,
                    "the chunk holds a table, which a replica with a prefix does not take: to leave tables at the "
                    "source, sync with a prefix (weirctl sync --prefix)",
                    {{"allowed_prefix", prefix}}};
    }
    const std::string& name = owner_name(at);
    if (name.starts_with(prefix) || (at.space == Space::forgotten && prefix.starts_with(name))) return;
    throw Error{Errc::permission_denied,
                fmt::format("the chunk writes '{}', which lies outside the allowed prefix '{}': allow more or, to "
                            "leave it at the source, sync with a prefix (weirctl sync --prefix)",
                            name, prefix),
                {{"name", name}, {"allowed_prefix", prefix}}};
}

/// Writes the complete versions of one intake into a draft, each as a version of this site's feed.
class Landing {
public:
    Landing(const Intake& intake, std::vector<Arrival> arrivals, const ReplicaOptions& options, const FeedState& here)
        : intake_{intake},
          arrivals_{std::move(arrivals)},
          options_{options},
          here_{here},
          this_site_{site_of(here)},
          source_{to_string(intake.before.mark.site)},
          route_{fmt::format("{}/{}", source_, intake.before.mark.bootstrap.horizon)} {}

    /// Also refuses what lies outside the allowed prefix.
    void add_locks(std::vector<Lock>& locks) const {
        std::set<std::string> origins;
        for (const ChunkRow& row : intake_.repeated) origins.insert(origin_site(*row.run));
        const RunSection* run = nullptr;
        for (const Arrival& arrival : arrivals_) {
            const Address& at = arrival.run->address;
            if (std::exchange(run, arrival.run) != arrival.run) {
                require_allowed(at, options_.allowed_prefix);
                origins.insert(origin_site(*run));
                if (at.space != Space::forgotten) locks.push_back({at, LockMode::exclusive, has_revisions(at)});
                if (is_erasure_notice(at)) locks.push_back({erasure_queue_address()});
            }
            if (arrival.gap != nullptr && at.space == Space::notice) {
                locks.insert(locks.end(), {{missed_notices(at, origin_site(*run))}, {FirstHorizon::address(source_)}});
            } else if (arrival.gap != nullptr && at.space != Space::stream && options_.accept_loss) {
                locks.push_back({stand_in_for(at)});
            } else if (arrival.gap == nullptr && is_handover_notice(at) && is_live(arrival.entry)) {
                const Address target = handover_target(HandoverNotice::parse(arrival.entry.content.payload));
                require_allowed(target, options_.allowed_prefix);
                locks.push_back({target, LockMode::exclusive, has_revisions(target)});
            }
        }
        for (const std::string& origin : origins) locks.push_back({OriginMark::address(origin)});
        if (options_.accept_loss && !arrivals_.empty()) locks.push_back({trims_address()});
    }

    void add_tagged(std::vector<std::string_view>& tagged) const {
        for (const Arrival& arrival : arrivals_) {
            const std::string& attributes = arrival.entry.content.attributes;
            if (arrival.run->address.space == Space::stream && has_tags(attributes)) tagged.emplace_back(attributes);
        }
    }

    [[nodiscard]] std::size_t bytes() const {
        std::size_t sum = 0;
        for (const Arrival& arrival : arrivals_) sum += arrival.entry.content.size();
        return sum;
    }

    /// Stages the versions and says what it did, less the checkpoint.
    Applied decide(Draft& draft) {
        done_ = {};
        marks_.clear();
        for (const ChunkRow& row : intake_.repeated) {
            if (row.entry() == nullptr || origin_site(*row.run) == here_.site) continue;
            check_repeat(mark_of(draft, origin_site(*row.run)), *row.run, row.entry()->header);
        }
        for (auto first = arrivals_.begin(); first != arrivals_.end();) {
            const auto is_later = [&](const Arrival& other) { return other.run->version != first->run->version; };
            const auto last = std::find_if(first, arrivals_.end(), is_later);
            land_version(draft, {first, last});
            first = last;
        }
        for (const auto& [origin, mark] : marks_) {
            const Address address = OriginMark::address(origin);
            if (mark.version > 0 && draft.at(address).head.state != mark.pack()) draft.set_state(address, mark.pack());
        }
        return std::move(done_);
    }

private:
    static bool has_revisions(const Address& at) { return at.space != Space::stream && at.space != Space::notice; }
    static bool is_live(const StoredEntry& entry) { return entry.header.state == EntryState::live; }

    /// Only streams have holes. Any other loss is told to this site's readers as one of forgotten names.
    [[nodiscard]] Address stand_in_for(const Address& at) const {
        const std::string& allowed = options_.allowed_prefix;
        const std::string& name = owner_name(at).starts_with(allowed) ? owner_name(at) : allowed;
        return at.space == Space::forgotten ? Address{at.space, at.kind, name} : forgotten_address(at.space, name);
    }

    /// Stands for the notices of one site that never arrived. It has no entries, so it needs no holes.
    static Address missed_notices(const Address& notices, const std::string& origin) {
        return {Space::notice, notices.kind, origin + " (missed)"};
    }

    [[nodiscard]] const std::string& origin_site(const RunSection& run) const {
        return run.origin.site.empty() ? source_ : run.origin.site;
    }

    OriginMark& mark_of(const Draft& draft, const std::string& origin) {
        const auto [found, added] = marks_.try_emplace(origin);
        if (added) found->second = OriginMark::unpack(draft.at(OriginMark::address(origin)).head.state);
        return found->second;
    }

    /// Stamps cover only the checkpoint. An earlier version of another history gives itself away by being too new.
    static void check_repeat(const OriginMark& mark, const RunSection& run, const EntryHeader& header) {
        if (header.created_at > mark.written_by) throw other_history(run.version);
    }

    [[nodiscard]] Error diverged(const Address& at, std::string_view reason) const {
        return Error{Errc::diverged,
                     fmt::format("'{}' has diverged: {}", at.name, reason),
                     {{"name", at.name}, {"site", origin_.site}, {"version", std::to_string(origin_.version)}}};
    }

    void land_version(Draft& draft, std::span<const Arrival> arrivals) {
        const RunSection& first = *arrivals.front().run;
        origin_ = first.origin.site.empty() ? Origin{source_, first.version} : first.origin;
        if (origin_.site == here_.site) {
            if (origin_.version <= here_.version) return;
            throw Error{Errc::history_changed, "the source has versions from this site that this namespace lacks"};
        }
        OriginMark& mark = mark_of(draft, origin_.site);
        const bool is_repeat = origin_.version <= mark.version;
        if (!is_repeat && mark.route != route_) mark.route = mark.version == 0 ? route_ : std::string{};
        draft.next_version(origin_);
        for (const Arrival& arrival : arrivals) {
            const Address& at = arrival.run->address;
            const bool may_be_cut = mark.may_be_cut(origin_.version);
            if (arrival.gap != nullptr) {
                // A relay gives a stream's whole floor with its first gap, which may lie in a version that is known.
                const bool may_be_news = at.space == Space::stream
                                             ? draft.at(at).exists || (may_be_cut && !lies_under(at, mark.cut_to))
                                             : lacks_notices(draft, at, *arrival.gap);
                if (is_repeat && !may_be_news) continue;
                land_gap(draft, *arrival.run, *arrival.gap);
                if (!is_repeat) mark.written_by = std::max(mark.written_by, draft.now());
            } else if (may_be_cut && is_cut_by(mark.cut_to, at, arrival.entry)) {
                const bool ends_run = &arrival == &arrivals.back() || (&arrival + 1)->run != arrival.run;
                if (ends_run || at.space == Space::notice) land_left_out(draft, at, arrival.entry.header);
            } else if (is_repeat) {
                check_repeat(mark, *arrival.run, arrival.entry.header);
            } else {
                land_entry(draft, at, arrival.entry);
                mark.written_by = std::max(mark.written_by, arrival.entry.header.created_at);
            }
        }
        if (is_repeat) return;
        mark.cut(origin_.version, first.cut_to);
        mark.cut(origin_.version, intake_.after.mark.prefix);
        mark.version = origin_.version;
        ++done_.versions;
    }

    /// A version lands once, so what a prefix kept out of it cannot follow: the replicas of this one would pass it
    /// over.
    void land_left_out(Draft& draft, const Address& at, const EntryHeader& last) {
        const Slot& slot = draft.at(at);
        const bool is_stream = at.space == Space::stream;
        const std::int64_t through = last.seq;
        if (is_stream && through <= slot.head.seq) return;
        const bool has_revision = has_revisions(at) && slot.last_content != nullptr && slot.last.id == last.id;
        if (has_revision && last.version <= slot.last.version) return;
        std::string name = at.space == Space::item ? at.kind : owner_name(at);
        if (at.space == Space::notice) name = loss_name(at);
        const Loss loss = is_stream ? Loss{name, slot.head.seq + 1, through} : Loss{.stream = name, .forgotten = true};
        if (!options_.accept_loss) {
            throw Error{Errc::trimmed,
                        fmt::format("part of '{}' was left out when this replica copied a narrower prefix, and cannot "
                                    "be added now: start a new replica, or accept the loss",
                                    name),
                        trimmed_error(loss).details()};
        }
        if (!is_stream) return note_loss(done_.losses, loss);
        require_writer(at, slot);
        lose(draft, at, through, loss);
    }

    void require_writer(const Address& at, const Slot& slot) const {
        if (slot.exists && slot.head.site != origin_.site) throw diverged(at, "two sites have written it");
    }

    void land_entry(Draft& draft, const Address& at, const StoredEntry& entry) {
        const Slot& slot = draft.at(at);
        const EntryHeader& header = entry.header;
        // An annotation goes with its stream, and a key without a holder is free.
        const bool is_free = has_revisions(at) && (at.space == Space::annotation || !slot.has_holder());
        if (is_free && slot.exists && slot.head.site != origin_.site) draft.edit(at).site = origin_.site;
        require_writer(at, slot);
        if (at.space == Space::stream) {
            if (header.seq <= slot.head.seq) throw diverged(at, fmt::format("entry {} is already taken", header.seq));
            if (header.seq - 1 > slot.head.seq) catch_up(draft, at, header.seq - 1);
        } else if (has_revisions(at) && slot.last_content != nullptr && slot.last.id == header.id &&
                   header.version <= slot.last.version) {
            throw diverged(at, fmt::format("its version {} is already taken", header.version));
        } else if ((at.space == Space::document || at.space == Space::item) && slot.last_content != nullptr &&
                   slot.last.id == header.id && slot.last.state == EntryState::deleted) {
            throw diverged(at, "it has a revision after its deletion");
        }
        // Sites compact and forget revisions on their own, so those are numbered here.
        ++done_.rows;
        if (is_erasure_notice(at)) return land_erasure(draft, at, entry);
        draft.append(at, header, entry.content);
        if (is_handover_notice(at) && is_live(entry))
            land_handover(draft, HandoverNotice::parse(entry.content.payload));
    }

    /// The notice is stored with the prefix that limits it here, so that it erases no more at the sites that follow.
    void land_erasure(Draft& draft, const Address& at, const StoredEntry& entry) {
        const std::string& allowed = options_.allowed_prefix;
        EntryHeader header = entry.header;
        Content content = entry.content;
        if (is_live(entry) && !allowed.empty()) {
            ErasureNotice notice = ErasureNotice::parse(content.payload);
            if (allowed.starts_with(notice.within)) notice.within = allowed;
            content.payload = notice.to_string();
            if (!notice.within.starts_with(allowed)) {
                header.state = EntryState::erased;
                content = {};
            }
        }
        const Content& stored = draft.keep(std::move(content));
        const std::int64_t seq = draft.append(at, header, stored);
        queue_arrived_erasure(draft, at, seq, header.state, stored, {origin_.site, allowed, source_});
    }

    /// Deals with numbers up to `seq` that neither arrived nor were reported as removed.
    void catch_up(Draft& draft, const Address& at, std::int64_t seq) {
        const Slot& slot = draft.at(at);
        // Nothing was filtered out on the way here, so they did arrive, and this site has forgotten the stream since.
        if (!slot.exists && here_.trims > 0 && intake_.before.sites == SiteFilter{}) return draft.skip_to(at, seq);
        if (options_.accept_loss) return lose(draft, at, seq, {at.name, slot.head.seq + 1, seq});
        throw Error{
            Errc::gap,
            fmt::format("entries {} to {} of '{}' have not reached this replica", slot.head.seq + 1, seq, at.name),
            {{"stream", at.name}, {"first_seq", std::to_string(slot.head.seq + 1)}, {"last_seq", std::to_string(seq)}}};
    }

    void lose(Draft& draft, const Address& at, std::int64_t through, Loss loss) {
        if (!options_.accept_loss) throw trimmed_error(loss);
        draft.skip_to(at, through);
        draft.announce(at);
        note_loss(done_.losses, std::move(loss));
    }

    /// One gap stands for a site's earlier notices too, so another route may have brought its version without them.
    [[nodiscard]] bool lacks_notices(const Draft& draft, const Address& at, const GapSection& gap) const {
        return at.space == Space::notice && at.name == origin_.site && draft.at(at).head.seq < gap.gone.last &&
               !draft.at(missed_notices(at, origin_.site)).exists;
    }

    /// A bootstrap does not need the notices from before it, as it brings their outcome. What came here earlier or by
    /// another route does. Either way the gap is passed on, for the next replica to judge.
    void land_missed_notices(Draft& draft, const Address& at, const GapSection& gap) {
        const Address missed = missed_notices(at, origin_.site);
        const std::int64_t through = draft.at(missed).head.seq + 1;
        const std::int64_t horizon =
            std::min(intake_.before.mark.bootstrap.horizon,
                     FirstHorizon::unpack(draft.at(FirstHorizon::address(source_)).head.state));
        if (gap.trim <= horizon && mark_of(draft, origin_.site).route == route_) return draft.skip_to(missed, through);
        const Loss loss{loss_name({Space::notice, at.kind, origin_.site}), gap.gone.first, gap.gone.last};
        if (options_.accept_loss) return lose(draft, missed, through, loss);
        throw Error{Errc::trimmed,
                    fmt::format("{} were removed before this replica had them: start a new replica, or accept the loss "
                                "and repeat them here",
                                loss.stream),
                    trimmed_error(loss).details()};
    }

    void land_gap(Draft& draft, const RunSection& run, const GapSection& gap) {
        const Address& at = run.address;
        if (at.space == Space::notice) return land_missed_notices(draft, at, gap);
        const Bootstrap& bootstrap = intake_.before.mark.bootstrap;
        const bool is_announced = gap.trim > bootstrap.horizon;
        if (at.space != Space::stream) {
            if (!is_announced) return;
            const Address stand_in = stand_in_for(at);
            const Loss loss{.stream = stand_in.name, .forgotten = true};
            if (!options_.accept_loss) throw trimmed_error(loss);
            return lose(draft, stand_in, draft.at(stand_in).head.seq + 1, loss);
        }
        const Slot& slot = draft.at(at);
        if (gap.through <= slot.head.seq) return;
        require_writer(at, slot);
        const bool has_had_entries = entries_kept(slot.head) > 0 || slot.head.trim > 0;
        if (has_had_entries || (is_announced && run.version > bootstrap.last_version)) {
            lose(draft, at, gap.through, {at.name, slot.head.seq + 1, gap.through});
        } else {
            draft.skip_to(at, gap.through);
        }
    }

    void land_handover(Draft& draft, const HandoverNotice& notice) {
        const Address target = handover_target(notice);
        const Slot& slot = draft.at(target);
        const bool is_stream = target.space == Space::stream;
        const bool is_for_us = notice.to == this_site_;
        if (!slot.exists && !(is_stream && is_for_us)) return;
        if (slot.exists && (is_stream || slot.has_holder())) {
            const Uuid writer = writer_id(slot.head, this_site_);
            if (writer == notice.to) return;
            if (writer != notice.from) throw diverged(target, "it was handed over from a site that does not write it");
            if (last_written(target, slot) > notice.last)
                throw diverged(target, "it was written to after its takeover");
        }
        // The new writer must not use a number again.
        if (is_stream && is_for_us && slot.head.seq < notice.last) {
            if (slot.exists) draft.edit(target).site = origin_.site;
            catch_up(draft, target, notice.last);
        }
        draft.edit(target).site = writer_text(notice.to, this_site_);
    }

    const Intake& intake_;
    std::vector<Arrival> arrivals_;
    const ReplicaOptions& options_;
    const FeedState& here_;
    Uuid this_site_;
    std::string source_;
    std::string route_;  // names this bootstrap of this source
    std::map<std::string, OriginMark> marks_;
    Origin origin_;  // of the version that is landing
    Applied done_;
};

}  // namespace weir::detail
