#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <weir/changes/detail/record.hpp>
#include <weir/consumers/detail/dispatch.hpp>
#include <weir/consumers/detail/failures.hpp>
#include <weir/consumers/detail/work.hpp>

namespace weir::detail {

/// Delivers one batch of a dead letter or a parked lane that was asked for again, from the stream itself.
/// An entry that fails once more goes straight back on the list.
class Replay {
public:
    Replay(const AnyPort& heads, Membership& member, Dispatcher& dispatcher, const ConsumerOptions& options,
           std::size_t partition)
        : heads_{heads}, member_{member}, dispatcher_{dispatcher}, options_{options}, partition_{partition} {}

    void run() {
        const Call call = heads_.call();
        if (!load(call)) return member_.commit({{partition_}, [](Draft&, std::size_t, StoredPartition&) {}});
        if (failure_.unanswered >= options_.retry.attempts) return give_back(crash_error(member_.now()));
        if (const std::optional<Loss> loss = read(call)) return meet_loss(*loss);

        // Stored beforehand, so that a crash in the handler is counted.
        StoredFailure begun = failure_;
        if (begun.unanswered++ > 0) begun.singly = std::max(begun.singly, options_.batch_size);
        store(begun);
        const Dispatched outcome =
            dispatcher_.deliver(batch_, [&](std::size_t handled) { return writing(advanced(handled)); });
        if (outcome.handled > 0) failure_ = advanced(outcome.handled);
        if (outcome.error && outcome.culprit == outcome.handled) return give_back(*outcome.error);
        if (outcome.handled > 0 || batch_.empty()) return;
        StoredFailure again = failure_;
        again.unanswered = 0;
        again.singly = static_cast<std::int64_t>(batch_.size());
        store(again);
    }

private:
    [[nodiscard]] const StoredGroup& group() const { return member_.group(); }

    /// False when an operator withdrew the request meanwhile.
    bool load(const Call& call) {
        const Address prefix = group().replay(fmt::format("{:03}-", partition_));
        const auto asked = heads_.list(heads_under(heads_, prefix, 1), call).heads;
        if (asked.empty()) return false;
        const std::string id = asked.front().address.name.substr(group().replay("").name.size());
        const std::optional<Head> head = heads_.head(group().failure(id), call);
        if (head) failure_ = StoredFailure::decode(head->state);
        return head.has_value();
    }

    std::optional<Loss> read(const Call& call) {
        const SeqRange range{failure_.entry.seq, last_set_aside(failure_, member_.partitions()[partition_])};
        const bool singly = failure_.singly > 0 || failure_.unanswered > 0;
        const std::int64_t limit =
            singly ? 1 : std::clamp<std::int64_t>(range.last - range.first + 1, 1, options_.batch_size);
        auto found =
            heads_.read({.address = failure_.address, .from_seq = range.first, .page = heads_.page(limit)}, call);
        // A forgotten stream's name may have been used again since.
        const bool is_same = found.head && (group().change_stream || found.head->id == failure_.entry.lane);
        const std::int64_t kept = is_same && !found.entries.empty() ? found.entries.front().header.seq : seq_max;
        if (kept != range.first) return Loss{owner_name(failure_.address), range.first, std::min(kept - 1, range.last)};
        const FeedRun run{.version = failure_.version, .address = failure_.address};
        end_ = range.first;
        old_through_ = last_of_old_ground(call);
        for (StoredEntry& entry : found.entries) {
            if (entry.header.seq != end_) break;
            ++end_;
            if (group().change_stream) {
                const StreamView view = ShardState::decode(found.head->state).view;
                add(to_delivery(decode_record(entry, failure_.address.name, view)));
            } else if (is_wanted(run, entry)) {
                add(Delivery{to_change(run, std::move(entry), {})});
            }
        }
        return std::nullopt;
    }

