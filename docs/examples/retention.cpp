// A device that trims what it has uploaded, and an erasure that reaches the central copy.

#include <chrono>
#include <iostream>

#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/sqlite.hpp>

int main() {
    using namespace std::chrono_literals;
    const weir::StreamEngine<weir::Sqlite> device_engine{{.path = "device.db"}};
    const weir::StreamEngine<weir::Sqlite> central_engine{{.path = "central.db"}};
    const auto device = device_engine.scope("plant");
    const auto central = central_engine.scope("plant");

    // [policies]
    const weir::Retention retention{device};
    retention.set_policy({.prefix = "sensor/", .max_entries = 10});
    retention.set_policy({.prefix = "job/", .max_age = 24h, .forget_after = 1h});
    retention.set_cap({.refuse_above = 64 << 20, .drop_oldest_above = 48 << 20});
    retention.register_replica("central", 30 * 24h);  // keep what it lacks, for 30 days at most

    for (int reading = 1; reading <= 100; ++reading) device.append("sensor/boiler", reading);
    weir::sync(device, central, {.hold = "central"});
    while (retention.maintain().more) {
    }
    // [/policies]
    if (device.stat("sensor/boiler").count != 10 || central.stat("sensor/boiler").count != 100) return 1;

    device.append("customer/7", "a private note");
    weir::sync(device, central, {.hold = "central"});

    // [erase]
    retention.erase_stream("customer/7");
    weir::sync(device, central, {.hold = "central"});
    const bool erased = central.read("customer/7").entries.at(0).erased;  // true, and its seq is still 1
    // [/erase]
    std::cout << "erased at the centre: " << std::boolalpha << erased << '\n';
    return erased ? 0 : 1;
}
