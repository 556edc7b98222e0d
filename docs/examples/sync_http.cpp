// A hub serves sync from an HTTP server of its own, and a device pushes to it and pulls from it.

#include <httplib.h>

#include <cstdlib>
#include <iostream>
#include <thread>

#include <weir/sqlite.hpp>
#include <weir/sync_http.hpp>

int main() {
    const weir::StreamEngine<weir::Sqlite> hub_engine{{.path = "hub.db"}};
    const weir::StreamEngine<weir::Sqlite> device_engine{{.path = "device.db"}};
    const auto device = device_engine.scope();
    device.append("pump-7/pressure", weir::Json{{"bar", 2.5}});
    hub_engine.scope("plant").append("pump-7/orders", "stop");
    hub_engine.scope("plant").append("pump-8/orders", "start");
    const std::string token = "only-an-example";
    httplib::Server server;

    // [handler]
    const weir::SyncGrant grant{.token = token, .ns = "plant", .prefix = "pump-7/", .push = true, .pull = true};
    const weir::SyncHandler handler{hub_engine, {.grants = {grant}}};
    server.set_payload_max_length(weir::sync_request_bytes_max);
    server.Post("/v1/(.*)", [&](const httplib::Request& request, httplib::Response& response) {
        const std::string header = request.get_header_value("Authorization");
        const std::string shown = header.starts_with("Bearer ") ? header.substr(7) : "";
        const weir::SyncResponse answer = handler.handle(shown, request.matches[1].str(), request.body);
        response.status = answer.status;
        response.set_content(answer.body, "application/octet-stream");
    });
    // [/handler]

    const std::string url = "http://127.0.0.1:" + std::to_string(server.bind_to_any_port("127.0.0.1"));
    std::thread serving{[&] { server.listen_after_bind(); }};
    {
        // [client]
        const weir::SyncRemote hub = weir::http_remote({.url = url, .token = token});
        const weir::SyncReport pushed = weir::sync(device, hub);
        const weir::SyncReport pulled = weir::sync(hub, device, {.register_hold = true});
        std::cout << pushed.rows << " rows up, " << pulled.rows << " down\n";
        // [/client]
    }
    server.stop();
    serving.join();
    const bool has_its_own = device.stat("pump-7/orders").count == 1 && device.stat("pump-8/orders").count == 0;
    return has_its_own && hub_engine.scope("plant").stat("pump-7/pressure").count == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
