#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/consumers/detail/failures.hpp>
#include <weir/consumers/detail/lifecycle.hpp>
#include <weir/consumers/detail/progress.hpp>

namespace weir {

/// One consumer group, by its name. A cheap handle that is safe to share between threads. Its calls throw `not_found`
/// while there is no such group. Members notice what it changes within their `poll_interval`.
class ConsumerGroup {
public:
    /// The group's name.
    [[nodiscard]] const std::string& name() const { return name_; }

    /// Its lag, members, failures and last error. The cost grows with the lag, up to a bound.
    [[nodiscard]] GroupStatus status() const { return detail::group_status(port_, name_); }

    /// Waits until the group has checkpointed that entry of a stream or shard, so that its handler's effects can be
    /// read. False when the wait is over first. An entry that is parked or a dead letter has not been handled.
    [[nodiscard]] bool wait_for(std::string_view stream, std::int64_t seq, WaitOptions wait = {}) const {
        // No wake-up is promised for a checkpoint in another process.
        wait.poll_interval = std::min<Duration>(wait.poll_interval, std::chrono::milliseconds{20});
        const auto waiter = port_.waiter();
        detail::EntryWatch watch{port_, name_, stream, seq};
        return detail::wait_until_found(
            *waiter, wait, [&] { return watch.is_handled() ? detail::Look::found : detail::Look::nothing; });
    }

    /// Moves every partition there, backwards or forwards, and forgets all failures. Work in progress cannot commit.
    void rewind(const GroupStart& to = From::beginning) const { detail::rewind_group(port_, name_, to); }

    /// The entries that stopped the group, parked a stream or became dead letters, by partition, stream and number.
    [[nodiscard]] PagedView<Failure> failures() const {
        const detail::TableAccess& heads = port_.heads;
        auto list = detail::heads_under(heads, detail::load_group(heads, name_, heads.call()).failure(""));
        return PagedView<Failure>{[heads, list = std::move(list)](std::vector<Failure>& out) mutable {
            const detail::ListHeads::Result found = heads.list(list, heads.call());
            out.clear();
            for (const detail::ListedHead& listed : found.heads) {
                out.push_back(detail::to_failure(detail::StoredFailure::decode(listed.head.state)));
            }
            if (found.more) list.after = found.heads.back().address;
            return found.more;
        }};
    }

    /// Has the entry delivered again: a stopped group goes on, a parked stream catches up, a dead letter is replayed.
    /// False when no failure has that id.
    bool retry(std::string_view failure_id) const { return resolve(failure_id, false); }

    /// Gives the entry up for good: a stopped group or a parked stream goes on after it. False when there is none.
    bool discard(std::string_view failure_id) const { return resolve(failure_id, true); }

    /// Retries every failure, and returns how many.
    std::int64_t retry_all() const {
        std::int64_t count = 0;
        for (const Failure& failure : failures()) count += retry(failure.id) ? 1 : 0;
        return count;
    }

private:
    friend class ConsumerGroups;
    ConsumerGroup(detail::GroupAccess port, std::string_view name)
        : port_{std::move(port)}, name_{detail::group_address(name).name} {}

    bool resolve(std::string_view id, bool discard) const {
        const Call call = port_.heads.call();
        return detail::resolve_failure(port_.heads, detail::load_group(port_.heads, name_, call), id, discard,
                                       call);
    }

    detail::GroupAccess port_;
    std::string name_;
};

/// The consumer groups of one namespace. A cheap handle with its scope's timeout, stop token, rights and transaction.
class ConsumerGroups {
public:
    /// Touches no database.
    template <class Backend, class Codec>
    explicit ConsumerGroups(const Scope<Backend, Codec>& scope) : port_{detail::Gate::access(scope)} {}

    /// Creates the group unless it exists, so every member may call it as it starts; `start` counts only the first
    /// time. Throws `already_exists` when the group has another definition.
    ConsumerGroup create(std::string_view name, const GroupOptions& options = {}) const {
        detail::create_group(port_, name, options);
        return open(name);
    }

    /// A handle on the group of that name. Touches no database.
    [[nodiscard]] ConsumerGroup open(std::string_view name) const { return {port_, name}; }

    /// Removes the group with its checkpoints, failures and hold. Its members fail with `not_found`. False if there
    /// was none.
    bool remove(std::string_view name) const { return detail::remove_group(port_.heads, name); }

    /// The names of all groups, in byte order.
    [[nodiscard]] std::vector<std::string> names() const {
        return detail::list_group_names(port_.heads, port_.heads.call());
    }

private:
    detail::GroupAccess port_;
};

}  // namespace weir
