#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/codec.hpp>
#include <weir/storage/entry.hpp>

namespace weir {

/// How aggregates of one type are kept.
struct AggregateOptions {
    int attempts_max = 100;  ///< How often a command is decided, while other writers get in first.
    /// A command that read at least this many events stores a snapshot with its own. With 0 none is read or stored.
    std::int64_t snapshot_every = 32;
};

/// How to carry out one command.
struct CommandOptions {
    /// A repeat on the same stream writes nothing and gets the first receipts, whatever `decide` says by then.
    std::optional<std::string> idempotency_key{};
    Tags tags{};  ///< For each event, after those that the aggregate gives it.
    Headers headers{};
    std::vector<BatchMember> with{};  ///< Committed with the events, if there are any: a timeout, say.
};

namespace detail::aggregates {

/// A stream's head at one moment. An erasure shows in its bytes.
struct StreamMoment {
    std::int64_t head_id = 0;
    std::int64_t seq = 0;
    std::int64_t floor = 1;
    std::int64_t bytes = 0;

    bool operator==(const StreamMoment&) const = default;
};

/// An aggregate's state, whatever its type.
struct Fold {
    std::string_view snapshot_name{};
    std::string snapshot_version{};  ///< Empty without snapshots.
    std::function<void()> reset{};
    std::function<bool(const std::string&)> restore{};  ///< False for bytes that it cannot read.
    std::function<void(StoredEntry&)> evolve{};
};

/// What a state was rebuilt from.
struct Replay {
    StreamMoment stream{};
    std::int64_t snapshot_id = 0;  ///< Of the head, if one was used.
    std::int64_t entries = 0;      ///< That were read.
    bool is_exact = true;          ///< Nothing was erased or trimmed while it was read.
};

struct DecidedEvent {
    Encoded record{};
    Tags tags{};
};

/// Reads and writes aggregates' streams and snapshots.
struct Store {
    AnyPort port;

    [[nodiscard]] Replay replay(std::string_view stream, const Fold& fold) const;

    /// Appends after `from`, with a snapshot of the state at `from` if one is given. Throws `seq_conflict`.
    [[nodiscard]] BatchReceipt commit(std::string_view stream, const Replay& from, std::vector<DecidedEvent> events,
                                      const CommandOptions& options, const Fold& fold,
                                      std::optional<std::string> snapshot) const;

    /// The first outcome of a command with this key.
    [[nodiscard]] std::optional<BatchReceipt> recall(std::string_view stream, const std::string& key) const;

    /// Tells the engine's `on_effect_error` that a snapshot is not stored.
    void report(const Error& error) const;
};

}  // namespace detail::aggregates
}  // namespace weir
