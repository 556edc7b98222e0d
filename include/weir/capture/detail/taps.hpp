#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <weir/capture/detail/bound_tables.hpp>
#include <weir/capture/detail/checkup.hpp>
#include <weir/feed/detail/position.hpp>

namespace weir::detail::user {

inline std::string stream_of(const CaptureState& state, const AnyPort& port) {
    return state.stream.empty() ? "capture/" + numbered_so_far(port, port.call()).site : state.stream;
}

/// A namespace's captures, in a transaction that has locked them.
struct Taps {
    const AnyPort& port;
    const Tables& tables;
    CaptureState state;

    /// Runs `work`, and stores the state with it.
    static void transact(const TablePort& on, const std::function<void(Taps&)>& work) {
        on.transact([&](const AnyPort& inner, const Tables& tables) {
            Registered row = tables.staging.lock(inner.ns);
            Taps taps{inner, tables, CaptureState::of(row)};
            if (row.lost_staging) {
                taps.state.unit = 0;
                for (CapturedTable& captured : taps.state.tables)
                    taps.note_gap(captured, "its staging table was dropped");
            }
            work(taps);
            row.state = CaptureState::layout.pack(taps.state);
            tables.staging.save(row);
        });
    }

    void note_gap(CapturedTable& captured, const std::string& reason) const {
        if (reason.empty()) return;
        if (captured.gap.empty()) tables.staging.mark(state.staging, captured.shape, Op::gap, reason);
        captured.gap = reason;
    }

    /// Drops the triggers. All that they staged comes before whatever is staged from here on.
    void close(CapturedTable& captured) const {
        const std::optional<Table> table = tables.catalogue.describe(captured.id, captured.tap);
        if (table && obstacle_to({}, table).empty()) tables.staging.lock_table(*table);
        if (captured.shape != 0) note_gap(captured, check_up(tables, captured).gap);
        tables.staging.uninstall(captured.tap);
        if (captured.shape != 0) tables.staging.mark(state.staging, captured.shape, Op::retire, "");
    }

    /// After `close`: makes the triggers, and begins a copy.
    void open(CapturedTable& captured) {
        const std::optional<Table> table = tables.catalogue.describe(captured.id, captured.tap);
        if (const std::string obstacle = obstacle_to(captured, table); !table || !obstacle.empty()) {
            throw Error{table ? Errc::invalid_argument : Errc::not_found,
                        fmt::format("the table '{}' cannot be captured: {}", captured.name, obstacle),
                        {{"table", captured.name}}};
        }
        // Random, so that triggers which outlived an emptied list are not taken for these.
        constexpr std::int64_t shapes = 0x3FFF'FFFF;
        captured.shape = 0;
        while (captured.shape == 0 || state.images.contains(captured.shape)) captured.shape = random_int64() & shapes;
        Image& image = state.images[captured.shape] = {captured.name, {}, captured.old_image, captured.new_image};
        std::vector<std::size_t>& excluded = captured.exclude_places = {};
        for (const std::string& name : captured.exclude)
            excluded.push_back(place_of(*table, *find_column(*table, name)));
        for (const Column& column : table->columns) {
            if (std::count(excluded.begin(), excluded.end(), place_of(*table, column)) == 0)
                image.columns.push_back(column);
        }
        tables.staging.install(tap(captured, *table));
        tables.staging.mark(state.staging, captured.shape, Op::shape, "");
        captured.fingerprint = tables.catalogue.describe(captured.id, captured.tap).value_or(Table{}).fingerprint;
        captured.stream = stream_of(state, port);
        captured.gap.clear();
        captured.copying = true;
        captured.copy_after.clear();
        captured.copy_until = pack(tables.staging.last_key(tap(captured, *table)));
    }

    /// Stages the next rows of the copy. False once there is nothing more to do for now.
    bool copy_step(CapturedTable& captured) const {
        constexpr std::size_t step_rows = 1'000;
        const Checkup found = check_up(tables, captured);
        if (!captured.copying || !found.gap.empty() || !found.table) return false;
        const std::optional<Values> last = tables.staging.copy(tap(captured, *found.table), unpack(captured.copy_after),
                                                               unpack(captured.copy_until), step_rows);
        captured.copy_after = pack(last.value_or(Values{}));
        if (last) return true;
        captured.copying = false;
        captured.copy_until.clear();
        tables.staging.mark(state.staging, captured.shape, Op::copied, "");
        return false;
    }

private:
    [[nodiscard]] Tap tap(const CapturedTable& captured, const Table& table) const {
        return {state.staging, captured.tap, captured.shape, &state.images.at(captured.shape), &table};
    }
};

}  // namespace weir::detail::user
