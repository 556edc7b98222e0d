#pragma once

#include <exception>
#include <stop_token>
#include <utility>

#include <weir/asio/detail/crew.hpp>
#include <weir/asio/detail/reply.hpp>

namespace weir::detail {

/// A blocking function of a stop token, whose result goes to an Asio handler.
template <class Value, class Handler, class Function>
class AsioJob final : public Crew::Job {
public:
    AsioJob(Function function, Handler handler, const boost::asio::any_io_executor& loop, SideEffects effects)
        : function_{std::move(function)}, reply_{std::move(handler), loop, effects} {}

    [[nodiscard]] AsioReply<Value, Handler>& reply() { return reply_; }

    void work() noexcept override {
        reply_.record([&] { return function_(reply_.stop()); });
    }
    void fail(std::exception_ptr error) noexcept override { reply_.fail(std::move(error)); }
    void finish() noexcept override { reply_.send(); }

private:
    Function function_;
    AsioReply<Value, Handler> reply_;
};

}  // namespace weir::detail
