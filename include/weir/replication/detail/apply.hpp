#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/feed/detail/last_times.hpp>
#include <weir/replication/detail/item_arrivals.hpp>
#include <weir/replication/detail/landing.hpp>

namespace weir::detail {

/// One transaction of applying a chunk. It is planned from reads that took no lock, and counts only if what they
/// showed still holds under the locks.
class ApplyStep {
public:
    /// What was read. `staged` only matters for a chunk that starts or ends inside a version.
    struct Seen {
        FeedState here{};
        std::optional<Head> checkpoint{};
        std::optional<Head> staged{};
    };

    ApplyStep(const ParsedChunk& chunk, Seen seen, const ReplicaOptions& options)
        : seen_{std::move(seen)},
          options_{options},
          source_{to_string(chunk.window().site)},
          part_{seen_.staged ? StagedPart::unpack(seen_.staged->state) : StagedPart{}},
          intake_{plan_intake(chunk, checkpoint_for(chunk.window(), seen_.checkpoint, site_of(seen_.here)),
                              seen_.staged ? std::optional{part_.to} : std::nullopt)} {}

    [[nodiscard]] const Intake& intake() const { return intake_; }
    [[nodiscard]] const Seen& seen() const { return seen_; }

    /// Takes the next entry of the staging head.
    void add_staged(std::string sections) { staged_rows_.read(staged_rows_.keep(std::move(sections))); }

    /// The plan refers to this object.
    Plan plan(const Limits& limits) {
        Assembler assembler;
        assembler.add(staged_rows_.rows());
        assembler.add(intake_.landing);
        Landing& landing = landing_.emplace(intake_, assembler.take(), options_, seen_.here);
        if (intake_.open) {
            if (!intake_.extends_staged) part_ = {};
            to_stage_.payload = pack_staged(intake_.staging, part_, limits);
            to_stage_.kind = options_.allowed_prefix;
            part_.to = *intake_.open;
        }
        Plan plan{.name = "apply",
                  .locks = {{SourceCheckpoint::address(source_)},
                            {source_contact_address(source_)},
                            {StagedPart::address(source_), intake_.open ? LockMode::exclusive : LockMode::if_present}},
                  .decide = [this, &landing](Draft& draft) { decide(draft, landing); },
                  .bytes = landing.bytes() + to_stage_.size(),
                  .solo = true};
        landing.add_locks(plan.locks);
        landing.add_tagged(plan.tagged);
        return plan;
    }

    /// Once the plan is committed: what it did, unless it found the reads out of date and did nothing.
    [[nodiscard]] std::optional<Applied>& outcome() { return outcome_; }

private:
    [[nodiscard]] bool is_current(const Draft& draft) const {
        const Head& staged = draft.at(StagedPart::address(source_)).head;
        if (draft.at(SourceCheckpoint::address(source_)).head.state != seen_.checkpoint.value_or(Head{}).state) {
            return false;
        }
        if (!intake_.open && !intake_.lands_staged) return true;
        return seen_.staged ? staged.id == seen_.staged->id && staged.seq == seen_.staged->seq : staged.state.empty();
    }

    void decide(Draft& draft, Landing& landing) {
        outcome_.reset();
        if (!is_current(draft)) return;
        outcome_ = landing.decide(draft);
        const Address checkpoint = SourceCheckpoint::address(source_);
        if (std::string state = intake_.after.pack(); state != draft.at(checkpoint).head.state) {
            draft.set_state(checkpoint, std::move(state));
        }
        LastTime::note(draft, source_contact_address(source_));
        const Address staging = StagedPart::address(source_);
        if (intake_.open) {
            if (!intake_.extends_staged) draft.trim(staging, seq_max);
            draft.append(staging, {.created_at = draft.now()}, to_stage_);
            draft.set_state(staging, part_.pack(), draft.now() + options_.staging_lifetime);
        } else if (draft.at(staging).exists &&
                   StagedPart::unpack(draft.at(staging).head.state).to.version <= intake_.after.mark.version) {
            draft.remove(staging);
        }
    }

    Seen seen_;
    const ReplicaOptions& options_;
    std::string source_;
    StagedPart part_;
    Intake intake_;
    ChunkRows staged_rows_;
    std::optional<Landing> landing_;
    Content to_stage_;
    std::optional<Applied> outcome_;
};

/// False if the staged parts changed while they were read.
template <class Backend>
bool load_staged(const Port<Backend>& port, const Address& address, ApplyStep& step, const Call& call) {
    const Head head = step.seen().staged.value_or(Head{});
    for (std::int64_t seq = head.floor; seq <= head.seq;) {
        const ReadEntries read{
            .ns = port.ns, .address = address, .from_seq = seq, .page = step_page(port, step_rows_max)};
        ReadEntries::Result page = port.perform(read, call);
        if (!page.head || page.head->id != head.id || page.head->seq != head.seq) return false;
        if (page.entries.empty()) throw missing_entry("a staged version", seq);
        for (StoredEntry& part : page.entries) {
            if (part.header.seq != seq) throw missing_entry("a staged version", seq);
            step.add_staged(std::move(part.content.payload));
            ++seq;
        }
    }
    return true;
}

inline void require_expected(const ParsedChunk& chunk, const Uuid& source, const std::string& allowed_prefix) {
    if (const Uuid& site = chunk.window().site; site != source) {
        throw Error{Errc::invalid_argument,
                    fmt::format("the chunk comes from site {}, and {} is expected", to_string(site), to_string(source)),
                    {{"site", to_string(site)}, {"expected_site", to_string(source)}}};
    }
    for (const ChunkRow& row : chunk.rows()) require_allowed(row.run->address, allowed_prefix);
}

inline void require_other_site(const Uuid& source, const Uuid& replica) {
    require(source != replica,
            "the source and the replica have one site id: they are one database, or one is a copy that needs its "
            "site id reset");
}

template <class Backend>
Applied apply_chunk(const Port<Backend>& port, const Uuid& source, const ReplicaOptions& options,
                    std::string_view bytes) {
    port.require_writable();
    require(!port.lent, "a chunk is applied in transactions of its own, not in a lent one");
    const ParsedChunk chunk{bytes};
    require_expected(chunk, source, options.allowed_prefix);
    const WindowSection& window = chunk.window();
    const Address staging = StagedPart::address(to_string(source));
    Applied total{.is_final = window.is_final};
    for (Call call = port.call();;) {
        if (call.over()) throw call.gave_up(Errc::busy, "others who apply the same source");
        // In this order, so that a version which another process lands in between never looks like a gap, and no
        // erasure that the checkpoint covers is missed.
        ApplyStep::Seen seen;
        if (!window.from.complete || !window.to.complete) seen.staged = port.head(staging, call);
        seen.checkpoint = port.head(SourceCheckpoint::address(staging.kind), call);
        if (erasure_step(port, step_rows_max, call)) {
            call = port.call();
            continue;
        }
        seen.here = number_some(port, call);
        require_other_site(source, site_of(seen.here));
        ApplyStep step{chunk, std::move(seen), options};
        if (step.intake().lands_staged && !load_staged(port, staging, step, call)) continue;
        Plan plan = step.plan(port.limits());
        index_arrivals(port, plan, call);
        port.commit(plan, call);
        if (!step.outcome()) continue;

        call = port.call();
        total.checkpoint = WatermarkGate::watermark(step.intake().after.mark);
        total.versions += step.outcome()->versions;
        total.rows += step.outcome()->rows;
        for (Loss& loss : step.outcome()->losses) total.losses.push_back(std::move(loss));
        if (!step.intake().stops_early) return total;
    }
}

}  // namespace weir::detail
