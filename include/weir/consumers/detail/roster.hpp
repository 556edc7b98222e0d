#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include <weir/consumers/detail/post.hpp>

namespace weir::detail {

/// Looks at the groups of all the members with one read. A member that finds something to do is rung.
inline void survey_together(const AnyPort& port, const std::vector<Post*>& posts) {
    if (posts.empty()) return;
    SurveyHeads survey{.seen = posts.front()->member().surveyed()};
    for (Post* post : posts) {
        if (post->member().surveyed() != survey.seen) survey.seen.reset();
        const StoredGroup& group = post->member().group();
        const std::string_view ns = post->port().ns;
        survey.shelves.push_back({ns, Space::partition, group.name});
        survey.shelves.push_back({ns, Space::member, group.name});
        if (group.change_stream)
            survey.shelves.push_back({ns, Space::catalog, catalog_address(*group.change_stream).kind});
    }
    std::map<std::string_view, std::size_t> flag_shelves;
    for (const Post* post : posts) {
        if (flag_shelves.emplace(post->port().ns, survey.shelves.size()).second)
            survey.shelves.push_back(schedule_shelf(post->port()));
    }
    const SurveyHeads::Result found = port.perform(survey);
    auto shelf = found.shelves.begin();
    for (Post* post : posts) {
        Membership& member = post->member();
        bool is_same = true;
        if (!found.shelves.empty()) {
            is_same = member.review(shelf[0], shelf[1]);
            shelf += 2;
            member.landing().note_flag(!found.shelves[flag_shelves.at(post->port().ns)].empty());
            if (member.group().change_stream) is_same = member.review_catalog(*shelf++) && is_same;
        }
        if (!is_same || !member.stays_settled(found.mark, port.core->clock ? member.now() : found.now)) post->rouse();
    }
}

/// Renews the members' leases in one transaction. One that is refused is rung.
inline void renew_together(const AnyPort& port, std::span<Post* const> posts) {
    std::vector<Membership::Standing> standings(posts.size());
    std::vector<Plan*> plans;
    for (std::size_t at = 0; at < posts.size(); ++at) {
        posts[at]->pass_quiet_commits();
        posts[at]->member().plan_standing(standings[at], true);
        plans.push_back(&standings[at].plan);
    }
    // A lock that one of them waits for must not cost the others their leases.
    const Duration lock_wait = std::chrono::milliseconds{port.core->traits.single_writer ? 1'000 : 100};
    const Commit commit{plans, &port.core->clock, port.core->rules.allocate, port.limits().version_bytes, lock_wait};
    const Commit::Result refusals = port.perform(commit, posts.front()->member().write_call(port));
    for (std::size_t at = 0; at < posts.size(); ++at) {
        if (!refusals[at]) posts[at]->member().accept(std::move(standings[at]));
        // The renewal brings back what an operator has changed since the survey, which the next would take as known.
        if (refusals[at] || posts[at]->member().has_replays()) posts[at]->rouse();
    }
}

/// Lands what is due, once for each namespace. A member that fails to is rung, and reports it from a step of its own.
inline void land_together(const std::vector<Post*>& posts) {
    std::set<std::string_view> served;
    for (Post* post : posts) {
        Membership& member = post->member();
        const Timestamp now = member.now();
        if (!member.is_current() || now < member.landing().due_at()) continue;
        try {
            if (served.insert(post->port().ns).second) {
                member.landing().land_if_due(post->port(), now);
            } else {
                member.landing().stand_down();
            }
        } catch (const Error&) {
            post->rouse();
        }
    }
}

/// The idle members of one engine. Whichever thread finds a duty due does it for all whose threads are at rest, so the
/// statements do not grow with the members. Safe to share between threads.
class Roster {
public:
    /// While it lives, another thread may work on these posts, and their own thread leaves them alone.
    class Rest {
    public:
        Rest(Roster& roster, const std::vector<Post*>& posts) : roster_{roster}, posts_{posts} {
            const std::lock_guard lock{roster_.mutex_};
            roster_.resting_.push_back(this);
        }
        Rest(const Rest&) = delete;
        Rest& operator=(const Rest&) = delete;
        ~Rest() {
            std::unique_lock lock{roster_.mutex_};
            roster_.tended_.wait(lock, [&] { return !claimed_; });
            std::erase(roster_.resting_, this);
        }

        /// Does the duties of all, if one of these posts has any due. Returns how long until their next.
        Duration keep_up(const AnyPort& port) {
            std::unique_lock lock{roster_.mutex_};
            roster_.tended_.wait(lock, [&] { return !claimed_; });
            if (time_to_duty() == Duration{0}) {
                roster_.tended_.wait(lock, [&] { return !roster_.tending_; });
                if (time_to_duty() == Duration{0}) roster_.tend(port, lock);
            }
            return time_to_duty();
        }

    private:
        friend class Roster;

        [[nodiscard]] Duration time_to_duty() const {
            Duration time = Duration::max();
            for (const Post* post : posts_) time = std::min(time, post->time_to_duty());
            return time;
        }

        Roster& roster_;
        const std::vector<Post*>& posts_;
        bool claimed_ = false;
    };

private:
    void tend(const AnyPort& port, std::unique_lock<std::mutex>& lock) {
        std::vector<Post*> posts;
        for (const Rest* rest : resting_) posts.insert(posts.end(), rest->posts_.begin(), rest->posts_.end());
        for (Rest* rest : resting_) rest->claimed_ = true;
        tending_ = true;
        lock.unlock();
        try {
            do_duties(port, posts);
        } catch (...) {
            // Each member then meets the failure in a step of its own, and reports it.
            for (Post* post : posts) post->rouse();
        }
        lock.lock();
        tending_ = false;
        for (Rest* rest : resting_) rest->claimed_ = false;
        tended_.notify_all();
    }

    /// A duty that is half due is done along with one that is due, which brings the members into step.
    static void do_duties(const AnyPort& port, const std::vector<Post*>& posts) {
        constexpr std::size_t renewals_max = 256;
        const auto due_for = [&](double (Membership::*share_passed)() const) {
            std::vector<Post*> due;
            bool is_time = false;
            for (Post* post : posts) {
                const double share = post->member().is_current() ? (post->member().*share_passed)() : 0;
                is_time = is_time || share >= 1;
                if (share >= 0.5) due.push_back(post);
            }
            return is_time ? due : std::vector<Post*>{};
        };
        survey_together(port, due_for(&Membership::share_to_survey));
        const std::vector<Post*> renewing = due_for(&Membership::share_to_renewal);
        for (std::size_t at = 0; at < renewing.size(); at += renewals_max)
            renew_together(port, std::span{renewing}.subspan(at, std::min(renewals_max, renewing.size() - at)));
        land_together(posts);
    }

    std::mutex mutex_;
    std::condition_variable tended_;
    std::vector<Rest*> resting_;
    bool tending_ = false;
};

}  // namespace weir::detail
