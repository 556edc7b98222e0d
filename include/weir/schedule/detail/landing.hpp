#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/feed/detail/steps.hpp>
#include <weir/ledger/detail/batch_parts.hpp>
#include <weir/schedule/detail/stored.hpp>

namespace weir::detail {

/// What one step of landing did.
struct Landed {
    std::int64_t count = 0;
    bool more = false;                    ///< Further entries may be due: step again at once.
    std::optional<Timestamp> next_due{};  ///< Of the first entry that is not due yet, if the step came to one.
};

/// Appends due entries and removes them from the schedule, in one transaction. Any number of these may race.
template <class Backend>
class ScheduleLanding {
public:
    ScheduleLanding(const Port<Backend>& port, const Call& call) : port_{port}, call_{call} {}

    Landed step() && {
        constexpr std::int64_t page_rows = 100;
        constexpr int pages_max = 100;
        constexpr std::size_t held_max = 300;
        ListHeads list{.space = Space::due, .kind = "", .page = step_page(port_, page_rows)};
        // It goes on past a page only while that had nothing but streams which open transactions hold.
        for (int pages = 0; pages < pages_max && !moved_on_ && !is_erasing_; ++pages) {
            const ListHeads::Result page = port_.list(list, call_);
            if (page.heads.empty()) break;
            land_page(page.heads);
            if (landed_.next_due || !page.more || held_streams_.size() >= held_max) break;
            landed_.more = moved_on_;
            list.after = page.heads.back().address;
        }
        if (landed_.count > 0) CommitSubscription::wake_all(port_.ns);
        return landed_;
    }

private:
    using Entries = std::vector<const StoredSchedule*>;

    void land_page(const std::vector<ListedHead>& heads) {
        now_ = port_.now(call_);
        std::vector<StoredSchedule> due;
        for (const ListedHead& listed : heads) {
            StoredSchedule entry = StoredSchedule::unpack(listed.head.state);
            if (entry.due_at > now_) {
                landed_.next_due = entry.due_at;
                break;
            }
            if (!held_streams_.contains(entry.stream)) due.push_back(std::move(entry));
        }
        Entries all;
        std::map<std::string_view, Entries> by_stream;
        for (const StoredSchedule& entry : due) by_stream[entry.stream].push_back(all.emplace_back(&entry));
        if (by_stream.size() > 1 && !attempt([&] { land(all); })) return;
        for (const auto& [stream, entries] : by_stream) {
            if (!land_or_put_off(entries)) held_streams_.emplace(stream);
        }
    }

    /// For the entries of one stream. False if an open transaction is in the way.
    bool land_or_put_off(const Entries& entries) {
        const std::optional<Errc> failure = attempt([&] { land(entries); });
        if (!failure || is_lock_conflict(*failure)) return !failure;
        if (entries.size() == 1) return !attempt([&] { put_off(*entries.front(), *failure); });
        return std::all_of(entries.begin(), entries.end(),
                           [&](const StoredSchedule* one) { return land_or_put_off({one}); });
    }

    /// Consumers land between their renewals, so however many streams are held, few are waited for.
    [[nodiscard]] Duration lock_wait() const { return std::chrono::milliseconds{held_streams_.size() < 2 ? 100 : 1}; }

    /// The code of a failure that concerns these entries alone.
    template <class Work>
    std::optional<Errc> attempt(Work work) {
        try {
            work();
            moved_on_ = !is_erasing_;
            return std::nullopt;
        } catch (const Error& error) {
            const Errc code = error.code();
            const bool is_refused = is_refusal(code) || code == Errc::exhausted || code == Errc::invalid_argument;
            if (!is_refused && (!is_lock_conflict(code) || call_.over())) throw;
            return code;
        }
    }

    static Plan plan_for(const Entries& entries) {
        Plan plan{.name = "land", .solo = true};
        for (const StoredSchedule* entry : entries) {
            plan.locks.insert(plan.locks.end(), {{scheduled_address(entry->key)}, {entry->due_address()}});
            plan.bytes += entry->content.size();
        }
        return plan;
    }

    /// A turn is used once, so a head that still exists holds what was listed.
    static bool still_waits(const Draft& draft, const StoredSchedule& entry) {
        return draft.at(entry.due_address()).exists;
    }

    void land(const Entries& entries) {
        Plan plan = plan_for(entries);
        plan.locks.push_back({erasure_queue_address(), LockMode::shared});
        for (const StoredSchedule* entry : entries) {
            plan.locks.push_back({stream_address(entry->stream)});
            if (has_tags(entry->content.attributes)) plan.tagged.emplace_back(entry->content.attributes);
        }
        std::int64_t count = 0;
        plan.decide = [&](Draft& draft) {
            count = 0;
            // An erasure that is under way may not have come to these entries yet.
            is_erasing_ = entries_kept(draft.at(erasure_queue_address()).head) > 0;
            for (const StoredSchedule* entry : entries) {
                if (is_erasing_ || !still_waits(draft, *entry) || entry->due_at > draft.now()) continue;
                draft.next_version({});
                draft.append(stream_address(entry->stream), {.id = entry->id, .created_at = draft.now()},
                             entry->content);
                stage_unscheduled(draft, *entry);
                ++count;
            }
        };
        commit_or_yield(port_, plan, call_, lock_wait());
        landed_.count += count;
    }

    void put_off(const StoredSchedule& entry, Errc refusal) {
        StoredSchedule later = entry;
        later.due_at = now_ + std::chrono::minutes{1};
        later.turn = next_schedule_turn();
        later.refusal = static_cast<std::int64_t>(refusal) + 1;
        Plan plan = plan_for({&entry});
        plan.locks.push_back({later.due_address()});
        plan.decide = [&](Draft& draft) {
            if (!still_waits(draft, entry)) return;
            draft.remove(entry.due_address());
            stage_scheduled(draft, later);
        };
        commit_or_yield(port_, plan, call_, lock_wait());
    }

    const Port<Backend>& port_;
    const Call& call_;
    Timestamp now_{};
    Landed landed_;
    bool moved_on_ = false;
    bool is_erasing_ = false;
    std::set<std::string, std::less<>> held_streams_;
};

/// One bounded step. With nothing scheduled it takes one read.
template <class Backend>
Landed land_due(const Port<Backend>& port, const Call& call) {
    return ScheduleLanding<Backend>{port, call}.step();
}

}  // namespace weir::detail
