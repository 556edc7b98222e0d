// Copies a device's namespace to a central database: first with sync, then chunk by chunk.

#include <cstdlib>
#include <iostream>

#include <weir/replication.hpp>
#include <weir/sqlite.hpp>

int main() {
    const weir::StreamEngine<weir::Sqlite> device_engine{{.path = "device.db"}};
    const weir::StreamEngine<weir::Sqlite> central_engine{{.path = "central.db"}};
    const auto device = device_engine.scope("plant");
    const auto central = central_engine.scope("plant");
    device.append("pump-7/pressure", weir::Json{{"bar", 2.5}});

    // [sync]
    const weir::SyncReport report = weir::sync(device, central, {.allowed_prefix = "pump-7/"});
    std::cout << report.rows << " rows, now at version " << report.checkpoint.version() << '\n';
    // [/sync]

    for (int i = 0; i < 20; ++i) device.append("pump-7/pressure", weir::Json{{"trace", std::string(2'000, 'x')}});
    const weir::Uuid device_site = weir::Site{device}.id();

    // [window]
    const weir::Exporter exporter{device};
    const weir::Replica replica{central, device_site, {.allowed_prefix = "pump-7/"}};
    for (bool more = true; more;) {
        const weir::ExportOptions window{.since = replica.checkpoint(), .max_window_bytes = 16'000};
        for (const weir::Chunk& chunk : exporter.window(window)) {
            replica.apply(chunk.bytes);
            more = chunk.end && chunk.end->window_capped;
        }
    }
    // [/window]

    // [stateless]
    weir::Chunk chunk = exporter.first({.chunk_bytes = 8'192});
    while (chunk.next) {
        const std::string token = chunk.next->to_string();  // goes to the client with chunk.bytes, and comes back
        chunk = exporter.next(weir::ExportCursor::parse(token));
    }
    const weir::Watermark since = chunk.end->watermark;  // only the final chunk has one
    // [/stateless]

    // [handover]
    weir::Site{device}.hand_over("pump-7/pressure", weir::Site{central}.id());
    weir::sync(device, central);
    central.append("pump-7/pressure", weir::Json{{"bar", 0}});  // the device now gets foreign_writer
    // [/handover]

    weir::sync(central, device);
    return since.version() == 21 && device.stat("pump-7/pressure").head_seq == 22 ? EXIT_SUCCESS : EXIT_FAILURE;
}
