#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <weir/core/detail/linkage.hpp>
#include <weir/ledger/detail/batch.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/schedule/detail/landing.hpp>
#include <weir/schedule/detail/member.hpp>
#include <weir/schedule/schedule.hpp>

namespace weir {
namespace detail {

inline ScheduledEntry scheduled_entry_of(const Head& head) {
    StoredSchedule stored = StoredSchedule::unpack(head.state);
    ScheduledEntry entry{std::move(stored.key), std::move(stored.stream), stored.id, stored.due_at,
                         stored.scheduled_at};
    if (stored.refusal > 0) entry.refusal = static_cast<Errc>(stored.refusal - 1);
    return entry;
}

}  // namespace detail

WEIR_INLINE bool BasicSchedule::cancel(std::string_view key) const { return commit(cancelling(key)).version == 1; }

WEIR_INLINE bool BasicSchedule::move(std::string_view key, Timestamp due_at) const {
    return commit(moving(key, due_at)).version == 1;
}

WEIR_INLINE BatchMember BasicSchedule::cancelling(std::string_view key) const {
    return BatchMember{
        std::make_shared<detail::ScheduleMember>(port_.ns, key, std::nullopt, detail::ScheduleMember::Fresh{})};
}

WEIR_INLINE BatchMember BasicSchedule::moving(std::string_view key, Timestamp due_at) const {
    return BatchMember{
        std::make_shared<detail::ScheduleMember>(port_.ns, key, due_at, detail::ScheduleMember::Fresh{})};
}

WEIR_INLINE std::optional<ScheduledEntry> BasicSchedule::get(std::string_view key) const {
    detail::validate_name(key, "key");
    const std::optional<detail::Head> head = port_.head(detail::scheduled_address(key), port_.call());
    return head ? std::optional{detail::scheduled_entry_of(*head)} : std::nullopt;
}

WEIR_INLINE PagedView<ScheduledEntry> BasicSchedule::entries(ListOptions options) const {
    return PagedView<ScheduledEntry>{[port = port_, options = std::move(options)](auto& out) mutable {
        const detail::ListHeads::Result page = detail::list_names(port, detail::Space::scheduled, "", options);
        for (const detail::ListedHead& listed : page.heads) out.push_back(detail::scheduled_entry_of(listed.head));
        if (page.more) options.after = page.heads.back().address.name;
        return page.more;
    }};
}

WEIR_INLINE std::int64_t BasicSchedule::land_due() const {
    port_.require_writable();
    detail::require(!port_.lent, "land_due commits by itself, so it takes no lent transaction");
    const Call call = port_.call();
    for (std::int64_t count = 0;;) {
        const detail::Landed landed = detail::land_due(port_, port_.call());
        count += landed.count;
        if (!landed.more || call.over()) return count;
    }
}

WEIR_INLINE BatchMember BasicSchedule::member(std::string_view key, Timestamp due_at, std::string_view stream,
                                              const std::function<Encoded()>& encode,
                                              const ScheduleOptions& options) const {
    auto append = std::make_unique<detail::AppendMember>(
        stream, AppendOptions{.kind = options.kind, .tags = options.tags, .headers = options.headers}, port_.limits());
    append->add(detail::call_user("the codec", encode), port_.limits());
    const bool is_first = !port_.head(detail::schedule_flag_address(), port_.call());
    return BatchMember{std::make_shared<detail::ScheduleMember>(
        port_.ns, key, due_at, detail::ScheduleMember::Fresh{std::move(append), options.replace, is_first})};
}

WEIR_INLINE MemberReceipt BasicSchedule::commit(const BatchMember& member,
                                                std::optional<std::string> idempotency_key) const {
    const detail::BatchParts parts{.name = "schedule",
                                   .is_batch = false,
                                   .members = {write_of(member)},
                                   .idempotency_key = std::move(idempotency_key)};
    return detail::commit_whole(port_, parts).members.front();
}

}  // namespace weir
