#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include <weir/capture/detail/pace.hpp>
#include <weir/capture/detail/telling.hpp>

namespace weir::detail::user {

/// Whether a step gave way to one of the application's transactions.
inline bool gave_way(const Error& error) {
    return error.details().contains("sqlstate") &&
           (error.code() == Errc::busy || error.code() == Errc::serialization_failure);
}

/// One call of `Capture::drain`, or of an erasure. With nothing to do, it writes nothing.
class Drain {
public:
    Drain(const TablePort& on, std::stop_token stop) : on_{on}, stop_{std::move(stop)} {}

    DrainReport run() {
        on_.port.require_writable();
        // A gap that only the staged changes show is mended in a second round.
        for (int round = 0; round < 2; ++round) {
            const std::size_t gaps_before = report_.gaps.size();
            for (const Checkup& found : check()) tend(found);
            take_waiting();
            if (report_.gaps.size() == gaps_before) break;
        }
        if (failure_) std::rethrow_exception(failure_);
        if (has_gaps_ || !report_.gaps.empty()) report_open_gaps();
        return report_;
    }

    /// Only takes what is staged under `state`, as erased entries. They weigh nothing, so no cap refuses them.
    void erase_staged(CaptureState state) {
        state_ = std::move(state);
        take_waiting(EntryState::erased);
    }

private:
    std::vector<Checkup> check() {
        std::vector<Checkup> found;
        on_.look([&](const Tables& tables) { found = check_all(tables, on_.port.ns, state_); });
        return found;
    }

    void step(const std::function<void(Taps&)>& work) {
        pace_.step([&] { Taps::transact(on_, work); });
    }

    /// One table's trouble must not hold back the changes of the others.
    void tend(const Checkup& found) {
        has_gaps_ = has_gaps_ || !found.gap.empty();
        std::int64_t shape = found.captured.shape;
        // A table that another drain has renewed meanwhile has another shape, and is left to it.
        const auto on_table = [&](const std::function<void(Taps&, CapturedTable&)>& work) {
            step([&](Taps& taps) {
                if (CapturedTable* captured = taps.state.with_shape(shape)) work(taps, *captured);
            });
        };
        try {
            if (found.gap != found.captured.gap)
                on_table([](Taps& taps, CapturedTable& it) { taps.note_gap(it, check_up(taps.tables, it).gap); });
            if (!found.can_mend) return;
            bool copies = found.captured.copying;
            if (!found.gap.empty() || found.captured.stream != stream_of(state_, on_.port)) {
                on_table([&](Taps& taps, CapturedTable& it) {
                    taps.close(it);
                    taps.open(it);
                    shape = it.shape;
                    copies = true;
                });
            }
            while (std::exchange(copies, false) && !stop_.stop_requested()) {
                on_table([&](Taps& taps, CapturedTable& it) { copies = taps.copy_step(it); });
                take_waiting();
            }
        } catch (const Error& error) {
            if (!gave_way(error) && !failure_) failure_ = std::current_exception();
        }
    }

    void take_waiting(EntryState told_as = EntryState::live) {
        if (state_.staging == 0) return;
        std::optional<SeqRange> waiting;
        on_.look([&](const Tables& tables) { waiting = tables.staging.waiting(state_.staging); });
        const std::int64_t horizon = waiting.value_or(SeqRange{}).last;
        for (bool more = waiting.has_value(); more && !stop_.stop_requested();) {
            DrainReport told;
            step([&](Taps& taps) {
                told = Telling{taps, told_as}.run();
                waiting = taps.tables.staging.waiting(state_.staging);
                more = taps.state.unit != 0 || (waiting && waiting->first <= horizon);
            });
            report_.entries += told.entries;
            report_.omitted += told.omitted;
            report_.gaps.insert(report_.gaps.end(), told.gaps.begin(), told.gaps.end());
        }
    }

    void report_open_gaps() {
        for (const Checkup& found : check()) {
            if (found.gap.empty()) continue;
            std::erase_if(report_.gaps, [&](const CaptureGap& gap) { return gap.table == found.captured.name; });
            report_.gaps.push_back({found.captured.name, found.gap, true});
        }
    }

    const TablePort& on_;
    std::stop_token stop_;
    Pace pace_{on_.port};
    CaptureState state_;
    DrainReport report_;
    std::exception_ptr failure_;
    bool has_gaps_ = false;
};

}  // namespace weir::detail::user
