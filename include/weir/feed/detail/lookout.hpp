#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <weir/feed/detail/news.hpp>
#include <weir/ledger/detail/signal.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail {

/// Watches the database for all the waiting calls of one engine, with no thread: one of those that sleep stands sentry.
/// It listens for commits, surveys the feeds for those that it did not hear of, reads what is new once for each
/// namespace, and wakes whom that concerns. Safe to share between threads. Its port is always AnyPort, and is a
/// parameter so that only a program that waits compiles it.
template <class PortType>
class Lookout {
public:
    /// One thread that waits, for one watch or for several.
    struct Sleeper {
        std::condition_variable woken;
        std::size_t rings = 0;  ///< Its watches that are rung, and a stop request.
    };

    /// One reader's standing request. `arm` it, then read, then `sleep`: a commit that the read missed ends the sleep.
    class Watch {
    public:
        /// Without an interest it is rung for every commit that is heard of, and must poll for the others itself.
        Watch(Lookout& lookout, Sleeper& sleeper, std::string ns, Duration poll_interval,
              std::optional<Interest> interest)
            : lookout_{lookout},
              sleeper_{sleeper},
              ns_{std::move(ns)},
              poll_interval_{poll_interval},
              interest_{std::move(interest)} {
            lookout_.add(*this);
        }
        Watch(const Watch&) = delete;
        Watch& operator=(const Watch&) = delete;
        ~Watch() {
            const std::lock_guard lock{lookout_.mutex_};
            std::erase(lookout_.watched_.at(ns_).watches, this);
            if (rung_) --sleeper_.rings;
        }

        void arm(const PortType& port, const std::stop_token& stop) {
            if (!std::exchange(started_, true)) lookout_.start(port, ns_, interest_.has_value(), stop);
            const std::lock_guard lock{lookout_.mutex_};
            if (std::exchange(rung_, false)) --sleeper_.rings;
        }

        [[nodiscard]] bool rung() const {
            const std::lock_guard lock{lookout_.mutex_};
            return rung_;
        }

        void ring() {
            const std::lock_guard lock{lookout_.mutex_};
            lookout_.ring(*this);
        }

        /// It rings, since what was committed before was judged by the old one.
        void set_interest(Interest interest) {
            const std::lock_guard lock{lookout_.mutex_};
            interest_ = std::move(interest);
            lookout_.ring(*this);
        }

        [[nodiscard]] std::optional<QuietStretch> quiet() const {
            const std::lock_guard lock{lookout_.mutex_};
            return quiet_;
        }

    private:
        friend class Lookout;

        Lookout& lookout_;
        Sleeper& sleeper_;
        const std::string ns_;
        const Duration poll_interval_;
        bool started_ = false;
        std::optional<Interest> interest_;  // with those below, under the lookout's mutex
        std::optional<QuietStretch> quiet_;
        bool rung_ = false;
    };

    /// Until one of the sleeper's watches is rung, a stop is requested (both true), or the time has come.
    bool sleep(const PortType& port, Sleeper& sleeper, SteadyClock::time_point until, const std::stop_token& stop) {
        const std::stop_callback on_stop{stop, [&] {
                                             const std::lock_guard lock{mutex_};
                                             wake(sleeper);
                                         }};
        std::unique_lock lock{mutex_};
        while (sleeper.rings == 0 && SteadyClock::now() < until) {
            if (sentry_ == nullptr) {
                stand_sentry(lock, sleeper, [&] { patrol(port, lock, until, stop); });
            } else {
                sleepers_.push_back(&sleeper);
                sleeper.woken.wait_until(lock, until);
                std::erase(sleepers_, &sleeper);
            }
        }
        relieve_sentry();
        return sleeper.rings > 0;
    }

private:
    using Lock = std::unique_lock<std::mutex>;

    struct Watched {
        std::vector<Watch*> watches{};
        std::optional<SurveyFeeds::End> end{};  ///< As last surveyed.
        std::optional<Position> read_to{};      ///< Every watch was rung for what concerns it up to here.
    };

    /// So many readers are woken at once: a read to find out whether they are concerned would cost as much as theirs.
    static constexpr std::ptrdiff_t few = 2;

    /// A namespace that is slow to answer must not keep the sentry from the others, or from its own deadline.
    static Call brief_call(const PortType& port, const std::stop_token& stop) {
        return {deadline_after(std::min<Duration>(port.timeout, std::chrono::seconds{1})), stop};
    }

