#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/table_port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// One table on a mirror's list. All but `into` are fixed for that table until `Mirror::remove`.
struct MirrorTable {
    std::string name{};           ///< At the source.
    std::string into{};           ///< Here. Empty means `name`.
    std::string source_column{};  ///< If given, a column of the key that gets the name of the source's stream.
    std::string prefix{};         ///< Only streams that start with it.
};

/// What to do with a change to a row that someone else wrote.
enum class OnConflict : std::uint8_t {
    stop,       ///< Fail with `diverged`.
    keep,       ///< Report it, and leave the row.
    overwrite,  ///< Report it, and apply the change.
};

/// A change that met another writer's row, or that its table cannot take.
struct MirrorProblem {
    bool is_conflict = false;
    std::string table{};  ///< Here.
    Json key{};           ///< As in the record; null if there is none.
    std::string stream{};
    std::int64_t seq = 0;
    std::string other{};  ///< For a conflict: the stream that wrote the row, or "local".
    std::string message{};
};

/// How a mirror deals with trouble.
struct MirrorOptions {
    OnConflict on_conflict = OnConflict::stop;
    bool skip_unfit = false;   ///< Pass over a change that its table cannot take, instead of failing.
    bool add_columns = true;   ///< Add a column that the source has and the table lacks.
    bool accept_loss = false;  ///< Pass over entries that retention removed, instead of failing with `trimmed`.
    /// Hears of each problem that is passed, inside the transaction: again, if that does not commit.
    std::function<void(const MirrorProblem&)> on_problem{};
};

/// What a mirror did.
struct MirrorReport {
    std::int64_t changes = 0;  ///< Entries with a row of a listed table, problems included.
    std::int64_t conflicts = 0;
    std::int64_t unfit = 0;
    bool caught_up = false;
    std::vector<std::string> incomplete{};  ///< The tables that may differ from a source, as after a gap.
};

/// Applies a namespace's captured changes to ordinary tables of its database, exactly once, and never part of a source
/// transaction. A cheap handle. Any number of mirrors may run at once.
class Mirror {
public:
    /// Touches no database. List parents before their children. The scope must be in no transaction.
    template <class Backend, class Codec>
    Mirror(const Scope<Backend, Codec>& scope, std::vector<MirrorTable> tables, MirrorOptions options = {})
        : port_{detail::table_port(port_of(scope))}, tables_{std::move(tables)}, options_{std::move(options)} {
        static_assert(detail::demand<Backend>(detail::CaptureOperations{}));
    }

    /// One transaction. Throws `diverged` at a conflict, `invalid_argument` at an unfit change, and `trimmed`.
    MirrorReport step() const;

    /// Steps until all that was stored before is applied.
    MirrorReport catch_up() const;

    /// Applies changes as they come until `stop`, and outlasts failures that pass.
    void run(const std::stop_token& stop) const;

    /// Forgets the tables' checkpoints, holds and sources. Their rows stay.
    void remove() const;

private:
    detail::TablePort port_;
    std::vector<MirrorTable> tables_;
    MirrorOptions options_;
};

}  // namespace weir
