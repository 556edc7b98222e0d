// An Asio program that appends, follows and consumes with coroutines.
// To show that the loop is never held up, the database is locked at first, and only the loop can unlock it.

#include <soci/soci.h>

#include <exception>
#include <iostream>
#include <stop_token>
#include <utility>  // before Asio, for Boost 1.74
#include <vector>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <weir/asio.hpp>
#include <weir/sqlite.hpp>

namespace asio = boost::asio;
using Sensors = weir::AsioHandle<weir::Sqlite>;

namespace {

constexpr int readings = 20;

// [write]
asio::awaitable<void> measure(Sensors sensors) {
    for (int reading = 1; reading <= readings; ++reading) {
        const weir::AppendOptions options{.expected_seq = reading};
        co_await sensors.async_append("sensor", reading, options, asio::use_awaitable);  // throws weir::Error
    }
}
// [/write]

asio::awaitable<void> watch(Sensors sensors) {
    // [follow]
    weir::ReadOptions from{.after = 0};
    const weir::WaitOptions for_ever;
    while (from.after < readings) {
        const auto page = co_await sensors.async_follow("sensor", from, for_ever, asio::use_awaitable);
        from.after = page.entries.back().seq;
    }
    // [/follow]
    // [call]
    const auto count = [](const weir::Scope<weir::Sqlite>& scope) { return scope.stat("sensor").count; };
    const auto stored = co_await sensors.async_call(count, asio::use_awaitable);
    // [/call]
    std::cout << stored << " readings\n";
}

// [consume]
asio::awaitable<void> display(Sensors sensors, std::vector<int>& shown) {
    std::stop_source enough;
    const auto show = [&](const weir::Delivery& entry) -> asio::awaitable<void> {
        co_await sensors.async_append("screen", entry.record(), asio::use_awaitable);
        shown.push_back(entry.record().get<int>());  // on the loop, so it needs no lock
        if (shown.size() == readings) enough.request_stop();
    };
    try {
        co_await sensors.with_stop(enough.get_token()).async_consume("display", show, asio::use_awaitable);
    } catch (const weir::Error& error) {
        if (error.code() != weir::Errc::cancelled) throw;
    }
}
// [/consume]

void rethrow(const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
}

}  // namespace

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "sensors.db"}};
    weir::ConsumerGroups{engine.scope()}.create("display", {.filter = {.prefix = "sensor"}});
    soci::session locker{*soci::factory_sqlite3(), "db=sensors.db timeout=30"};
    locker << "begin immediate";
    std::vector<int> shown;

    // [open]
    asio::io_context loop;
    const weir::AsioScope sensors{loop.get_executor(), engine.scope()};
    // [/open]
    sensors.async_append("log", "started",
                         [](const std::exception_ptr& error, const weir::Receipt&) { rethrow(error); });
    asio::co_spawn(loop, measure(sensors), rethrow);
    asio::co_spawn(loop, watch(sensors), rethrow);
    asio::co_spawn(loop, display(sensors, shown), rethrow);
    asio::post(loop, [&] { locker << "rollback"; });
    loop.run();

    int expected = 0;
    for (const int reading : shown) {
        if (reading != ++expected) return 1;
    }
    return expected == readings ? 0 : 1;
}