    void add(Watch& watch) {
        const std::lock_guard lock{mutex_};
        Watched& watched = watched_[watch.ns_];
        const auto is_surveyed = [](const Watch* other) { return other->interest_.has_value(); };
        if (std::none_of(watched.watches.begin(), watched.watches.end(), is_surveyed)) forget_survey();
        if (std::ssize(watched.watches) >= few && !watched.read_to && watch.interest_) want_read(watch.ns_);
        watched.watches.push_back(&watch);
        ring(watch);
        if (const auto due = deadline_after(watch.poll_interval_); due < survey_at_) {
            survey_at_ = due;
            interrupt_.request_stop();
        }
    }

    /// Makes sure that somebody listens, and that the next survey has something to compare with.
    void start(const PortType& port, const std::string& ns, bool is_surveyed, const std::stop_token& stop) {
        Lock lock{mutex_};
        if (sentry_ == nullptr) {
            Sleeper nobody;
            stand_sentry(lock, nobody, [&] { listen(port, lock, false, {deadline_after(port.timeout), stop}); });
            relieve_sentry();
        }
        if (!is_surveyed || watched_.at(ns).end) return;
        const SurveyFeeds::End end = survey_ends(port, lock, {{ns}}, stop).ends.at(0);
        if (!watched_.at(ns).end) watched_.at(ns).end = end;
    }

    template <class Duty>
    void stand_sentry(Lock& lock, Sleeper& sleeper, Duty&& duty) {
        sentry_ = &sleeper;
        try {
            std::forward<Duty>(duty)();
        } catch (...) {
            if (!lock.owns_lock()) lock.lock();
            sentry_ = nullptr;
            for (auto& [ns, watched] : watched_) ring_all(watched);
            throw;
        }
        sentry_ = nullptr;
    }

    void relieve_sentry() {
        if (sentry_ == nullptr && !sleepers_.empty()) sleepers_.back()->woken.notify_one();
    }

    /// One of each duty, so that none keeps the others from their turn.
    void patrol(const PortType& port, Lock& lock, SteadyClock::time_point until, const std::stop_token& stop) {
        interrupt_ = {};
        if (to_read_.empty() && SteadyClock::now() < survey_at_) {
            listen(port, lock, true, {std::min(until, survey_at_), interrupt_.get_token()});
        } else {
            listen(port, lock, false, {deadline_after(port.timeout), stop});
        }
        if (sentry_->rings == 0 && SteadyClock::now() >= survey_at_) survey(port, lock, stop);
        if (sentry_->rings == 0 && !to_read_.empty()) read_next(port, lock, stop);
    }

    void listen(const PortType& port, Lock& lock, bool wait, const Call& call) {
        lock.unlock();
        const AwaitCommit::Result heard = port.backend->perform(AwaitCommit{wait}, call);
        lock.lock();
        for (const std::string& ns : heard.namespaces) stir(ns);
        if (!heard.anywhere) return;
        survey_at_ = std::min(survey_at_, rested_at_);
        for (auto& [ns, watched] : watched_) {
            for (Watch* watch : watched.watches) {
                if (!watch->interest_) ring(*watch);
            }
        }
    }

    /// After a failure each feed counts as changed, so that its readers find out for themselves.
    SurveyFeeds::Result survey_ends(const PortType& port, Lock& lock, const SurveyFeeds& wanted,
                                    const std::stop_token& stop) {
        SurveyFeeds::Result found;
        lock.unlock();
        try {
            found = port.perform(wanted, brief_call(port, stop));
        } catch (const Error&) {
            found.ends.resize(wanted.namespaces.size(), {.version = -1});
        }
        lock.lock();
        return found;
    }

    void survey(const PortType& port, Lock& lock, const std::stop_token& stop) {
        std::erase_if(watched_, [](const auto& one) { return one.second.watches.empty(); });
        SurveyFeeds wanted{.seen = surveyed_};
        Duration interval = Duration::max();
        for (const auto& [ns, watched] : watched_) {
            for (const Watch* watch : watched.watches) {
                if (!watch->interest_) continue;
                interval = std::min(interval, watch->poll_interval_);
                if (wanted.namespaces.empty() || wanted.namespaces.back() != ns) wanted.namespaces.push_back(ns);
            }
        }
        survey_at_ = deadline_after(interval);
        if (wanted.namespaces.empty()) return;
        const auto began = SteadyClock::now();
        const std::uint64_t roll = roll_;
        const SurveyFeeds::Result found = survey_ends(port, lock, wanted, stop);
        // However busy the database is, surveys that its commits ask for take a fifth of the time at most.
        rested_at_ = began + ((SteadyClock::now() - began) * 5);
        if (roll == roll_) surveyed_ = found.mark;
        for (std::size_t at = 0; at < found.ends.size(); ++at) compare(wanted.namespaces[at], found.ends[at]);
    }