    /// A parked lane may reach across a change of the filter, and its entries do not say their versions.
    [[nodiscard]] bool is_wanted(const FeedRun& run, const StoredEntry& entry) const {
        const auto takes = [&](const EarlierFilter& earlier) {
            return earlier.through >= run.version && passes(earlier.filter, run, entry);
        };
        const std::vector<EarlierFilter>& earlier = group().past.filters;
        return passes(group().filter, run, entry) || std::any_of(earlier.begin(), earlier.end(), takes);
    }

    /// The lane's last number that is delivered as `rebuilding`.
    [[nodiscard]] std::int64_t last_of_old_ground(const Call& call) const {
        const Checkpoint* reached = group().past.reached_in(partition_);
        if (!group().past.rebuilds.empty()) return seq_max;
        if (reached == nullptr) return 0;
        if (group().change_stream) return reached->shards.after(failure_.entry.lane);
        if (failure_.version > reached->feed.version) return 0;
        const bool is_one_entry = failure_.outcome == OnFailure::dead_letter;
        const std::int64_t until =
            is_one_entry ? failure_.version : member_.partitions()[partition_].checkpoint.feed.version;
        std::int64_t last = seq_max;
        for_each_run(heads_, reached->feed, until, call, [&](const FeedRun& run) {
            const std::int64_t passed = passed_in(run, reached->feed);
            if (run.head.id == failure_.entry.lane && passed < run.range.last) last = passed;
            return last == seq_max;
        });
        return last;
    }

    void add(Delivery delivery) {
        seqs_.push_back(end_ - 1);
        delivery.partition = partition_;
        delivery.replayed = true;
        delivery.rebuilding = seqs_.back() <= old_through_;
        if (seqs_.back() == failure_.entry.seq) delivery.attempt += failure_.attempts + failure_.unanswered;
        batch_.push_back(std::move(delivery));
    }

    void meet_loss(const Loss& loss) {
        if (options_.accept_loss) {
            dispatcher_.report(loss);
            end_ = loss.last_seq + 1;
            return store(advanced(0));
        }
        const Error error = trimmed_error(loss);
        dispatcher_.report(error);
        give_back({error.code(), error.what(), member_.now()});
    }

    [[nodiscard]] StoredFailure advanced(std::size_t handled) const {
        StoredFailure after = failure_;
        after.entry.seq = handled < seqs_.size() ? seqs_[handled] : end_;
        after.singly = std::max<std::int64_t>(after.singly - static_cast<std::int64_t>(handled), 0);
        after.attempts = after.unanswered = 0;
        return after;
    }

    void give_back(const GroupError& error) {
        StoredFailure after = failure_;
        after.attempts += std::max<std::int64_t>(std::exchange(after.unanswered, 0), 1);
        after.error = error;
        after.retrying = false;
        after.singly = std::max<std::int64_t>(after.singly, 1);
        store(after);
    }

    /// Refused if an operator has changed the failure since it was read.
    [[nodiscard]] FencedWrite writing(const StoredFailure& after) const {
        const auto change = [this, after](Draft& draft, std::size_t, StoredPartition& partition) {
            if (draft.at(group().failure(failure_.id())).head.state != failure_.encode()) {
                throw lost_partition(group().name);
            }
            store_failure(draft, group(), partition, failure_, after);
            if (!after.retrying) partition.last_error = after.error;
        };
        return {{partition_}, change, failure_locks(group(), failure_.id())};
    }

    void store(const StoredFailure& after) {
        member_.commit(writing(after));
        failure_ = after;
    }

    const AnyPort& heads_;
    Membership& member_;
    Dispatcher& dispatcher_;
    const ConsumerOptions& options_;
    std::size_t partition_;
    StoredFailure failure_;  // as it is stored
    std::vector<Delivery> batch_;
    std::vector<std::int64_t> seqs_;  // of the batch
    std::int64_t end_ = 0;            // one past the last number that was read
    std::int64_t old_through_ = 0;
};

}  // namespace weir::detail
