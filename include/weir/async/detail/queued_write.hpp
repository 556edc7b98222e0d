#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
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
    bool held = false;          ///< Until `resume`.
    std::size_t unheard = 0;    ///< Failed calls whose callers have not been told yet.
    std::size_t abandoned = 0;  ///< Failed calls that a thread may still commit.

    [[nodiscard]] bool is_idle() const { return calls.empty() && !held && unheard == 0 && abandoned == 0; }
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

    /// Makes it a failure that only waits to be reported, and takes no room.
    void turn_away(const Error& failure) noexcept {
        error = failure;
        weight = 0;
        planned.reset();
        release_members();
        request.members.clear();
    }

    /// Whether its plan is known to lock one of these.
    template <class Addresses>
    [[nodiscard]] bool needs_any(const Addresses& addresses) {
        return planned && planned->plan().any_lock([&](const Address& address) { return addresses.contains(address); });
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
    std::vector<Place> places{};   ///< Once it is finished, their lines last only while it is `unheard` or in flight.
    QueuedWrites* list = nullptr;  ///< Null once it is finished.
    QueuedWrites::iterator at{};
    bool doomed = false;  ///< A call before it failed while this one was being committed.
    std::optional<SteadyClock::time_point> abandon_at{};
    bool abandoned = false;  ///< It was finished while a thread was still committing it.
    bool unheard = false;    ///< It failed, and its lines refuse calls until its caller is told.
    std::optional<Error> error{};
    std::size_t group_size = 1;
};

/// What one transaction has taken on.
class GroupLoad {
public:
    /// Counts the call in, unless the group is full. The first always fits.
    bool take(QueuedWrite& write, std::size_t bytes_max) {
        // A server has room for only so many shared locks, and a call that has no plan keeps its group waiting.
        constexpr std::size_t shared_max = 256;
        constexpr std::size_t unplanned_max = 32;
        bytes_ += write.bytes;
        unplanned_ += write.planned ? 0 : 1;
        for (const Lock& lock : write.planned ? std::span{write.planned->plan().locks} : std::span<Lock>{}) {
            if (lock.mode == LockMode::shared) shared_.insert(lock.address);
        }
        return ++calls_ == 1 || (bytes_ <= bytes_max && shared_.size() <= shared_max && unplanned_ <= unplanned_max);
    }

private:
    std::size_t calls_ = 0;
    std::size_t bytes_ = 0;
    std::size_t unplanned_ = 0;
    std::set<Address> shared_;
};

}  // namespace weir::detail
