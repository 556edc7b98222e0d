#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <weir/asio/detail/boost.hpp>
#include <weir/asio/detail/crew.hpp>
#include <weir/asio/options.hpp>
#include <weir/core/detail/checks.hpp>

namespace weir::detail {

/// What an AsioScope shares with its handles.
struct AsioCore {
    AsioCore(boost::asio::any_io_executor executor, const AsioOptions& options)
        : loop{std::move(executor)},
          readers{std::make_shared<Crew>(options.read_threads_max, options.reads_queued_max,
                                         Details{{"reads_queued_max", std::to_string(options.reads_queued_max)}})},
          waiters{
              std::make_shared<Crew>(options.waits_max, 0, Details{{"waits_max", std::to_string(options.waits_max)}})} {
        require(static_cast<bool>(loop), "the executor is empty");
        require(options.read_threads_max >= 1, "read_threads_max must be at least 1");
        require(options.waits_max >= 1, "waits_max must be at least 1");
    }

    /// Stops all calls but writes, and returns once every handler is posted. Only the first call does anything.
    void close() noexcept {
        if (!closing.request_stop()) return;
        readers->close();
        waiters->close();
        writer.reset();
    }

    const boost::asio::any_io_executor loop;
    const std::shared_ptr<Crew> readers;
    const std::shared_ptr<Crew> waiters;  ///< Apart, so that calls that wait for ever cannot starve the reads.
    std::shared_ptr<void> writer;         ///< The AsyncWriter, if the scope is writable.
    std::stop_source closing;
};

/// Closes the cores of an execution context that is being destroyed. A coroutine that owns an AsioScope, and is
/// suspended in one of its calls, would otherwise outlive the context.
class AsioCloser final : public boost::asio::execution_context::service {
public:
    static inline boost::asio::execution_context::id id;

    explicit AsioCloser(boost::asio::execution_context& context) : service{context} {}

    static void watch(const std::shared_ptr<AsioCore>& core) {
        auto& context = boost::asio::query(core->loop, boost::asio::execution::context);
        AsioCloser& closer = boost::asio::use_service<AsioCloser>(context);
        const std::lock_guard lock{closer.mutex_};
        std::erase_if(closer.cores_, [](const std::weak_ptr<AsioCore>& known) { return known.expired(); });
        closer.cores_.push_back(core);
    }

private:
    void shutdown() override {
        for (const std::weak_ptr<AsioCore>& known : cores_) {
            if (const std::shared_ptr<AsioCore> core = known.lock()) core->close();
        }
    }

    std::mutex mutex_;
    std::vector<std::weak_ptr<AsioCore>> cores_;
};

}  // namespace weir::detail
