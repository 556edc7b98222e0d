// An Asio program that appends and consumes. weir's calls block, so they run on a pool and report back to the loop.
// To show that the loop is never held up, the database is locked at first, and only the loop can unlock it.

#include <soci/soci.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <chrono>
#include <exception>
#include <future>
#include <iostream>
#include <utility>
#include <vector>

#include <weir/consumers.hpp>
#include <weir/sqlite.hpp>

namespace asio = boost::asio;

// [offload]
/// Runs `work` on the pool, and then `done(result)` on the loop. What `work` throws leaves `loop.run()`.
template <class Work, class Done>
void offload(asio::thread_pool& pool, asio::io_context& loop, Work work, Done done) {
    asio::post(pool, [&loop, busy = asio::make_work_guard(loop), work, done] {
        std::packaged_task<decltype(work())()> task{work};
        task();
        asio::post(loop, [result = task.get_future().share(), done] { done(result.get()); });
    });
}
// [/offload]

class Service {
public:
    static constexpr int readings = 20;

    Service(asio::io_context& loop, const weir::Scope<weir::Sqlite>& scope)
        : loop_{loop}, scope_{scope}, member_{scope, "display", [this](const weir::Delivery& entry) { show(entry); }} {}

    [[nodiscard]] const std::vector<int>& shown() const { return shown_; }

    void append(int reading) {
        const auto write = [this, reading] { return scope_.append("sensor", reading); };
        offload(pool_, loop_, write, [this, reading](const weir::Receipt&) {
            timer_.cancel();  // there is news, so the next step need not wait
            if (reading < readings) append(reading + 1);
        });
    }

    // [consume]
    void consume() {
        const auto step = [this] { return member_.step(); };
        offload(pool_, loop_, step, [this](const weir::StepResult& done) {
            if (shown_.size() == readings) return;
            timer_.expires_after(done.next_step_in);
            timer_.async_wait([this](const boost::system::error_code&) { consume(); });
        });
    }
    // [/consume]

private:
    /// On the pool. It returns once the loop has the entry, so that the checkpoint never runs ahead of the loop.
    void show(const weir::Delivery& entry) {
        std::packaged_task<void()> task{[this, reading = entry.record().get<int>()] { shown_.push_back(reading); }};
        std::future<void> taken = task.get_future();
        asio::post(loop_, [moved = std::move(task)]() mutable { moved(); });
        taken.get();
    }

    asio::io_context& loop_;
    weir::Scope<weir::Sqlite> scope_;
    weir::Consumer member_;
    asio::steady_timer timer_{loop_};
    std::vector<int> shown_;
    asio::thread_pool pool_{2};  // last, so that its threads end first
};

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "sensors.db"}};
    weir::ConsumerGroups{engine.scope()}.create("display", {.partitions = 1});
    soci::session locker{*soci::factory_sqlite3(), "db=sensors.db timeout=30"};
    locker << "begin immediate";

    asio::io_context loop;
    Service service{loop, engine.scope()};
    asio::post(loop, [&] { service.append(1); });
    asio::post(loop, [&] { service.consume(); });
    asio::steady_timer unlock{loop, std::chrono::milliseconds{50}};
    unlock.async_wait([&](const boost::system::error_code&) { locker << "rollback"; });
    loop.run();

    int expected = 0;
    for (const int reading : service.shown()) {
        if (reading != ++expected) return 1;
    }
    std::cout << expected << " readings, in order\n";
    return expected == Service::readings ? 0 : 1;
}
