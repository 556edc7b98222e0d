#pragma once

#include <weir/asio.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>
#include <map>
#include <ostream>

#include "ledger/helpers.hpp"
#include "support/eventually.hpp"

#if BOOST_VERSION >= 107700
#include <boost/asio/bind_cancellation_slot.hpp>
#elif defined(WEIR_NEEDS_SLOTS)
#error "this build is for a Boost with cancellation slots"
#endif

namespace weir::test::on_loop {

namespace asio = boost::asio;
using namespace contract;
using Owner = AsioScope<AnyBackend>;
using Handle = AsioHandle<AnyBackend>;

/// How each call ended, by its name.
struct Heard : std::map<std::string, std::string> {
    using map::map;

    friend std::ostream& operator<<(std::ostream& out, const Heard& heard) {
        for (const auto& [name, outcome] : heard) out << name << ": " << outcome << "; ";
        return out;
    }
};

/// Adds "ok" or the name of the error's code under its name, so that a second completion shows.
struct Note {
    Heard* heard;
    std::string name;

    template <class... Value>
    void operator()(const std::exception_ptr& error, const Value&...) const {
        (*heard)[name] += error ? outcome_of([&] { std::rethrow_exception(error); }) : "ok";
    }
};

/// A loop that the test's thread runs, and an AsioScope on it whose calls have more time than the test has patience.
struct Loop {
    explicit Loop(const AsioOptions& options = {}) { shop.emplace(loop.get_executor(), scope, options); }

    Note note(std::string name) { return {&heard, std::move(name)}; }

    void run_until(const std::function<bool()>& condition) {
        loop.restart();
        const auto busy = asio::make_work_guard(loop);
        while (!condition()) REQUIRE(loop.run_one_for(std::chrono::seconds{20}) == 1);
    }

    void run_until_heard(std::size_t calls) {
        run_until([&] { return heard.size() >= calls; });
    }

    /// Until no work is left.
    void run() {
        loop.restart();
        loop.run_for(std::chrono::seconds{20});
        REQUIRE(loop.stopped());
    }

    void run(asio::awaitable<void> coroutine) {
        std::future<void> ended = asio::co_spawn(loop, std::move(coroutine), asio::use_future);
        run();
        ended.get();
    }

    /// Makes writes to the stream "s" wait, for as long as the result lives. It stores nothing.
    std::unique_ptr<Lent> lock() const {
        auto lent = std::make_unique<Lent>(database, scope);
        lent->scope.append("s", 0);
        return lent;
    }

    Database database;
    std::atomic<int> reads{0};
    TestScope scope =
        intercepted(database, counting("read_entries", reads), {.timeout = std::chrono::seconds{60}}).scope("shop");
    Heard heard;
    asio::io_context loop;
    std::optional<Owner> shop;
};

/// A function for `async_call` that keeps its thread until it is stopped.
inline auto until_stopped(std::atomic<int>& begun) {
    return [&begun](const TestScope& scope) {
        ++begun;
        static_cast<void>(follow(scope, "quiet"));
    };
}

/// Suspends a coroutine until `cancel` is called on the timer.
inline asio::awaitable<void> released(asio::steady_timer& gate) {
    gate.expires_at(asio::steady_timer::time_point::max());
    try {
        co_await gate.async_wait(asio::use_awaitable);
    } catch (const boost::system::system_error&) {
        co_return;
    }
}

}  // namespace weir::test::on_loop
