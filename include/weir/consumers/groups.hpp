#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/consumers/values.hpp>
#include <weir/feed/wait_options.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// One consumer group, by its name. A cheap handle that is safe to share between threads. Its calls throw `not_found`
/// while there is no such group. Members notice what it changes within their `poll_interval`.
class ConsumerGroup {
public:
    /// The group's name.
    [[nodiscard]] const std::string& name() const { return name_; }

    /// Its lag, members, failures and last error. The cost grows with the lag, up to a bound.
    [[nodiscard]] GroupStatus status() const;

    /// Waits until the group has checkpointed that entry of a stream or shard, so that its handler's effects can be
    /// read. False when the wait is over first. An entry that is parked or a dead letter has not been handled.
    [[nodiscard]] bool wait_for(std::string_view stream, std::int64_t seq, WaitOptions wait = {}) const;

    /// Waits until the group has checkpointed all that its filter takes of what was committed before the call. False
    /// when the wait is over first. A parked stream holds it up, and a dead letter does not.
    [[nodiscard]] bool wait_until_caught_up(WaitOptions wait = {}) const;

    /// Gives a group that reads the feed another filter. Members go on with it by themselves, and their work in
    /// progress cannot commit. False, with nothing done, if the group has that filter already.
    bool change_filter(const FeedFilter& filter, History history) const;

    /// For a group made by `ConsumerGroups::rebuild`: waits until it has caught up, lets the members of both groups
    /// finish what they have in hand, and removes the live group. What that had not passed is no longer `rebuilding`.
    /// False, with both going on as before, when the wait is over first. True at once if it has taken over already.
    /// Throws `callback_failed` while either group has a failure, and `trimmed` if either has stopped at a loss.
    [[nodiscard]] bool take_over(WaitOptions wait = {}) const;

    /// Moves every partition there, backwards or forwards, and forgets all failures. Work in progress cannot commit.
    void rewind(const GroupStart& to = From::beginning) const;

    /// The entries that stopped the group, parked a stream or became dead letters, by partition, stream and number.
    [[nodiscard]] PagedView<Failure> failures() const;

    /// Has the entry delivered again: a stopped group goes on, a parked stream catches up, a dead letter is replayed.
    /// False when no failure has that id.
    bool retry(std::string_view failure_id) const { return resolve(failure_id, false); }

    /// Gives the entry up for good: a stopped group or a parked stream goes on after it. False when there is none.
    bool discard(std::string_view failure_id) const { return resolve(failure_id, true); }

    /// Retries every failure, and returns how many.
    std::int64_t retry_all() const;

private:
    friend class ConsumerGroups;
    ConsumerGroup(detail::AnyPort port, std::string name) : port_{std::move(port)}, name_{std::move(name)} {}

    bool resolve(std::string_view id, bool discard) const;

    detail::AnyPort port_;
    std::string name_;
};

/// The consumer groups of one namespace. A cheap handle with its scope's timeout, stop token, rights and transaction.
class ConsumerGroups {
public:
    /// Touches no database.
    template <class Backend, class Codec>
    explicit ConsumerGroups(const Scope<Backend, Codec>& scope) : port_{port_of(scope).erased()} {
        static_assert(detail::demand<Backend>(detail::FollowOperations{}));
    }

    /// Creates the group unless it exists, so every member may call it as it starts; `start` counts only the first
    /// time. Throws `already_exists` when the group has another definition.
    ConsumerGroup create(std::string_view name, const GroupOptions& options = {}) const;

    /// Creates the group `name`, to build anew what the group `live` keeps, and then `take_over` from it. It has the
    /// same partitions, and the same filter unless one is given. It reads the feed from the very start, so its members
    /// fail with `trimmed` if any of that is gone. The call may be repeated, also once it has taken over.
    ConsumerGroup rebuild(std::string_view live, std::string_view name,
                          const std::optional<FeedFilter>& filter = {}) const;

    /// A handle on the group of that name. Touches no database.
    [[nodiscard]] ConsumerGroup open(std::string_view name) const;

    /// Removes the group with its checkpoints, failures and hold. Its members fail with `not_found`. False if there
    /// was none.
    bool remove(std::string_view name) const;

    /// The names of all groups, in byte order.
    [[nodiscard]] std::vector<std::string> names() const;

private:
    detail::AnyPort port_;
};

}  // namespace weir
