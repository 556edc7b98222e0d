#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/capture/capture.hpp>
#include <weir/capture/detail/drain.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {
namespace detail::user {

inline std::string checked_table(std::string_view name) {
    require(!name.empty(), "the table's name is empty");
    validate_name(name, "name of the table", kind_bytes_max);
    return std::string{name};
}

/// Waits for a table's writers in short turns, so that they never queue long behind us.
inline void transact_patiently(const TablePort& on, const std::function<void(Taps&)>& work) {
    for (const Call whole = on.port.call();; pause(whole, std::chrono::milliseconds{200})) {
        try {
            return Taps::transact(on, work);
        } catch (const Error& error) {
            if (!gave_way(error) || whole.over()) throw;
        }
    }
}

/// Runs `work` on a captured table while it has no triggers.
inline void while_closed(const TablePort& on, std::string_view table,
                         const std::function<void(Taps&, CapturedTable&)>& work) {
    const std::string name = checked_table(table);
    const Error unknown{Errc::not_found, fmt::format("the table '{}' is not captured", name), {{"table", name}}};
    on.look([&](const Tables& tables) {
        if (tables.staging.registered(on.port.ns).empty()) throw Error{unknown};
    });
    transact_patiently(on, [&](Taps& taps) {
        CapturedTable* captured = taps.state.find(taps.tables, name);
        if (captured == nullptr) throw Error{unknown};
        taps.close(*captured);
        work(taps, *captured);
    });
}

inline void start_capture(Taps& taps, const std::string& name, const CaptureOptions& options) {
    CaptureState& state = taps.state;
    CapturedTable* captured = taps.state.find(taps.tables, name);
    if (captured == nullptr) {
        captured = &state.tables.emplace_back(CapturedTable{name, taps.tables.catalogue.identify(name),
                                                            fmt::format("capture_{}_{}", state.staging, ++state.taps)});
    }
    if (!options.stream.empty() && options.stream != stream_of(state, taps.port)) {
        require(state.tables.size() == 1,
                fmt::format("the namespace's other tables go to the stream '{}', and all share one",
                            stream_of(state, taps.port)));
        state.stream = options.stream;
    }
    if (captured->stream == stream_of(state, taps.port) && captured->exclude == options.exclude &&
        captured->old_image == options.old_image && captured->new_image == options.new_image) {
        return;
    }
    taps.close(*captured);
    if (captured->exclude != options.exclude) captured->exclude_places.clear();
    captured->exclude = options.exclude;
    captured->old_image = options.old_image;
    captured->new_image = options.new_image;
    taps.open(*captured);
}

}  // namespace detail::user

WEIR_INLINE void Capture::start(std::string_view table, const CaptureOptions& options) const {
    namespace user = detail::user;
    const std::string name = user::checked_table(table);
    detail::validate_name(options.stream, "stream name");
    for (const std::string& column : options.exclude) detail::validate_name(column, "name of an excluded column");
    bool is_new = false;
    port_.look([&](const user::Tables& tables) { is_new = tables.staging.registered(port_.port.ns).empty(); });
    if (is_new)
        port_.transact([](const detail::AnyPort& port, const user::Tables& tables) { tables.staging.enrol(port.ns); });
    user::transact_patiently(port_, [&](user::Taps& taps) { user::start_capture(taps, name, options); });
}

WEIR_INLINE DrainReport Capture::drain() const { return detail::user::Drain{port_, {}}.run(); }

WEIR_INLINE void Capture::run(const std::stop_token& stop,
                              const std::function<void(const DrainReport&)>& on_drain) const {
    for (const Call whole{detail::SteadyClock::time_point::max(), stop}; !whole.over();
         detail::pause(whole, std::chrono::seconds{1})) {
        try {
            const DrainReport report = detail::user::Drain{port_, stop}.run();
            if (on_drain && (report.entries > 0 || !report.gaps.empty())) on_drain(report);
        } catch (const Error& error) {
            if (!error.retryable()) throw;
        }
    }
}

WEIR_INLINE std::vector<CaptureStatus> Capture::status() const {
    namespace user = detail::user;
    user::CaptureState state;
    std::vector<user::Checkup> found;
    port_.look([&](const user::Tables& tables) { found = user::check_all(tables, port_.port.ns, state); });
    std::vector<CaptureStatus> all;
    all.reserve(found.size());
    for (const auto& [captured, table, gap, can_mend] : found) {
        all.push_back({captured.name,
                       {captured.stream, captured.exclude, captured.old_image, captured.new_image},
                       captured.copying,
                       gap,
                       table.value_or(user::Table{}).other_triggers});
    }
    return all;
}

WEIR_INLINE std::optional<CaptureOptions> Capture::options(std::string_view table) const {
    namespace user = detail::user;
    const std::string name = user::checked_table(table);
    std::optional<CaptureOptions> options;
    port_.look([&](const user::Tables& tables) {
        user::CaptureState state = user::CaptureState::read(tables, port_.port.ns);
        if (const user::CapturedTable* captured = state.find(tables, name))
            options = {"", captured->exclude, captured->old_image, captured->new_image};
    });
    return options;
}

WEIR_INLINE void Capture::alter(std::string_view table, std::string_view statements) const {
    namespace user = detail::user;
    detail::validate_name(statements, "statement", port_.port.limits().record_bytes);
    user::while_closed(port_, table, [&](user::Taps& taps, user::CapturedTable& captured) {
        taps.tables.staging.alter(std::string{statements});
        taps.open(captured);
    });
}

WEIR_INLINE void Capture::copy_again(std::string_view table) const {
    namespace user = detail::user;
    user::while_closed(port_, table, [](user::Taps& taps, user::CapturedTable& captured) { taps.open(captured); });
}

WEIR_INLINE DrainReport Capture::remove(std::string_view table) const {
    namespace user = detail::user;
    user::while_closed(port_, table, [](user::Taps& taps, user::CapturedTable& captured) {
        taps.state.tables.erase(taps.state.tables.begin() + (&captured - taps.state.tables.data()));
    });
    return drain();
}

}  // namespace weir
