#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/dynamodb/options.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/engine.hpp>

namespace weir {

namespace detail::dynamo {
class TableCache;
}

/// What to send back.
struct DynamoDbResponse {
    int status = 200;  ///< 200, 400 or 500.
    std::string body{};

    /// The names and values of its headers: the content type, the body's CRC-32 and a new request id.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> headers() const;
};

/// Speaks the protocols of DynamoDB and DynamoDB Streams. It holds no transport, checks no signature and does no
/// housekeeping: the caller says who is calling, and runs `maintain`. Safe to share between threads.
class DynamoDbHandler {
public:
    /// The largest body that `handle` takes.
    static constexpr std::size_t body_bytes_max = std::size_t{16} << 20U;

    /// Serves each namespace of the engine as the account of that name.
    template <class Backend, class Clock, class Codec>
    explicit DynamoDbHandler(const StreamEngine<Backend, Clock, Codec>& engine, DynamoDbOptions options = {})
        : open_{[engine](std::string_view account) { return port_of(engine.scope(account)).erased(); }},
          options_{std::move(options)} {
        prepare();
    }

    /// Answers one request; `target` is its `X-Amz-Target`. Every failure becomes a response. `authorize`, if given,
    /// is asked before a resource is touched; for GetRecords that is the stream named inside the iterator.
    [[nodiscard]] DynamoDbResponse handle(std::string_view account, std::string_view target, std::string_view body,
                                          const DynamoDbAuthorizer& authorize = {}) const;

private:
    void prepare();

    std::function<detail::AnyPort(std::string_view account)> open_;
    DynamoDbOptions options_;
    std::shared_ptr<detail::dynamo::TableCache> tables_;
};

}  // namespace weir
