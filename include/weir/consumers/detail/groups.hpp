#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/consumers/detail/failures.hpp>
#include <weir/consumers/detail/lifecycle.hpp>
#include <weir/consumers/detail/progress.hpp>
#include <weir/consumers/detail/refilter.hpp>
#include <weir/consumers/detail/takeover.hpp>
#include <weir/consumers/groups.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

WEIR_INLINE GroupStatus ConsumerGroup::status() const { return detail::group_status(port_, name_); }

WEIR_INLINE bool ConsumerGroup::wait_for(std::string_view stream, std::int64_t seq, WaitOptions wait) const {
    detail::CommitWaiter waiter{port_};
    detail::EntryWatch watch{port_, name_, stream, seq};
    return detail::wait_until_found(waiter, detail::for_checkpoints(std::move(wait)),
                                    [&] { return watch.is_handled() ? detail::Look::found : detail::Look::nothing; });
}

WEIR_INLINE bool ConsumerGroup::wait_until_caught_up(WaitOptions wait) const {
    detail::CommitWaiter waiter{port_};
    detail::CatchUp catch_up{port_, detail::load_group(port_, name_, port_.call())};
    return detail::wait_until_found(waiter, detail::for_checkpoints(std::move(wait)),
                                    [&] { return catch_up.look(detail::load_group_view(port_, name_, port_.call())); });
}

WEIR_INLINE bool ConsumerGroup::change_filter(const FeedFilter& filter, History history) const {
    return detail::change_group_filter(port_, name_, filter, history);
}

WEIR_INLINE bool ConsumerGroup::take_over(WaitOptions wait) const {
    port_.require_writable();
    detail::CommitWaiter waiter{port_};
    detail::Takeover takeover{port_, name_};
    return detail::wait_until_found(waiter, detail::for_checkpoints(std::move(wait)), [&] { return takeover.look(); });
}

WEIR_INLINE void ConsumerGroup::rewind(const GroupStart& to) const { detail::rewind_group(port_, name_, to); }

WEIR_INLINE PagedView<Failure> ConsumerGroup::failures() const {
    const detail::AnyPort& heads = port_;
    auto list = detail::heads_under(heads, detail::load_group(heads, name_, heads.call()).failure(""));
    return PagedView<Failure>{[heads, list = std::move(list)](std::vector<Failure>& out) mutable {
        const detail::ListHeads::Result found = heads.list(list, heads.call());
        const auto failure_in = [](const detail::ListedHead& listed) {
            return detail::to_failure(detail::StoredFailure::decode(listed.head.state));
        };
        out = found.heads | ranges::views::transform(failure_in) | ranges::to_vector;
        if (found.more) list.after = found.heads.back().address;
        return found.more;
    }};
}

WEIR_INLINE std::int64_t ConsumerGroup::retry_all() const {
    std::int64_t count = 0;
    for (const Failure& failure : failures()) count += retry(failure.id) ? 1 : 0;
    return count;
}

WEIR_INLINE bool ConsumerGroup::resolve(std::string_view id, bool discard) const {
    const Call call = port_.call();
    return detail::resolve_failure(port_, detail::load_group(port_, name_, call), id, discard, call);
}

WEIR_INLINE ConsumerGroup ConsumerGroups::create(std::string_view name, const GroupOptions& options) const {
    detail::create_group(port_, name, options);
    return open(name);
}

WEIR_INLINE ConsumerGroup ConsumerGroups::rebuild(std::string_view live, std::string_view name,
                                                  const std::optional<FeedFilter>& filter) const {
    detail::create_rebuild(port_, live, name, filter);
    return open(name);
}

WEIR_INLINE ConsumerGroup ConsumerGroups::open(std::string_view name) const {
    return {port_, detail::group_address(name).name};
}

WEIR_INLINE bool ConsumerGroups::remove(std::string_view name) const { return detail::remove_group(port_, name); }

WEIR_INLINE std::vector<std::string> ConsumerGroups::names() const {
    return detail::list_group_names(port_, port_.call());
}

}  // namespace weir
