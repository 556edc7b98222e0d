#pragma once

#include <algorithm>
#include <chrono>

#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/schedule/detail/landing.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail {

/// Empty in a namespace where nothing was ever scheduled.
inline SurveyHeads::Shelf schedule_shelf(const AnyPort& port) {
    const Address flag = schedule_flag_address();
    return {port.ns, flag.space, flag.kind};
}

/// When a member next lands its namespace's scheduled entries: after each survey, since anybody may have scheduled
/// one, and when the first that it knows of is due. Never, while nothing was ever scheduled there.
class LandingTimer {
public:
    [[nodiscard]] Timestamp due_at() const { return due_at_; }

    void note_flag(bool exists) { is_used_ = exists; }

    void note_survey(Timestamp now) {
        if (is_used_) due_at_ = std::min(due_at_, now);
    }

    /// One bounded step. After a failure the next comes with the next survey.
    void land_if_due(const AnyPort& port, Timestamp now) {
        if (now < due_at_) return;
        due_at_ = Timestamp::max();
        const Landed landed = land_due(port, port.call());
        if (landed.more) {
            due_at_ = now;
        } else if (landed.next_due) {
            // The member's reckoning of the time may be ahead of the database's.
            due_at_ = std::max<Timestamp>(*landed.next_due, now + std::chrono::milliseconds{1});
        }
    }

    /// Another member of the namespace has just landed, and sees to what follows.
    void stand_down() { due_at_ = Timestamp::max(); }

private:
    bool is_used_ = false;
    Timestamp due_at_ = Timestamp::max();
};

}  // namespace weir::detail
