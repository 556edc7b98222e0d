#pragma once

#include <concepts>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/asio/detail/boost.hpp>
#include <weir/consumers/detail/handler.hpp>

namespace weir::detail {

/// One run of a consumer's handler on the loop, while the member's thread waits.
class Errand {
public:
    /// It copies the batch, because a handler may outlast the member.
    explicit Errand(std::span<const Delivery> batch) : batch_(batch.begin(), batch.end()) {
        for (Delivery& entry : batch_) entry.handler_call.may_wait = false;
    }

    [[nodiscard]] std::span<const Delivery> batch() const { return batch_; }

    /// False if the member has stopped waiting.
    bool begin() {
        const std::lock_guard lock{mutex_};
        return begun_ = !abandoned_;
    }

    void end(std::exception_ptr thrown) {
        const std::lock_guard lock{mutex_};
        thrown_ = std::move(thrown);
        ended_ = true;
        on_end_.notify_one();
    }

    /// Throws what the handler threw, or `cancelled`. After `stop` it still waits for a handler that has begun, but not
    /// after `closing`: the loop may have stopped, or be the thread that closes.
    void await(const std::stop_token& stop, const std::stop_token& closing) {
        std::unique_lock lock{mutex_};
        const auto has_ended = [&] { return ended_; };
        if (!on_end_.wait(lock, stop, has_ended) && !(begun_ && on_end_.wait(lock, closing, has_ended))) {
            abandoned_ = true;
            throw Error{Errc::cancelled, "stopped while waiting for the handler"};
        }
        if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    }

private:
    std::vector<Delivery> batch_;
    std::mutex mutex_;
    std::condition_variable_any on_end_;
    bool begun_ = false;
    bool ended_ = false;
    bool abandoned_ = false;
    std::exception_ptr thrown_;
};

/// A Consumer's handler that runs `Function` on the loop, and returns when that has.
template <class Function>
class LoopHandler {
    static constexpr bool batches = !std::invocable<Function&, const Delivery&>;
    using Unit = std::conditional_t<batches, std::span<const Delivery>, const Delivery&>;
    static_assert(std::invocable<Function&, Unit>,
                  "weir: a handler on the loop takes a const Delivery& or a std::span<const Delivery>, and no session");
    using Result = std::invoke_result_t<Function&, Unit>;

public:
    LoopHandler(Function function, boost::asio::any_io_executor loop, std::stop_token stop, std::stop_token closing)
        : function_{std::make_shared<Function>(std::move(function))},
          loop_{std::move(loop)},
          stop_{std::move(stop)},
          closing_{std::move(closing)} {}

    void operator()(const Delivery& entry) const
        requires(!batches)
    {
        hand_over({&entry, 1});
    }

    void operator()(std::span<const Delivery> batch) const
        requires batches
    {
        hand_over(batch);
    }

private:
    void hand_over(std::span<const Delivery> batch) const {
        const auto errand = std::make_shared<Errand>(batch);
        static_assert(requires { start(errand); }, "weir: a handler on the loop returns void or awaitable<void>");
        start(errand);
        errand->await(stop_, closing_);
    }

    void start(const std::shared_ptr<Errand>& errand) const
        requires std::is_void_v<Result>
    {
        boost::asio::post(loop_, [function = function_, errand] {
            std::exception_ptr thrown;
            try {
                if (errand->begin()) (*function)(unit_of<batches>(errand->batch()));
            } catch (...) {
                thrown = std::current_exception();
            }
            errand->end(std::move(thrown));
        });
    }

#ifdef BOOST_ASIO_HAS_CO_AWAIT
    void start(const std::shared_ptr<Errand>& errand) const
        requires std::same_as<Result, boost::asio::awaitable<void>>
    {
        boost::asio::co_spawn(loop_, attend(function_, errand),
                              [errand](std::exception_ptr thrown) { errand->end(std::move(thrown)); });
    }

    static boost::asio::awaitable<void> attend(std::shared_ptr<Function> function, std::shared_ptr<Errand> errand) {
        if (errand->begin()) co_await (*function)(unit_of<batches>(errand->batch()));
    }
#endif

    std::shared_ptr<Function> function_;
    boost::asio::any_io_executor loop_;
    std::stop_token stop_;
    std::stop_token closing_;
};

}  // namespace weir::detail
