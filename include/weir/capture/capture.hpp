#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <weir/capture/detail/table_port.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// How to capture one table.
struct CaptureOptions {
    /// All tables of a namespace share one. Empty keeps it as it is, which at first is `capture/` and the site's id.
    std::string stream{};
    std::vector<std::string> exclude{};  ///< Columns that are never staged.
    bool old_row = true;                 ///< Updates and deletes carry the row as it was.
    bool new_row = true;                 ///< Inserts and updates carry the row as it is. A mirror needs that.
};

/// One captured table.
struct CaptureStatus {
    std::string table{};
    CaptureOptions options{};
    bool copying = false;  ///< Some of the rows that it had at the start are not staged yet.
    std::string gap{};     ///< Why its changes may be missed now. Empty if none are.
    std::vector<std::string> other_triggers{};
};

/// Changes of a table may have been missed.
struct CaptureGap {
    std::string table{};
    std::string reason{};
    bool open = false;  ///< They still are. Otherwise the table is being copied again.
};

/// What one drain did.
struct DrainReport {
    std::int64_t entries = 0;
    std::int64_t omitted = 0;  ///< Entries that lack their row, because it is too large or has NULL in its key.
    std::vector<CaptureGap> gaps{};
};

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