    void compare(const std::string& ns, const SurveyFeeds::End& end) {
        Watched& watched = watched_.at(ns);
        const std::optional<SurveyFeeds::End> before = std::exchange(watched.end, end);
        if (end.version < 0) {
            ring_all(watched);
        } else if (end.unnumbered) {
            want_read(ns);  // which numbers them, so that the next survey is not stirred by the same
        } else if (!before || before->version != end.version || before->stamp != end.stamp) {
            stir(ns);
        }
    }

    void forget_survey() {
        surveyed_.reset();
        ++roll_;
    }

    /// Something may have been committed there.
    void stir(std::string_view ns) {
        const auto found = watched_.find(ns);
        if (found == watched_.end()) return;
        const std::vector<Watch*>& watches = found->second.watches;
        const auto is_choosy = [](const Watch* watch) { return watch->interest_ && !watch->rung_; };
        const bool read_first = std::count_if(watches.begin(), watches.end(), is_choosy) > few;
        for (Watch* watch : watches) {
            if (!read_first || !watch->interest_) ring(*watch);
        }
        if (read_first) want_read(found->first);
    }

    void want_read(const std::string& ns) {
        try {
            if (std::find(to_read_.begin(), to_read_.end(), ns) == to_read_.end()) to_read_.push_back(ns);
        } catch (const std::bad_alloc&) {
            ring_all(watched_.at(ns));  // this may be a writer's thread, whose commit stands
        }
        interrupt_.request_stop();
    }

    void read_next(const PortType& port, Lock& lock, const std::stop_token& stop) {
        const std::string ns = std::move(to_read_.front());
        to_read_.erase(to_read_.begin());
        const auto found = watched_.find(ns);
        if (found == watched_.end()) return;
        Watched& watched = found->second;  // only a sentry removes one
        const std::optional<Position> from = watched.read_to;
        const bool with_kinds = std::any_of(watched.watches.begin(), watched.watches.end(), [](const Watch* watch) {
            return watch->interest_ && !watch->interest_->filter.kinds.empty();
        });
        lock.unlock();
        const News news = read_news(port.of(ns), from, with_kinds, brief_call(port, stop));
        lock.lock();
        watched.read_to = news.end;
        if (!from || !news.is_whole) return ring_all(watched);
        for (Watch* watch : watched.watches) {
            if (!watch->interest_) continue;
            if (news.concerns(*watch->interest_)) {
                ring(*watch);
            } else {
                const bool goes_on = watch->quiet_ && watch->quiet_->through.version == from->version;
                watch->quiet_ = {goes_on ? watch->quiet_->after : from->version, news.scan.end};
            }
        }
    }

    void ring_all(Watched& watched) {
        for (Watch* watch : watched.watches) ring(*watch);
    }

    void ring(Watch& watch) {
        watch.quiet_.reset();
        if (!std::exchange(watch.rung_, true)) wake(watch.sleeper_);
    }

    void wake(Sleeper& sleeper) {
        ++sleeper.rings;
        sleeper.woken.notify_one();
        if (sentry_ == &sleeper) interrupt_.request_stop();
    }

    mutable std::mutex mutex_;
    std::map<std::string, Watched, std::less<>> watched_;  // one stays until the survey after its last watch
    std::vector<std::string> to_read_;
    std::vector<Sleeper*> sleepers_;
    Sleeper* sentry_ = nullptr;
    std::stop_source interrupt_;  // ends the sentry's listening
    SteadyClock::time_point survey_at_ = SteadyClock::time_point::max();
    SteadyClock::time_point rested_at_{};
    ChangeMark surveyed_;
    std::uint64_t roll_ = 0;  // counts the changes to the list of namespaces
    // Last, so that it ends before what it stirs.
    CommitSubscription subscription_{this, [](void* self, std::string_view ns) {
                                         const std::lock_guard lock{static_cast<Lookout*>(self)->mutex_};
                                         static_cast<Lookout*>(self)->stir(ns);
                                     }};
};

}  // namespace weir::detail
