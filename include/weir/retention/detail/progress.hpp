#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/retention/detail/settings.hpp>

namespace weir::detail {

/// How far one chore has come through the feed. It only moves forwards, so its cost follows the writes.
struct Frontier {
    std::int64_t version = 1;  ///< With `run`, the first row that is not dealt with.
    std::int64_t run = 0;
    std::int64_t mark = 0;  ///< For forgetting: every version up to this one was written by `marked_at`.
    Timestamp marked_at{};
};

/// The sweep goes over the whole feed, backwards, once enough has been removed to pay for that.
struct SweepProgress {
    std::int64_t version = 0;  ///< With `run`, the next row of the pass. 0 between passes.
    std::int64_t run = 0;
    std::int64_t trims = 0;    ///< The count of announced removals when the last pass began.
    std::int64_t removed = 0;  ///< Entries and heads that housekeeping has removed since.
    std::int64_t kept = 0;     ///< The rows that the last pass left.
    Timestamp began_at{};
};

/// Where `maintain` goes on. Every chore can be repeated, so losing it costs only time.
struct MaintenanceProgress {
    std::string generation{};  ///< Of the settings that the frontiers are true for.
    std::size_t chore = 0;
    std::optional<Address> resume{};  ///< Within a chore that lists heads.
    SweepProgress sweep{};
    std::vector<Frontier> frontiers{};  ///< One for each chore.

    [[nodiscard]] std::string pack() const {
        ByteWriter out = retention_format.writer();
        out.text(generation).count(chore).number(resume ? 1 : 0);
        if (resume) out.number(static_cast<std::int64_t>(resume->space)).text(resume->kind).text(resume->name);
        out.number(sweep.version).number(sweep.run).number(sweep.trims).number(sweep.removed).number(sweep.kept);
        out.number(to_micros(sweep.began_at));
        for (const Frontier& at : frontiers) {
            out.number(at.version).number(at.run).number(at.mark).number(to_micros(at.marked_at));
        }
        return out.take();
    }

    static MaintenanceProgress unpack(std::string_view state) {
        if (state.empty()) return {};
        ByteReader in = retention_reader(state);
        MaintenanceProgress progress{std::string{in.text()}, static_cast<std::size_t>(in.number())};
        if (in.number() != 0) {
            progress.resume = Address{static_cast<Space>(in.number()), std::string{in.text()}, std::string{in.text()}};
        }
        progress.sweep = {in.number(), in.number(), in.number(), in.number(), in.number(), from_micros(in.number())};
        while (!in.done()) {
            progress.frontiers.push_back({in.number(), in.number(), in.number(), from_micros(in.number())});
        }
        return progress;
    }
};

}  // namespace weir::detail
