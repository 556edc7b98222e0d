#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/dynamodb/options.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/engine.hpp>

namespace weir {

/// What to send back, as `application/x-amz-json-1.0`.
struct DynamoDbResponse {
    int status = 200;  ///< 200, 400 or 500.
    std::string body{};
};

/// Speaks the DynamoDB Streams protocol, and as much of DynamoDB's own as a stream's clients need. It holds no
/// transport and checks no signature: the caller says who is calling. Safe to share between threads.
class DynamoDbHandler {
public:
    /// The largest body that `handle` takes.
    static constexpr std::size_t body_bytes_max = std::size_t{16} << 20U;

    /// Serves each namespace of the engine as the account of that name.
    template <class Backend, class Clock, class Codec>
    explicit DynamoDbHandler(const StreamEngine<Backend, Clock, Codec>& engine, DynamoDbOptions options = {})
        : open_{[engine](std::string_view account) { return port_of(engine.scope(account)).erased(); }},
          options_{std::move(options)} {
        check_options();
    }

    /// Answers one request; `target` is its `X-Amz-Target`. Every failure becomes a response. `authorize`, if given,
    /// is asked before a resource is touched; for GetRecords that is the stream named inside the iterator.
    [[nodiscard]] DynamoDbResponse handle(std::string_view account, std::string_view target, std::string_view body,
                                          const DynamoDbAuthorizer& authorize = {}) const;

private:
    void check_options() const;

    std::function<detail::AnyPort(std::string_view account)> open_;
    DynamoDbOptions options_;
};

}  // namespace weir
