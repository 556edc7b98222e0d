#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <weir/aggregates/detail/folding.hpp>
#include <weir/aggregates/model.hpp>
#include <weir/aggregates/store.hpp>
#include <weir/ledger/detail/rivalry.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// An aggregate as its stream leaves it.
template <class State>
struct Loaded {
    State state{};
    std::int64_t seq = 0;  ///< The stream's last number: 0 if it has never been written.
};

/// What a command did.
template <class State>
struct Executed {
    State state{};  ///< After the events. For a repeat, as it is now.
    std::int64_t seq = 0;
    typename State::Codec::Events events{};  ///< Those that this call stored.
    std::vector<Receipt> receipts{};         ///< One for each event, or for each of the first call's.
    bool replayed = false;                   ///< An earlier call with the same idempotency key did it.
};

/// The aggregates of one type in a namespace, each with a stream of its own. A cheap handle with its scope's timeout,
/// stop token and transaction, safe to share between threads.
template <class State>
class Aggregates {
    static_assert(detail::aggregates::demand_aggregate<State>());

public:
    /// Touches no database. The scope's own codec is not used.
    template <class Backend, class AnyCodec>
    explicit Aggregates(const Scope<Backend, AnyCodec>& scope, const AggregateOptions& options = {})
        : store_{port_of(scope).erased()}, options_{options} {
        detail::require(options.attempts_max >= 1, "attempts_max must be at least 1");
        detail::require(options.snapshot_every >= 0, "snapshot_every must not be negative");
    }

    /// The state after all of the stream's events. A snapshot never changes the result. Throws `trimmed` if retention
    /// has removed events that no snapshot stands for, or one is erased and the aggregate has no `evolve` for that.
    [[nodiscard]] Loaded<State> load(std::string_view stream) const {
        Loaded<State> loaded;
        loaded.seq = store_.replay(stream, fold_into(loaded.state, stream)).stream.seq;
        return loaded;
    }

    /// Loads the state, lets it decide, and appends its events unless another writer got in first. Then it starts
    /// again, and in the end throws `seq_conflict`. What `decide` throws is passed on. No events means no write.
    template <class Command>
    Executed<State> execute(std::string_view stream, const Command& command, const CommandOptions& options = {}) const {
        for (detail::Rivalry rivalry{store_.port.call(), options_.attempts_max};;) {
            Executed<State> done;
            const detail::aggregates::Fold fold = fold_into(done.state, stream);
            const detail::aggregates::Replay replay = store_.replay(stream, fold);
            done.seq = replay.stream.seq;
            try {
                done.events = detail::aggregates::decide(std::as_const(done.state), command);
            } catch (...) {
                // The first call's own events may be why this one is refused.
                if (auto first = recall(stream, options)) return std::move(*first);
                throw;
            }
            if (done.events.empty()) return recall(stream, options).value_or(std::move(done));
            const bool is_due = !fold.snapshot_version.empty() && replay.entries >= options_.snapshot_every;
            auto snapshot = is_due ? detail::aggregates::snapshot_of(done.state, store_) : std::nullopt;
            detail::aggregates::evolve_by_all(done.state, done.events);
            BatchReceipt receipt;
            try {
                receipt = store_.commit(stream, replay, detail::aggregates::encoded<State>(done.events, store_),
                                        options, fold, std::move(snapshot));
            } catch (const Error& error) {
                if (error.code() != Errc::seq_conflict || !rivalry.tries_again()) throw;
                continue;
            }
            if (receipt.replayed) return repeated(stream, receipt);
            done.receipts = receipts_in(receipt);
            done.seq = done.receipts.back().seq;
            return done;
        }
    }

private:
    [[nodiscard]] detail::aggregates::Fold fold_into(State& state, std::string_view stream) const {
        return detail::aggregates::fold_into(state, stream, options_.snapshot_every > 0);
    }

    /// Members that are no appends have no number.
    static std::vector<Receipt> receipts_in(const BatchReceipt& batch) {
        std::vector<Receipt> receipts;
        for (const MemberReceipt& member : batch.members) {
            if (member.seq > 0) receipts.push_back({member.seq, member.id, member.written_at});
        }
        return receipts;
    }

    [[nodiscard]] std::optional<Executed<State>> recall(std::string_view stream, const CommandOptions& options) const {
        const auto first = options.idempotency_key ? store_.recall(stream, *options.idempotency_key) : std::nullopt;
        return first ? std::optional{repeated(stream, *first)} : std::nullopt;
    }

    [[nodiscard]] Executed<State> repeated(std::string_view stream, const BatchReceipt& first) const {
        Loaded<State> now = load(stream);
        return {std::move(now.state), now.seq, {}, receipts_in(first), true};
    }

    detail::aggregates::Store store_;
    AggregateOptions options_;
};

}  // namespace weir
