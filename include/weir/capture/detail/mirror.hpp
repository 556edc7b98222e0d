#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/mirror_step.hpp>
#include <weir/capture/detail/pace.hpp>
#include <weir/capture/mirror.hpp>
#include <weir/core/detail/linkage.hpp>
#include <weir/feed/detail/follow.hpp>

namespace weir {
namespace detail::user {

/// Erased entries have the empty kind.
inline FeedFilter captured_changes() {
    FeedFilter filter{.kinds = {kinds::all.begin(), kinds::all.end()}, .types = {ChangeType::entry}};
    filter.kinds.emplace_back();
    return filter;
}

/// Gives the table its state. True if that is of a table which has been dropped since, and must start again.
inline bool adopt_state(Target& target, const std::string& packed) {
    const MirrorTable& listed = target.listed;
    if (target.table && !target.table->unusable.empty()) {
        throw Error{Errc::invalid_argument,
                    fmt::format("a mirror cannot write the table '{}': {}", listed.into, target.table->unusable),
                    {{"table", listed.into}}};
    }
    MirrorState& state = target.state =
        packed.empty() ? first_state(listed) : MirrorState::layout.unpack<MirrorState>(packed);
    require(state.name == listed.name && state.source_column == listed.source_column && state.prefix == listed.prefix,
            fmt::format("the table '{}' is mirrored from '{}', with the source column '{}' and the prefix '{}': give "
                        "those, or remove its mirror first",
                        listed.into, state.name, state.source_column, state.prefix));
    if (!state.has_table || target.table) return false;
    state = {state.name, state.source_column, state.prefix, state.hold};
    return true;
}

/// The feed is read before the transaction, so an idle mirror writes nothing and a busy one holds its locks briefly.
/// `reached` gets the last version that it has wholly passed, in place of -1.
inline MirrorReport mirror_step(const TablePort& on, const std::vector<MirrorTable>& list, const MirrorOptions& options,
                                std::int64_t& reached) {
    const AnyPort& port = on.port;
    port.require_writable();
    std::vector<Target> targets;
    bool is_prepared = false;
    const auto find = [&](const Tables& tables) {
        targets = find_targets(tables, list);
        is_prepared = tables.targets.is_prepared();
    };
    require(on.look(find), without_tables);
    std::vector<std::string> packed;
    std::vector<const Target*> dropped;
    for (Target& target : targets) {
        if (adopt_state(target, packed.emplace_back(packed_state(port, target)))) dropped.push_back(&target);
    }
    const auto lags = [](const Target& a, const Target& b) { return is_before(a.state.position, b.state.position); };
    const FeedCursor from = CursorGate::cursor(std::min_element(targets.begin(), targets.end(), lags)->state.position);
    const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(5'000, port.limits().page_entries));
    const FeedPage page =
        read_feed(port, from, {.limit = limit, .filter = captured_changes(), .accept_loss = true}, port.call());

    MirrorReport report{.caught_up = page.caught_up};
    const auto work = [&](const AnyPort& inner, const Tables& tables) {
        lock_targets(tables, targets);
        // Another mirror may have taken this step, or made the table that seemed dropped.
        bool is_overtaken = false;
        for (std::size_t at = 0; at < targets.size(); ++at)
            is_overtaken |= packed_state(inner, targets[at]) != packed[at];
        for (const Target* target : dropped) is_overtaken |= tables.catalogue.describe(target->id, "").has_value();
        report.caught_up = report.caught_up && !is_overtaken;
        if (is_overtaken) return;
        for (const Target* target : dropped) forget_sources(inner, tables, *target);
        MirrorStep{inner, tables, targets, options, report}.run(page);
        reached = page.cursor.version() - (page.cursor.version_complete() ? 0 : 1);
    };
    if (!is_prepared) on.transact([](const AnyPort&, const Tables& tables) { tables.targets.prepare(); });
    try {
        if (page.cursor != from) on.transact(work);
    } catch (const Error& error) {
        if (reached < 0 || error.code() != Errc::storage || error.disposition() == Disposition::unknown) throw;
        throw Error{Errc::invalid_argument,
                    fmt::format("a deferred constraint of the mirror's tables failed at the commit: {}", error.what()),
                    error.details()};
    }
    for (const Target& target : targets) {
        if (!target.state.has_copy || !target.state.differing.empty()) report.incomplete.push_back(target.listed.into);
    }
    return report;
}

}  // namespace detail::user

WEIR_INLINE MirrorReport Mirror::step() const {
    std::int64_t reached = -1;
    return detail::user::mirror_step(port_, tables_, options_, reached);
}

WEIR_INLINE MirrorReport Mirror::catch_up() const {
    const std::int64_t end = detail::number_all(port_.port, port_.port.call()).version;
    MirrorReport total;
    detail::user::Pace pace{port_.port};
    while (!total.caught_up) {
        std::int64_t reached = -1;
        pace.step([&] {
            MirrorReport one = detail::user::mirror_step(port_, tables_, options_, reached);
            one.changes += total.changes;
            one.conflicts += total.conflicts;
            one.unfit += total.unfit;
            total = std::move(one);
        });
        total.caught_up = total.caught_up || reached >= end;
    }
    return total;
}

WEIR_INLINE void Mirror::run(const std::stop_token& stop) const {
    detail::user::Pace pace{port_.port};
    const auto look = [&] {
        bool caught_up = false;
        pace.step([&] { caught_up = step().caught_up; });
        return caught_up ? detail::Look::nothing : detail::Look::look_again;
    };
    // Each wait ends now and then, so that the holds move past what is not for us.
    const WaitOptions wait{.timeout = std::chrono::seconds{10}, .stop = stop};
    while (!stop.stop_requested()) {
        try {
            detail::look_until_found(port_.port, wait, {detail::user::captured_changes()}, look);
        } catch (const Error& error) {
            if (!error.retryable()) throw;
            detail::pause({detail::SteadyClock::time_point::max(), stop}, std::chrono::seconds{1});
        }
    }
}

WEIR_INLINE void Mirror::remove() const {
    using namespace detail;
    port_.transact([&](const AnyPort& port, const user::Tables& tables) {
        const std::vector<user::Target> targets = user::find_targets(tables, tables_);
        user::lock_targets(tables, targets);
        for (const user::Target& target : targets) {
            const std::string packed = user::packed_state(port, target);
            if (packed.empty()) continue;
            const std::string hold = user::MirrorState::layout.unpack<user::MirrorState>(packed).hold;
            user::forget_sources(port, tables, target);
            user::remove_heads(port, {hold_address(Holder::replica, hold), replica_contact_address(hold),
                                      user::MirrorState::address(target.id)});
        }
    });
}

}  // namespace weir
