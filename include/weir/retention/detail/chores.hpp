#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weir/retention/detail/expiry.hpp>
#include <weir/retention/detail/leases.hpp>
#include <weir/retention/detail/notices.hpp>
#include <weir/retention/detail/policies.hpp>
#include <weir/retention/detail/sweep.hpp>
#include <weir/retention/detail/tag_sweep.hpp>

namespace weir::detail {

struct Chore {
    Frontier* frontier = nullptr;
    std::function<bool()> step{};  ///< Takes one bounded step, and says whether it is done for now.
};

/// One cycle of housekeeping. A chore keeps its frontier for as long as the settings that it depends on stay.
template <class Backend>
class Chores {
public:
    explicit Chores(MaintenanceRound<Backend>& round)
        : round_{round}, policies_{round}, earlier_{std::exchange(round.progress.frontiers, {})} {
        const RetentionSettings& settings = round.settings;
        add("expired", [&] { return remove_expired(round); });
        add("leases", [&] { return remove_idle_leases(round); });
        for (const RetentionPolicy& policy : settings.policies) add_policy(policy);
        add_history(settings.history);
        add("live tables", [&] { return tend_live_tables(round); });
        add("change records", [&] { return expire_change_records(round); });
        // After the others, so that it drops only what they could not make room for.
        if (const auto bytes = settings.cap.drop_oldest_above)
            add("cap", [&, bytes] { return trim_to_cap(round, *bytes); });
        const std::optional<Duration> notice_age = age_of_notices(settings.history);
        if (notice_age)
            add_bystander("erasure notices", [&, notice_age] { return trim_erasure_notices(round, *notice_age); });
        add("sweep", [&] { return sweep_feed(round); });
        // After the sweep, which takes the last rows of a stream's earlier writer.
        if (notice_age)
            add_bystander("handover notices", [&, notice_age] { return trim_handover_notices(round, *notice_age); });
        if (const auto age = settings.history.cursors) add("stamps", [&, age] { return lapse_stamps(round, *age); });
        if (settings.has_tag_index) {
            add("fill tags", [&] { return fill_tags(round); });
            add("sweep tags", [&] { return sweep_tags(round); });
        }
        add("space", [&] { return reclaim_space(round); });
    }
    Chores(const Chores&) = delete;
    Chores& operator=(const Chores&) = delete;

    [[nodiscard]] const std::vector<Chore>& all() const { return chores_; }

private:
    Frontier& frontier_of(const std::string& name) {
        constexpr std::size_t key_bytes = 12;
        const std::string key = digest(name).substr(0, key_bytes);
        return round_.progress.frontiers[key] = earlier_[key];
    }

    void add(const std::string& name, std::function<bool()> step) {
        chores_.push_back({&frontier_of(name), std::move(step)});
    }

    /// For a chore that follows the feed, and wants no row of a stream.
    void add_bystander(const std::string& name, std::function<bool()> step) {
        add(name, std::move(step));
        round_.bystanders.push_back(chores_.back().frontier);
    }

    /// A frontier never passes a row that is too young, so these need not start again when their age changes.
    void add_history(const HistoryPolicy& history) {
        if (const auto age = history.superseded) {
            add_bystander("revisions", [this, age] { return compact_revisions(round_, *age); });
            add("tables", [this, age] { return purge_tables(round_, *age); });
        }
        if (const auto age = history.delete_markers) {
            add_bystander("documents", [this, age] { return forget_markers(round_, Space::document, *age); });
            add_bystander("items", [this, age] { return forget_markers(round_, Space::item, *age); });
        }
    }

    void add_policy(const RetentionPolicy& policy) {
        using Task = PolicyLane::Task;
        // Streams come under a policy when one with a longer prefix is removed.
        ByteWriter name;
        name.text(policy.prefix).text(pack(policy));
        const RetentionPolicy* const end = std::to_address(round_.settings.policies.end());
        for (const RetentionPolicy* other = &policy; other != end && other->prefix.starts_with(policy.prefix); ++other)
            name.text(other->prefix);
        const auto add_lane = [&](Task task, const Frontier* emptier) {
            Frontier& frontier = frontier_of(fmt::format("policy {} {}", static_cast<int>(task), name.bytes()));
            const std::size_t lane = policies_.add({&policy, task, &frontier, emptier});
            chores_.push_back({&frontier, [this, lane] { return policies_.step(lane); }});
            return &frontier;
        };
        const Frontier* by_age = policy.max_age ? add_lane(Task::age, nullptr) : nullptr;
        const Frontier* by_size = policy.max_entries || policy.max_bytes ? add_lane(Task::size, nullptr) : nullptr;
        if (policy.forget_after) add_lane(Task::forget, policy.max_entries == 0 ? by_size : by_age);
    }

    MaintenanceRound<Backend>& round_;
    PolicyChores<Backend> policies_;
    std::map<std::string, Frontier> earlier_;
    std::vector<Chore> chores_;
};

}  // namespace weir::detail
