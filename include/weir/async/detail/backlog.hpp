#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/async/detail/queued_write.hpp>

namespace weir::detail {

/// A writer's calls, from their submission until they are handed over for completion. It keeps each line in order, and
/// fails what stands behind a failure. It does no I/O, takes no lock, and needs memory only in `add`, `take` and
/// `note_blocker`.
class Backlog {
public:
    /// The calls of one committing thread.
    struct Track {
        QueuedWrites waiting{};
        QueuedWrites flying{};
        bool committing = false;  ///< The backend has those in flight.
    };

    explicit Backlog(bool holds_after_failure) : holds_after_failure_{holds_after_failure} {}

    Track fresh;
    Track delayed;  ///< Calls that found a lock taken, and those behind them.
    QueuedWrites finished;

    /// Puts the call at the end of the lines that it writes, which are distinct.
    void add(const std::shared_ptr<QueuedWrite>& write, std::vector<Address> targets) {
        QueuedWrites one{write};
        try {
            write->places.reserve(targets.size());
            for (Address& target : targets) {
                std::list<QueuedWrite*> place{write.get()};
                const auto line = lines_.try_emplace(std::move(target)).first;
                write->places.push_back({line, place.begin()});
                line->second.calls.splice(line->second.calls.end(), place);
            }
        } catch (...) {
            leave_lines(*write);
            throw;
        }
        write->list = &fresh.waiting;
        write->at = one.begin();
        fresh.waiting.splice(fresh.waiting.end(), one);
        if (write->error) {
            fail(*write, *write->error);
        } else if (any_line(*write, &WriteLine::held)) {
            fail(*write, held_, false);
        } else if (any_line(*write, &WriteLine::unheard)) {
            // If these refusals held their lines too, a steady producer could keep a failure alive for ever.
            fail(*write, behind_, false);
        }
    }

    /// Starts the flight of the next calls that may go together. A fresh call that must wait, for a delayed one or for
    /// a head that is held, is delayed. There one call at a time tries such a head.
    void take(Track& track, std::size_t calls_max, std::size_t bytes_max, WriteGroup& group) {
        if (delayed.waiting.empty() && delayed.flying.empty()) blockers_.clear();
        group.reserve(std::min(calls_max, track.waiting.size()));
        GroupLoad load;
        for (auto next = track.waiting.begin(); next != track.waiting.end() && group.size() < calls_max;) {
            const std::shared_ptr<QueuedWrite>& write = *next++;
            bool follows_group = false;
            bool follows_other = any_line(*write, &WriteLine::abandoned);
            for_each_before(*write, [&](const QueuedWrite& before) {
                (before.list == &track.flying ? follows_group : follows_other) = true;
            });
            const bool is_blocked = !blockers_.empty() && write->needs_any(blockers_);
            if (follows_other || (is_blocked && (&track == &fresh || !group.empty()))) {
                if (&track == &fresh) move(*write, delayed.waiting, delayed.waiting.end());
                continue;
            }
            if (!load.take(*write, bytes_max) || (follows_group && !write->planned)) return;
            group.push_back(write);
            move(*write, track.flying, track.flying.end());
            if (is_blocked) return;
        }
    }

    /// Another transaction holds this head. The delayed calls that need it go last.
    void note_blocker(const Address& address) {
        constexpr std::size_t blockers_max = 4'096;
        if (blockers_.size() == blockers_max) blockers_.clear();
        blockers_.insert(address);
        const std::set<Address> one{address};
        auto next = delayed.waiting.begin();
        for (std::size_t left = delayed.waiting.size(); left > 0; --left) {
            QueuedWrite& write = **next++;
            if (write.needs_any(one)) move(write, delayed.waiting, delayed.waiting.end());
        }
    }

    /// The plan has had all its locks.
    void forget_blockers(const Plan& plan) noexcept {
        static_cast<void>(plan.any_lock([&](const Address& address) {
            blockers_.erase(address);
            return blockers_.empty();
        }));
    }

    /// Calls `visit` for the call just before this one in each of its lines.
    template <class Visit>
    static void for_each_before(const QueuedWrite& write, Visit visit) {
        for (const auto& [line, at] : write.places) {
            if (at != line->second.calls.begin()) visit(**std::prev(at));
        }
    }

    void succeed(QueuedWrite& write) noexcept {
        retire(write);
        leave_lines(write);
    }

    /// Also fails all that wait behind it. A call in flight carries the failure on when it lands without success.
    void fail(QueuedWrite& write, const Error& error, bool until_heard = true) noexcept {
        write.error = Error{error};
        retire(write);
        for (auto failed = write.at; failed != finished.end(); ++failed) {
            (*failed)->unheard = until_heard;
            for (const auto& [line, at] : (*failed)->places) {
                line->second.held = line->second.held || holds_after_failure_;
                line->second.unheard += until_heard ? 1 : 0;
                line->second.abandoned += (*failed)->abandoned ? 1 : 0;
                if (std::next(at) != line->second.calls.end()) doom(**std::next(at));
            }
            leave_lines(**failed);
        }
    }

    /// The caller of a failed call is about to be told.
    void hear(QueuedWrite& write) noexcept {
        if (std::exchange(write.unheard, false)) release(write, &WriteLine::unheard);
    }

    /// Ends the flight of a group. Its unfinished calls go first in the track again, or last among the delayed.
    void land(Track& track, const WriteGroup& group, bool delay) noexcept {
        QueuedWrites& list = delay ? delayed.waiting : track.waiting;
        const auto before = delay ? list.end() : list.begin();
        while (!track.flying.empty()) move(*track.flying.front(), list, before);
        track.committing = false;
        for (const auto& write : group) {
            if (write->abandoned) release(*write, &WriteLine::abandoned);
            if (write->list != nullptr && write->doomed) fail(*write, behind_);
        }
    }

    void resume(std::optional<std::string_view> name) {
        for (auto line = lines_.begin(); line != lines_.end();) {
            if (!name || line->first.name == *name) line->second.held = false;
            line = line->second.is_idle() ? lines_.erase(line) : std::next(line);
        }
    }

private:
    template <class Count>
    static bool any_line(const QueuedWrite& write, Count WriteLine::* count) {
        return std::any_of(write.places.begin(), write.places.end(),
                           [&](const QueuedWrite::Place& place) { return place.line->second.*count != Count{}; });
    }

    void release(const QueuedWrite& write, std::size_t WriteLine::* count) noexcept {
        for (const QueuedWrite::Place& place : write.places) {
            --(place.line->second.*count);
            if (place.line->second.is_idle()) lines_.erase(place.line);
        }
    }

    static void move(QueuedWrite& write, QueuedWrites& to, QueuedWrites::iterator before) noexcept {
        to.splice(before, *write.list, write.at);
        write.list = &to;
    }

    void retire(QueuedWrite& write) noexcept {
        move(write, finished, finished.end());
        write.list = nullptr;
    }

    void doom(QueuedWrite& write) noexcept {
        if (write.list == nullptr) return;
        write.doomed = true;
        if (write.list == &fresh.flying || write.list == &delayed.flying) return;
        write.error = behind_;
        retire(write);
    }

    void leave_lines(QueuedWrite& write) noexcept {
        for (const auto& [line, at] : write.places) {
            line->second.calls.erase(at);
            if (line->second.is_idle()) lines_.erase(line);
        }
    }

    bool holds_after_failure_;
    WriteLines lines_;
    std::set<Address> blockers_;
    Error behind_ = earlier_call_failed();
    Error held_{Errc::cancelled,
                "not written, because an earlier call to the same stream or key failed: call resume to go on",
                behind_.details()};
};

}  // namespace weir::detail
