#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include <weir/capture/detail/table_port.hpp>
#include <weir/capture/values.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// Turns the changes of ordinary tables into entries of one namespace. A cheap handle, safe to share between threads.
/// Any number of processes may drain at once. The scope's timeout holds for each step.
class Capture {
public:
    /// Touches no database. The scope must be in no transaction.
    template <class Backend, class Codec>
    explicit Capture(const Scope<Backend, Codec>& scope) : port_{detail::table_port(port_of(scope))} {
        static_assert(detail::demand<Backend>(detail::CaptureOperations{}));
    }

    /// Adds the triggers; the next drain copies the rows that exist. Again with the same options it does nothing.
    /// Throws `not_found`, or `invalid_argument` with the reason why the table cannot be captured.
    void start(std::string_view table, const CaptureOptions& options = {}) const;

    /// Checks the tables, goes on with their copies, and stores all that was committed before the call.
    DrainReport drain() const;

    /// Drains once a second until `stop`, and outlasts failures that pass. `on_drain` hears of each that did anything.
    void run(const std::stop_token& stop, const std::function<void(const DrainReport&)>& on_drain = {}) const;

    /// The captured tables. It writes nothing.
    [[nodiscard]] std::vector<CaptureStatus> status() const;

    /// Those of a table that is captured, under any spelling of its name. Its `stream` is empty.
    [[nodiscard]] std::optional<CaptureOptions> options(std::string_view table) const;

    /// Runs SQL that changes a captured table, in one transaction with the renewal of its triggers, and copies it
    /// again.
    void alter(std::string_view table, std::string_view statements) const;

    /// Sends every row again, from the next drain on.
    void copy_again(std::string_view table) const;

    /// Drops the triggers, and drains. The entries stay.
    DrainReport remove(std::string_view table) const;

private:
    detail::TablePort port_;
};

}  // namespace weir
