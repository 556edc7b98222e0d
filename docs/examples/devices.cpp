// Two devices write an ordinary table. Their rows reach one table at a hub, with no server.

#include <soci/soci.h>
#include <soci/sqlite3/soci-sqlite3.h>

#include <cstdlib>
#include <iostream>
#include <string>

#include <weir/capture.hpp>
#include <weir/replication.hpp>
#include <weir/sqlite.hpp>

int main() {
    const weir::StreamEngine<weir::Sqlite> hub_engine{{.path = "hub.db"}};
    const auto hub = hub_engine.scope("plant");

    for (const std::string name : {"pump-7", "pump-8"}) {
        soci::session sql{*soci::factory_sqlite3(), "db=" + name + ".db"};
        sql << "CREATE TABLE readings (id INTEGER PRIMARY KEY, bar REAL, pin TEXT)";
        sql << "INSERT INTO readings VALUES (1, 2.5, '1234')";
        const weir::StreamEngine<weir::Sqlite> engine{{.path = name + ".db"}};
        const auto device = engine.scope("plant");

        // [capture]
        const weir::Capture capture{device};
        capture.start("readings", {.stream = name + "/rows", .exclude = {"pin"}});

        sql << "INSERT INTO readings VALUES (2, 2.75, '1234')";  // any client, in any language
        sql << "UPDATE readings SET bar = 0 WHERE id = 1";

        for (const weir::CaptureGap& gap : capture.drain().gaps) std::cerr << gap.table << ": " << gap.reason << '\n';
        // [/capture]

        weir::sync(device, hub, {.allowed_prefix = name + "/"});
    }

    // [mirror]
    const weir::Mirror mirror{hub, {{.name = "readings", .source_column = "device"}}};
    const weir::MirrorReport report = mirror.catch_up();
    std::cout << report.changes << " changes applied\n";
    // [/mirror]

    soci::session sql{*soci::factory_sqlite3(), "db=hub.db"};
    std::string rows;
    sql << "SELECT group_concat(device || ' ' || id || ' ' || bar, ', ') FROM (SELECT * FROM readings ORDER BY 1, 2)",
        soci::into(rows);
    std::cout << rows << '\n';
    const bool is_right = rows == "pump-7/rows 1 0.0, pump-7/rows 2 2.75, pump-8/rows 1 0.0, pump-8/rows 2 2.75";
    return is_right && report.incomplete.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}
