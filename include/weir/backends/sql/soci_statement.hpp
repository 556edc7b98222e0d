#pragma once

#include <soci/into.h>
#include <soci/session.h>
#include <soci/statement.h>
#include <soci/use.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <weir/storage/loan.hpp>

namespace weir::detail::sql {

/// Texts that go to or come from SOCI. It reads any number as text, and so never as one of 32 bits.
using Words = std::vector<std::string>;

/// A connection's own session, or else the one that is lent to the call.
inline soci::session& session_for(const std::unique_ptr<soci::session>& owned, const Call& call) {
    if (owned != nullptr) return *owned;
    require(call.loan != nullptr && call.loan->session != nullptr, "this call needs a SOCI session, not a bare handle");
    return *static_cast<soci::session*>(call.loan->session);
}

/// Runs one statement through SOCI, with `values` bound to `:v1`, `:v2` and so on. Gives the first `columns` of each
/// row, one row after another. It leaves nothing prepared, and throws SOCI's errors.
inline Words ask_soci(soci::session& session, const std::string& text, const Words& values, std::size_t columns) {
    Words row(columns);
    soci::statement statement{session};
    for (std::size_t i = 0; i < values.size(); ++i)
        statement.exchange(soci::use(values[i], "v" + std::to_string(i + 1)));
    for (std::string& column : row) statement.exchange(soci::into(column));
    statement.alloc();
    statement.prepare(text, soci::details::st_one_time_query);
    statement.define_and_bind();
    Words found;
    for (bool more = statement.execute(true) && columns > 0; more; more = statement.fetch()) {
        for (const std::string& column : row) found.push_back(column);
    }
    return found;
}

}  // namespace weir::detail::sql
