#pragma once

#include <chrono>

#include <weir/backends/sql/connection.hpp>
#include <weir/storage/site_reset.hpp>

namespace weir::detail::sql {

template <Connection C>
ResetSite::Result execute(C& connection, const ResetSite& reset) {
    const std::string old_site{reset.old_site};
    const std::string new_site{reset.new_site};
    bool done = false;
    in_transaction(connection, std::chrono::seconds{10}, [&] {
        connection.ask("UPDATE @meta SET site = :v2 WHERE site = :v1", {old_site, new_site});
        done = connection.ask("SELECT site FROM @meta", {}, 1) == Words{new_site};
        if (!done || !reset.disown) return done;
        connection.admit(Pass::remove);
        connection.ask("UPDATE @heads SET site = :v1 WHERE site = '' AND space BETWEEN @#table AND @#notice",
                       {old_site});
        connection.ask("UPDATE @feed SET origin_site = :v1, origin_version = version WHERE origin_site = ''",
                       {old_site});
        return true;
    });
    return done;
}

}  // namespace weir::detail::sql
