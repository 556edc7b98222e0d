#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/deadline.hpp>

// An old snapshot keeps every numbered commit in the queue's index, so a look from the queue's start would walk them
// all. A mark says above which ticket to look. A late commit may lie below it, so the mark also names the transactions
// that were open, and the look goes back once, when one of them has ended. Marks live in memory only.

namespace weir::detail::postgres {

/// What one statement saw of the server, in this order: its snapshot, the last ticket, the next transaction id.
struct ServerView {
    std::int64_t xmax = 0;                ///< No transaction from this one on had ended.
    std::vector<std::int64_t> running{};  ///< Those below it that had not, in rising order.
    std::optional<std::int64_t> drawn{};  ///< None where this session cannot know it, as on a standby.
    std::int64_t next = 0;                ///< A writer has its id before its ticket, so later ones draw above `drawn`.
    std::int64_t epoch = 0;               ///< Ids and tickets of different epochs have nothing to do with each other.

    /// Takes the text of a snapshot: "xmin:xmax:running,running".
    void read_snapshot(const std::string& text) {
        char* end = nullptr;
        xmax = std::strtoll(text.c_str() + text.find(':') + 1, &end, 10);
        while (*end != '\0' && end[1] != '\0') running.push_back(std::strtoll(end + 1, &end, 10));
    }
};

/// Every commit of a namespace that has no version has a ticket above `floor`, or above that of its open writers.
struct QueueMark {
    /// The transactions from `first` up to, but without, `end`.
    struct Writers {
        std::int64_t first = 0;
        std::int64_t end = 0;
        std::int64_t floor = 0;
        bool is_new = false;  ///< The look before had not seen them, so they will probably have ended by the next.
    };

    std::int64_t floor = 0;
    std::vector<Writers> open{};
    std::int64_t drawn = 0;
    std::int64_t epoch = 0;
    SteadyClock::time_point trusted_until{};

    /// Where to look before the view is known.
    [[nodiscard]] std::int64_t likely_floor() const {
        std::int64_t lowest = floor;
        for (const Writers& writers : open) lowest = writers.is_new ? std::min(lowest, writers.floor) : lowest;
        return lowest;
    }

    /// Whether the mark says anything about what the view sees. A restore that no epoch shows delays a commit for a
    /// minute at most.
    [[nodiscard]] bool suits(const ServerView& view, SteadyClock::time_point now) const {
        return epoch == view.epoch && view.drawn >= drawn && now < trusted_until;
    }

    /// Every commit that the view sees, and that has no version, has a ticket above this.
    [[nodiscard]] std::int64_t floor_in(const ServerView& view) const {
        std::int64_t lowest = floor;
        for (const Writers& writers : open) {
            const std::int64_t end = std::min(writers.end, view.xmax);
            const auto still_running = std::lower_bound(view.running.begin(), view.running.end(), end) -
                                       std::lower_bound(view.running.begin(), view.running.end(), writers.first);
            if (end - writers.first > still_running) lowest = std::min(lowest, writers.floor);
        }
        return lowest;
    }

    /// The mark after a look above `floor_in(view)`, in that view or later, found `first` as the lowest ticket.
    [[nodiscard]] QueueMark after(const ServerView& view, std::optional<std::int64_t> first,
                                  SteadyClock::time_point now) const {
        const std::int64_t last = view.drawn.value_or(0);
        QueueMark mark{.floor = first ? std::min(last, *first - 1) : last,
                       .drawn = last,
                       .epoch = view.epoch,
                       .trusted_until = now < trusted_until ? trusted_until : now + std::chrono::minutes{1}};
        for (const std::int64_t id : view.running) mark.open.push_back(writers_of(id, id + 1));
        if (view.xmax < view.next) mark.open.push_back(writers_of(view.xmax, view.next));
        return mark;
    }

private:
    [[nodiscard]] Writers writers_of(std::int64_t first, std::int64_t end) const {
        // The first look has no floor to give, so it is not worth going back to one on a guess.
        Writers writers{first, end, floor, floor > 0};
        for (const Writers& known : open) {
            if (known.first < end && first < known.end) writers = {first, end, std::min(writers.floor, known.floor)};
        }
        return writers;
    }
};

/// An engine's marks. Safe to share between threads: a mark that was true once stays true.
class QueueMarks {
public:
    /// A stretch of one server's life without a crash, in which nobody replaced the queue's rows.
    struct Epoch {
        std::int64_t number = 0;
        std::int64_t identity = 0;  ///< Of the server's start, the queue's file and the row in `meta`.
        std::int64_t witness = 0;   ///< A process of the server's, which a crash would end.
    };

    [[nodiscard]] Epoch epoch() const {
        const std::lock_guard lock{mutex_};
        return epoch_;
    }

    /// Takes what a statement found of the epoch that it was asked about, and gives the number of its own.
    std::int64_t observe(const Epoch& asked, bool witness_lives, std::int64_t identity, std::int64_t process) {
        const std::lock_guard lock{mutex_};
        epoch_ = {witness_lives && identity == asked.identity ? asked.number : ++epochs_, identity, process};
        return epoch_.number;
    }

    /// Take it before the view is made.
    [[nodiscard]] QueueMark find(std::string_view ns) const {
        const std::lock_guard lock{mutex_};
        const auto found = marks_.find(ns);
        return found == marks_.end() ? QueueMark{} : found->second;
    }

    void keep(std::string_view ns, QueueMark mark) {
        constexpr std::size_t marks_max = 100'000;
        const std::lock_guard lock{mutex_};
        if (marks_.size() >= marks_max) marks_.clear();
        marks_[std::string{ns}] = std::move(mark);
    }

private:
    mutable std::mutex mutex_;
    Epoch epoch_;
    std::int64_t epochs_ = 0;
    std::map<std::string, QueueMark, std::less<>> marks_;
};

}  // namespace weir::detail::postgres
