// One thread that writes quickly, without waiting for each commit.

#include <atomic>
#include <iostream>
#include <string>

#include <weir/async.hpp>
#include <weir/sqlite.hpp>

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "app.db"}};
    std::atomic<int> failed = 0;

    // [submit]
    const weir::AsyncWriter writer{engine.scope("plant")};

    std::future<weir::Receipt> first = writer.append("boiler", {{"celsius", 80}});
    for (int reading = 0; reading < 1'000; ++reading) {
        writer.append("sensor-" + std::to_string(reading % 10), reading, {},
                      [&](const weir::Outcome<weir::Receipt>& stored) { failed += stored ? 0 : 1; });
    }
    writer.flush();                        // every call above has completed
    std::cout << first.get().seq << '\n';  // throws weir::Error if that one failed
    // [/submit]

    // [refusing]
    try {
        first = writer.refusing().append("boiler", {{"celsius", 81}});
    } catch (const weir::Error& error) {
        if (error.code() != weir::Errc::busy) throw;
        ++failed;  // the queue is full, and the call was not submitted
    }
    // [/refusing]
    return failed == 0 && first.get().seq == 2 ? 0 : 1;
}
