#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <weir/backends/sql/watcher.hpp>
#include <weir/backends/sqlite/connect.hpp>

namespace weir::detail::sqlite {

/// Polls the data version, which changes when another connection commits. A poll reads nothing from the disk.
class Watcher final : public sql::Watcher<Watcher> {
public:
    Watcher(const SqliteOptions& options, const std::shared_ptr<DatabaseFile>& file) : options_{options}, file_{file} {}

private:
    friend class sql::Watcher<Watcher>;

    void listen(const Call& call, bool wait) {
        static constexpr sql::Statement data_version{"PRAGMA data_version"};
        if (file_ == nullptr) return pause(call, wait ? call.remaining() : Duration{0});
        if (connection_ == nullptr) connection_ = connect(options_, file_, call);
        connection_->serve(call);
        for (;;) {
            if (!connection_->reusable()) {
                // The followers' next read finds out what has become of the file.
                reset();
                return heard_of_all();
            }
            const std::optional<std::int64_t> version = connection_->integer(data_version);
            if (std::exchange(version_, version) != version) {
                last_news_ = SteadyClock::now();
                return heard_of_all();
            }
            if (!wait || call.over()) return;
            // A busy database is polled every half millisecond, an idle one every 20.
            const auto quiet = std::chrono::duration_cast<Duration>(SteadyClock::now() - last_news_);
            pause(call, std::clamp<Duration>(quiet / 16, Duration{500}, std::chrono::milliseconds{20}));
        }
    }

    void reset() noexcept {
        connection_.reset();
        version_.reset();
    }

    const SqliteOptions& options_;
    const std::shared_ptr<DatabaseFile>& file_;
    std::unique_ptr<Connection> connection_;
    std::optional<std::int64_t> version_;
    SteadyClock::time_point last_news_;
};

}  // namespace weir::detail::sqlite
