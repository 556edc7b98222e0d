#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <weir/consumers/detail/dispatch.hpp>
#include <weir/consumers/detail/work.hpp>

namespace weir::detail {

/// Past so many parked lanes in one partition the fault is hardly theirs, and the group stops.
inline constexpr std::size_t parked_lanes_max = 1'000;

/// The wait after the given count of failed attempts.
constexpr Duration retry_delay(const RetryOptions& retry, std::int64_t attempts) {
    Duration delay = retry.delay;
    for (; attempts > 1 && delay > Duration{0} && delay < retry.delay_max; --attempts) delay *= 2;
    return std::min(delay, retry.delay_max);
}

inline Error stopped_error(const std::string& group, std::size_t partition, const StoredPartition& stored) {
    return Error{Errc::callback_failed,
                 fmt::format("the group is stopped until its failure is retried or discarded: {}",
                             stored.last_error.value_or(GroupError{}).message),
                 {{"group", group}, {"failure", failure_id(partition, stored.trouble.entry, OnFailure::stop)}}};
}

/// Works through one page. Entries go in one batch with one checkpoint, unless one of them is under suspicion.
class PageRound {
public:
    PageRound(Membership& member, Dispatcher& dispatcher, const ConsumerOptions& options, WorkPage page)
        : member_{member}, dispatcher_{dispatcher}, options_{options}, page_{std::move(page)} {}

    /// Whether there is more to do at once.
    bool run() {
        auto delivery = page_.deliveries.begin();
        auto loss = page_.losses.begin();
        batch_.reserve(page_.deliveries.size());
        for (WorkItem& item : page_.items) {
            if (cut_) break;
            const bool is_blocked = member_.held().at(item.partition).blocked;
            if (item.kind == Kind::entry) {
                Delivery& next = *delivery++;
                if (!is_blocked) meet_entry(item, next);
            } else if (item.kind == Kind::loss) {
                const Loss& next = *loss++;
                if (!is_blocked) meet_loss(item, next);
            } else if (!is_blocked) {
                pending_.push_back(&item);
            }
        }
        if (!cut_) flush();
        return cut_ || !page_.caught_up;
    }

private:
    using Kind = WorkItem::Kind;
    using Edit = std::function<void(StoredPartition&)>;

    [[nodiscard]] const StoredPartition& stored(const WorkItem& item) const {
        return member_.partitions()[item.partition];
    }

    static FencedWrite editing(const WorkItem& item, Edit edit) {
        return {{item.partition}, [edit = std::move(edit)](Draft&, std::size_t, StoredPartition& at) { edit(at); }};
    }

    void meet_entry(WorkItem& item, Delivery& delivery) {
        const Trouble& trouble = stored(item).trouble;
        delivery.rebuilding = item.is_old_ground(member_.group());
        if (stored(item).parked.contains(item.key.lane)) {
            item.kind = Kind::parked;
            pending_.push_back(&item);
        } else if (stored(item).careful > 0 || (trouble.attempts > 0 && trouble.entry == item.key)) {
            if (!batch_.empty() || has_pending(item.partition)) flush();
            if (!cut_) deliver_alone(item, delivery);
        } else {
            pending_.push_back(&item);
            batch_.push_back(std::move(delivery));
        }
    }

    void meet_loss(const WorkItem& item, const Loss& loss) {
        if (!batch_.empty() || !options_.accept_loss) flush();
        if (cut_) return;
        if (!options_.accept_loss) {
            const Error error = trimmed_error(loss).with("group", member_.group().name);
            const GroupError noted{error.code(), error.what(), member_.now()};
            member_.commit(editing(item, [&](StoredPartition& at) { at.last_error = noted; }));
            throw Error{error};
        }
        const std::size_t known = reported_.size();
        note_loss(reported_, loss);
        if (reported_.size() > known) dispatcher_.report(loss);
        pending_.push_back(&item);
    }

    [[nodiscard]] bool has_pending(std::size_t partition) const {
        return std::any_of(pending_.begin(), pending_.end(), [&](auto* item) { return item->partition == partition; });
    }

    /// The pending items before the entry that has `handled` entries ahead of it.
    [[nodiscard]] std::span<const WorkItem* const> pending_before(std::size_t handled) const {
        std::size_t count = 0;
        while (count < pending_.size() && (pending_[count]->kind != Kind::entry || handled-- > 0)) ++count;
        return {pending_.data(), count};
    }

    void pass(const WorkItem& item, StoredPartition& at) const {
        item.move(at.checkpoint, member_.group());
        if (item.kind == Kind::parked) {
            const auto lane = at.parked.find(item.key.lane);
            if (lane == at.parked.end()) throw lost_partition(member_.group().name);  // discarded meanwhile
            lane->second.last = item.key.seq;
        }
        if (item.kind == Kind::end && page_.caught_up) {
            at.careful = 0;
            at.trouble = {};
        }
    }

    [[nodiscard]] FencedWrite checkpoint(std::size_t handled) const {
        const auto passed = pending_before(handled);
        FencedWrite write{.change = [this, passed](Draft&, std::size_t partition, StoredPartition& at) {
            for (const WorkItem* item : passed) {
                if (item->partition == partition) pass(*item, at);
            }
        }};
        for (const WorkItem* item : passed) write.partitions.insert(item->partition);
        return write;
    }

