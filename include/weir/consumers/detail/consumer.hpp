#pragma once

#include <memory>
#include <stop_token>
#include <string_view>
#include <utility>

#include <weir/consumers/consumer.hpp>
#include <weir/consumers/detail/shift.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

WEIR_INLINE void Consumer::run(const std::stop_token& stop) { run_together({this, 1}, stop); }

WEIR_INLINE void run_together(std::span<Consumer> members, const std::stop_token& stop, const RunOptions& options) {
    std::vector<detail::Worker*> workers;
    for (const Consumer& member : members) {
        detail::require(member.worker_ != nullptr, "a member was moved from");
        workers.push_back(member.worker_.get());
    }
    if (!workers.empty()) detail::Shift{workers}.run(stop, options.on_failure);
}

WEIR_INLINE StepResult Consumer::step(const std::stop_token& stop) { return worker_->step(stop); }

WEIR_INLINE void Consumer::leave() { worker_->leave(); }

WEIR_INLINE Consumer::Consumer(detail::AnyPort port, std::string_view group, detail::Handler handler,
                               ConsumerOptions options) {
    port.require_writable();
    detail::require(!port.lent, "a consumer cannot work inside a lent transaction");
    worker_ = std::make_unique<detail::Worker>(std::move(port), group, std::move(handler), std::move(options));
}

WEIR_INLINE Consumer::Consumer(Consumer&& other) noexcept = default;
WEIR_INLINE Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
WEIR_INLINE Consumer::~Consumer() = default;

}  // namespace weir
