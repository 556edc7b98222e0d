#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/async/detail/submission.hpp>
#include <weir/ledger/detail/request_plan.hpp>

namespace weir::detail {

struct QueuedWrite;
using QueuedWrites = std::list<std::shared_ptr<QueuedWrite>>;
using WriteGroup = std::vector<std::shared_ptr<QueuedWrite>>;

/// The unfinished calls to one stream, document or item, in order.
struct WriteLine {
    std::list<QueuedWrite*> calls{};
    bool held = false;
};
using WriteLines = std::map<Address, WriteLine>;

/// One submitted call. The thread that commits it owns its first part; the rest is under the queue's mutex.
struct QueuedWrite {
    struct Place {
        WriteLines::iterator line;
        std::list<QueuedWrite*>::iterator at;
    };

    QueuedWrite() = default;
    QueuedWrite(const QueuedWrite&) = delete;
    QueuedWrite& operator=(const QueuedWrite&) = delete;
    ~QueuedWrite() { release_members(); }

    /// Lets copies of its batch be committed again.
    void release_members() noexcept {
        for (std::size_t i = 0; i < claimed; ++i) request.members[i]->queued = false;
        claimed = 0;
    }

    Request request{};
    std::size_t claimed = 0;  ///< So many of its members are marked as queued.
    std::optional<ReceiptKeeper> keeper{};
    std::optional<RequestPlan> planned{};  ///< None yet if its hooks need what the calls before it will write.
    std::size_t place_in_group = 0;

    Call call{};
    SteadyClock::time_point submitted_at{};
    std::unique_ptr<Completion> done{};
    std::optional<std::stop_callback<std::function<void()>>> on_stop{};
    std::size_t bytes = 0;
    std::size_t weight = 0;  ///< About the memory that it takes.
    std::uint64_t ticket = 0;
    std::vector<Place> places{};
    QueuedWrites* list = nullptr;  ///< Null once it is finished.
    QueuedWrites::iterator at{};
    bool doomed = false;  ///< A call before it failed while this one was being committed.
    std::optional<SteadyClock::time_point> abandon_at{};
    bool abandoned = false;  ///< It was finished while a thread was still committing it.
    std::optional<Error> error{};
    std::size_t group_size = 1;
};

/// A writer's calls, from their submission until they are handed over for completion. It keeps each line in order, and
/// fails what stands behind a failure. It does no I/O, takes no lock, and needs memory only in `add` and `take`.
class Backlog {
public:
    /// The calls of one committing thread.
    struct Track {
        QueuedWrites waiting{};
        QueuedWrites flying{};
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
        const auto is_held = [](const QueuedWrite::Place& place) { return place.line->second.held; };
        if (write->error) {
            fail(*write, *write->error);
        } else if (std::any_of(write->places.begin(), write->places.end(), is_held)) {
            fail(*write, held_);
        }
    }

    /// Starts the flight of the next calls that may go together. A fresh call that must wait for a delayed one joins
    /// it.
    void take(Track& track, std::size_t calls_max, std::size_t bytes_max, WriteGroup& group) {
        group.reserve(std::min(calls_max, track.waiting.size()));
        std::size_t bytes = 0;
        for (auto next = track.waiting.begin(); next != track.waiting.end() && group.size() < calls_max;) {
            const std::shared_ptr<QueuedWrite>& write = *next++;
            bool follows_group = false;
            bool follows_other = false;
            for_each_before(*write, [&](const QueuedWrite& before) {
                (before.list == &track.flying ? follows_group : follows_other) = true;
            });
            if (follows_other) {
                if (&track == &fresh) move(*write, delayed.waiting, delayed.waiting.end());
                continue;
            }
            if (!group.empty() && (bytes + write->bytes > bytes_max || (follows_group && !write->planned))) return;
            bytes += write->bytes;
            group.push_back(write);
            move(*write, track.flying, track.flying.end());
        }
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
    void fail(QueuedWrite& write, const Error& error) noexcept {
        write.error = Error{error};
        retire(write);
        for (auto failed = write.at; failed != finished.end(); ++failed) {
            for (const auto& [line, at] : (*failed)->places) {
                line->second.held = line->second.held || holds_after_failure_;
                if (std::next(at) != line->second.calls.end()) doom(**std::next(at));
            }
            leave_lines(**failed);
        }
    }

    /// Ends the flight of a group. Its unfinished calls go first in the track again, or last among the delayed.
    void land(Track& track, const WriteGroup& group, bool delay) noexcept {
        QueuedWrites& list = delay ? delayed.waiting : track.waiting;
        const auto before = delay ? list.end() : list.begin();
        while (!track.flying.empty()) move(*track.flying.front(), list, before);
        for (const auto& write : group) {
            if (write->list != nullptr && write->doomed) fail(*write, behind_);
        }
    }

    void resume(std::optional<std::string_view> name) {
        for (auto line = lines_.begin(); line != lines_.end();) {
            if (!name || line->first.name == *name) line->second.held = false;
            line = line->second.held || !line->second.calls.empty() ? std::next(line) : lines_.erase(line);
        }
    }

private:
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
            if (line->second.calls.empty() && !line->second.held) lines_.erase(line);
        }
        write.places.clear();
    }

    bool holds_after_failure_;
    WriteLines lines_;
    Error behind_ = earlier_call_failed();
    Error held_{Errc::cancelled,
                "not written, because an earlier call to the same stream or key failed: call resume to go on",
                behind_.details()};
};

}  // namespace weir::detail
