#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/error.hpp>
#include <weir/core/limits.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/ledger/values.hpp>
#include <weir/vectors/values.hpp>

namespace weir {

/// A write on its way in, as hooks see it. They may change `content`, `tags`, `headers` and `embed`.
struct PendingWrite {
    /// What is being written.
    enum class Target : std::uint8_t { entry, document, annotation };

    Target target = Target::entry;
    std::string ns{};
    std::string kind{};
    std::string name{};                   ///< The stream, or the document's key.
    std::optional<std::size_t> member{};  ///< Its place in a batch.
    std::size_t index = 0;                ///< Its place in `append_many`.
    std::string encoding{};
    std::string content{};       ///< The bytes to store. JSON must stay JSON.
    std::optional<Tags> tags{};  ///< None on an update that keeps the document's tags.
    Headers headers{};
    std::optional<bool> embed{};
};

/// What a kind adds to its writes. No hook runs under a lock of the write. A prepare hook refuses by throwing:
/// an Error with `Errc::conflict` refuses its own member, and anything else fails the whole call.
struct KindHooks {
    std::function<void(PendingWrite&)> prepare_create{};  ///< For entries and new documents.
    std::function<void(const Document& current, PendingWrite&)> prepare_update{};
    std::function<void(const Uuid& id, const PendingWrite&)> after_create{};  ///< For documents, once committed.
    bool reserved = false;                                                    ///< Batches refuse the kind.
};

/// One finished operation. It holds no payload and no name of the user's.
struct OperationReport {
    std::string_view name{};
    Duration duration{};
    std::size_t bytes = 0;       ///< Written, or read.
    std::size_t group_size = 1;  ///< The calls that shared its transaction.
    std::optional<Errc> error{};
};

/// What is the same on every backend. All callables may be called from several threads at once.
struct EngineOptions {
    Duration timeout = std::chrono::seconds{30};  ///< For each call: the pool, locks and the network together.
    Limits limits{};
    Duration receipt_lifetime = std::chrono::hours{24};        ///< How long an idempotency key is remembered.
    std::size_t group_calls_max = 256;                         ///< Calls that may share a transaction.
    std::size_t group_bytes_max = std::size_t{4} << 20U;       ///< No more join once a group is this large.
    Duration group_lock_wait = std::chrono::milliseconds{25};  ///< After it, a group's calls wait alone.
    std::map<std::string, KindHooks, std::less<>> kinds{};
    std::function<void(const PendingWrite&)> screen{};  ///< Sees every write after its hooks; throws to refuse.
    std::map<std::string, Embedder, std::less<>> embedders{};
    std::function<void(const std::string& kind, const Uuid& id)> on_change{};  ///< A document was created or changed.
    std::function<void(const Error&)> on_effect_error{};     ///< Gets what `on_change` and `after_create` throw.
    std::function<void(const OperationReport&)> observer{};  ///< What it throws is dropped.
};

}  // namespace weir