    /// Commits that hold nothing for a member must not each cost it a write. Its next renewal stores the move.
    [[nodiscard]] bool is_quiet() const {
        return std::all_of(pending_.begin(), pending_.end(), [&](const WorkItem* item) {
            return page_.caught_up && item->kind == Kind::end && stored(*item).careful == 0 &&
                   stored(*item).trouble.attempts == 0;
        });
    }

    void flush() {
        if (is_quiet()) {
            for (const WorkItem* item : pending_) item->move(member_.held().at(item->partition).at, member_.group());
        } else {
            const Dispatched outcome =
                dispatcher_.deliver(batch_, [&](std::size_t count) { return checkpoint(count); });
            cut_ = outcome.handled < batch_.size();
            if (outcome.error && outcome.culprit) {
                count_failure(*pending_[pending_before(*outcome.culprit).size()], 1, *outcome.error);
            } else if (outcome.error) {
                suspect_batch(*outcome.error);
            }
        }
        pending_.clear();
        batch_.clear();
    }

    /// Nobody knows which entry failed, so none is blamed, and they come again one at a time.
    void suspect_batch(const GroupError& error) {
        FencedWrite write{.change = [&](Draft&, std::size_t partition, StoredPartition& at) {
            const auto is_its = [&](const Delivery& delivery) { return delivery.partition == partition; };
            at.careful = std::count_if(batch_.begin(), batch_.end(), is_its);
            at.last_error = error;
        }};
        for (const Delivery& delivery : batch_) write.partitions.insert(delivery.partition);
        member_.commit(write);
    }

    void count_failure(const WorkItem& item, std::int64_t attempts, const GroupError& error) {
        member_.commit(editing(item, [&](StoredPartition& at) {
            at.trouble = {item.key, attempts, error.at + retry_delay(options_.retry, attempts)};
            at.last_error = error;
        }));
    }

    void settle(const WorkItem& item, StoredPartition& at) const {
        pass(item, at);
        at.trouble = {};
        at.careful = std::max<std::int64_t>(at.careful - 1, 0);
    }

    /// The attempt is stored before it begins, so that it counts even if the process dies in it.
    void deliver_alone(const WorkItem& item, Delivery& delivery) {
        const Trouble before = stored(item).trouble.entry == item.key ? stored(item).trouble : Trouble{};
        const FencedWrite done = editing(item, [&](StoredPartition& at) { settle(item, at); });
        if (before.discarded) return member_.commit(done);
        if (before.attempts >= options_.retry.attempts) return give_up(item, delivery, before);
        if (member_.now() < before.retry_at) {
            member_.held().at(item.partition).blocked = true;
            return;
        }
        delivery.attempt = before.attempts + 1;
        member_.commit(
            editing(item, [&](StoredPartition& at) { at.trouble = {item.key, delivery.attempt, {}, true}; }));
        const Dispatched outcome = dispatcher_.deliver({&delivery, 1}, [&](std::size_t) { return FencedWrite{done}; });
        cut_ = outcome.handled == 0 || dispatcher_.should_yield();
        if (outcome.error) {
            count_failure(item, delivery.attempt, *outcome.error);
        } else if (outcome.handled == 0) {
            member_.commit(editing(item, [&](StoredPartition& at) { at.trouble = before; }));
        }
    }

    void give_up(const WorkItem& item, const Delivery& delivery, const Trouble& trouble) {
        const GroupError crash = crash_error(member_.now());
        StoredFailure failure{.outcome = options_.retry.then,
                              .partition = item.partition,
                              .address = item.address,
                              .entry = item.key,
                              .version = delivery.version,
                              .attempts = trouble.attempts,
                              .error = trouble.in_flight ? crash : stored(item).last_error.value_or(crash),
                              .singly = 1};
        if (failure.outcome == OnFailure::park && stored(item).parked.size() >= parked_lanes_max) {
            failure.outcome = OnFailure::stop;
        }
        const Address address = member_.group().failure(failure.id());
        const auto change = [&](Draft& draft, std::size_t, StoredPartition& at) {
            draft.set_state(address, failure.encode());
            at.last_error = failure.error;
            at.stopped = failure.outcome == OnFailure::stop;
            if (!at.stopped) settle(item, at);
            if (failure.outcome == OnFailure::park) at.parked[item.key.lane] = {item.key.seq, item.key.seq};
            if (failure.outcome == OnFailure::dead_letter) ++at.dead_letters;
        };
        member_.commit({{item.partition}, change, {{address}}});
        if (stored(item).stopped) throw stopped_error(member_.group().name, item.partition, stored(item));
    }

    Membership& member_;
    Dispatcher& dispatcher_;
    const ConsumerOptions& options_;
    WorkPage page_;
    std::vector<const WorkItem*> pending_;  // not yet checkpointed; its entries are those of the batch
    std::vector<Delivery> batch_;
    std::vector<Loss> reported_;
    bool cut_ = false;  // the rest of the page is left for the next step
};

}  // namespace weir::detail
