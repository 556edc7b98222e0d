#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <weir/core/detail/deadline.hpp>
#include <weir/core/sequence.hpp>
#include <weir/storage/entry.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/loan.hpp>

namespace weir::detail {

class Draft;

using Allocate = Allocation (*)(std::int64_t head, std::int64_t count, std::optional<std::int64_t> expected);

/// Ordered by strength.
enum class LockMode : std::uint8_t {
    shared = 0,      ///< Holds the head, or its absence, still until commit.
    if_present = 1,  ///< Exclusive when the head exists; its absence is not held.
    exclusive = 2,   ///< Holds the head, or its absence, and allows writing there.
    /// Only for `tag_index_address()`: as `shared`, but its holders never meet, even while the head is absent.
    steady = 3,
};

struct Lock {
    Address address{};
    LockMode mode = LockMode::exclusive;
    bool load_last = false;  ///< Also fetch the head's newest entry: a document's current revision.
};

/// An append with no precondition but `expected_seq`. A backend may store it without running its plan, and then
/// fills in the last two members.
struct PlainAppend {
    std::string_view stream{};
    std::optional<std::int64_t> expected_seq{};
    std::span<const Content> contents{};
    std::span<const Uuid> ids{};
    std::int64_t first_seq = 0;
    Timestamp created_at{};
};

/// One atomic write, prepared and ready to commit. Every use of the library writes through a Plan.
struct Plan {
    std::string_view name = "write";  ///< For the observer.
    std::string_view ns{};            ///< Set by whoever commits it.
    std::vector<Lock> locks{};

    /// Optional. Names the locks that depend on what the first ones showed, such as the shard of a captured write.
    /// It sees the state before the transaction, so whatever changes that choice must be `solo`.
    std::function<void(const Draft&, std::vector<Lock>&)> later_locks{};

    /// Checks the preconditions and stages the writes, or throws an Error to refuse. It runs no code of the user's,
    /// may run on another thread, and runs again if its transaction was rolled back: it resets its results first.
    std::function<void(Draft&)> decide{};

    std::size_t bytes = 0;  ///< About what it writes, to bound a group.
    bool solo = false;      ///< Never shares a transaction with another plan.
    PlainAppend* plain = nullptr;
    /// The places in its commit of earlier plans. If one of them is refused, so is this, with `earlier_call_failed`.
    std::vector<std::size_t> behind{};
    /// A guess at its one later lock, which saves a round trip. Beside other plans it could break the lock order, so
    /// it is taken only for a plan that commits alone.
    std::optional<Lock> likely_lock{};
    /// The packed attributes of the streams' entries that it may append with tags. With any, even empty ones, the
    /// commit holds `tag_index_address()` steady, and keeps the index.
    std::vector<std::string_view> tagged{};

    /// Whether `test` holds for the address of a lock that it is known to take.
    template <class Test>
    [[nodiscard]] bool any_lock(Test test) const {
        return test(quota_address()) || (likely_lock && test(likely_lock->address)) ||
               std::any_of(locks.begin(), locks.end(), [&](const Lock& lock) { return test(lock.address); });
    }
};

/// Takes no memory after its first call.
inline Error earlier_call_failed() {
    static const Error error{Errc::cancelled,
                             "not written, because an earlier call to the same stream or key failed",
                             {{"cause", "earlier_call"}}};
    return error;
}

/// The `cause` in the details of a transaction that failed for its size: smaller ones may succeed.
inline constexpr std::string_view cause_too_large = "too_large";

/// The `cause` of a transaction that was ended because it met another, in a store where writers do not wait.
inline constexpr std::string_view cause_contention = "contention";

inline bool has_cause(const Error& error, std::string_view cause) {
    const auto found = error.details().find("cause");
    return found != error.details().end() && found->second == cause;
}

/// Reads a client's clock. Empty when the database's clock is in use.
using ClockReader = std::function<Timestamp()>;

/// Commits plans in one transaction, or stages them in the lent one. Each sees the writes of those before it.
/// The result holds each plan's refusal, if any. A failure of the whole is thrown, and its disposition must be
/// `unknown` unless the backend has proof.
struct Commit {
    using Result = std::vector<std::optional<Error>>;
    static constexpr std::string_view name = "commit";

    std::span<Plan* const> plans{};
    const ClockReader* clock = nullptr;
    Allocate allocate = nullptr;
    std::size_t version_bytes_max = 0;
    Duration lock_wait{};  ///< A lock that takes longer fails the whole with `busy`.
    /// Store every plan as its PlainAppend, or give it `needs_plan()`, and all later ones to its stream too.
    bool allow_plain = false;
    /// If given, a backend whose writers run side by side puts here the head that made the commit `busy`.
    std::optional<Address>* blocker = nullptr;
    /// If given, a backend with one writer may ask it, before it commits, for plans that have come meanwhile. It takes
    /// the count of those decided so far, and gives the next or none. The result then covers these too.
    std::function<std::span<Plan* const>(std::size_t decided)> latecomers{};

    /// The result for a plain append that the backend left alone: commit it again without `allow_plain`.
    static Error needs_plan() { return Error{Errc::conflict, "the append needs its full plan"}; }
};

/// Runs `body` inside a transaction on one of the backend's own connections, and commits unless it throws.
/// An error of the driver's that only says to run the transaction again becomes `serialization_failure`.
struct Transact {
    struct Result {};
    static constexpr std::string_view name = "transact";

    std::function<void(Loan&)> body{};
    Duration idle_timeout{};    ///< Where the server can, it ends the transaction after so long a silence, if set.
    Duration commit_timeout{};  ///< For the commit, counted from the end of `body`.
    Duration time_limit{};      ///< If set, statements of `body` that go on for longer fail, and nothing is stored.
};

/// Commits the lent transaction, with proof that it did.
struct CommitLoan {
    struct Result {};
    static constexpr std::string_view name = "commit_lent";

    void* transaction = nullptr;      ///< The backend's `Transaction`.
    std::string_view ns{};            ///< Whose followers to wake.
    std::function<void()> through{};  ///< Or another library's way to commit. With neither, the backend commits.
};

}  // namespace weir::detail
