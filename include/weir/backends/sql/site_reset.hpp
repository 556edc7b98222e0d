#pragma once

#include <chrono>

#include <weir/backends/sql/connection.hpp>
#include <weir/storage/site_reset.hpp>

namespace weir::detail::sql {

inline ResetSite::Result execute(Connection& connection, const ResetSite& reset) {
    static constexpr Statement rename{"UPDATE @meta SET site = $2 WHERE site = $1"};
    static constexpr Statement renamed{"SELECT count(*) FROM @meta WHERE site = $1"};
    static constexpr Statement disown_heads{"UPDATE @heads SET site = $1 WHERE site = '' AND space BETWEEN $2 AND $3"};
    static constexpr Statement disown_versions{
        "UPDATE @feed SET origin_site = $1, origin_version = version WHERE origin_site = ''"};
    bool done = false;
    in_transaction(connection, std::chrono::seconds{10}, [&] {
        connection.run(rename, {reset.old_site, reset.new_site});
        done = connection.integer(renamed, {reset.new_site}) == 1;
        if (done && reset.disown) {
            connection.admit(Pass::remove);
            connection.run(disown_heads, {reset.old_site, Space::table, Space::notice});
            connection.run(disown_versions, {reset.old_site});
        }
        return done;
    });
    return done;
}

}  // namespace weir::detail::sql
