#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/attributes.hpp>
#include <weir/core/error.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// How to schedule an append.
struct ScheduleOptions {
    std::string kind{};  ///< With the next two, as in AppendOptions.
    Tags tags{};
    Headers headers{};
    bool replace = false;  ///< Take the place of an entry that waits under the key, instead of `key_conflict`.
    /// A repeat returns the first id and schedules nothing, even once that entry has landed. Not for batch members.
    std::optional<std::string> idempotency_key{};
};

/// An entry that waits for its time.
struct ScheduledEntry {
    std::string key{};
    std::string stream{};
    Uuid id{};  ///< That the entry will have.
    Timestamp due_at{};
    Timestamp scheduled_at{};
    std::optional<Errc> refusal{};  ///< Why its stream did not take it when it was due. It was put off by a minute.

    bool operator==(const ScheduledEntry&) const = default;
};

/// The calls of a Schedule that need no codec.
class BasicSchedule {
public:
    /// Takes back the entry that waits under `key`. False if there is none: it has landed, or was cancelled.
    bool cancel(std::string_view key) const;

    /// Gives that entry another time. False if there is none.
    bool move(std::string_view key, Timestamp due_at) const;

    /// A cancellation, for `Batch::add`. Its receipt has version 1 if there was such an entry, and otherwise 0.
    [[nodiscard]] BatchMember cancelling(std::string_view key) const;

    /// A move, for `Batch::add`, with such a receipt.
    [[nodiscard]] BatchMember moving(std::string_view key, Timestamp due_at) const;

    /// The entry that waits under `key`, if there is one.
    [[nodiscard]] std::optional<ScheduledEntry> get(std::string_view key) const;

    /// Those whose keys start with `options.prefix`, in byte order of the keys. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<ScheduledEntry> entries(ListOptions options = {}) const;

    /// Lands what is due, as a running consumer and `maintain` do, and says how many entries this call landed.
    std::int64_t land_due() const;

protected:
    explicit BasicSchedule(detail::AnyPort port) : port_{std::move(port)} {}

    [[nodiscard]] BatchMember member(std::string_view key, Timestamp due_at, std::string_view stream,
                                     const std::function<Encoded()>& encode, const ScheduleOptions& options) const;
    MemberReceipt commit(const BatchMember& member, std::optional<std::string> idempotency_key = {}) const;

    detail::AnyPort port_;
};

/// Appends that wait for a time, each under a key of the caller's. One lands exactly once, and never early by the
/// engine's clock. A cheap handle with its scope's codec, timeout and transaction, safe to share between threads.
template <class Codec = JsonCodec>
class Schedule : public BasicSchedule {
public:
    using Record = typename Codec::Record;

    /// Touches no database.
    template <class Backend>
    explicit Schedule(const Scope<Backend, Codec>& scope) : BasicSchedule{port_of(scope).erased()} {}

    /// Stores the record, to be appended to `stream` at `due_at`, and returns the id that the entry will have. Hooks
    /// run now. Throws `key_conflict` while another entry waits under the key.
    Uuid append(std::string_view key, Timestamp due_at, std::string_view stream, const Record& record,
                const ScheduleOptions& options = {}) const {
        return commit(member(key, due_at, stream, encoder(record), options), options.idempotency_key).id;
    }

    /// The same for `Batch::add`. It takes one read of the database.
    [[nodiscard]] BatchMember appending(std::string_view key, Timestamp due_at, std::string_view stream,
                                        const Record& record, const ScheduleOptions& options = {}) const {
        detail::require(!options.idempotency_key, "give the idempotency key to the batch, not to a member");
        return member(key, due_at, stream, encoder(record), options);
    }

private:
    [[nodiscard]] std::function<Encoded()> encoder(const Record& record) const {
        return [&] { return Codec::encode(record, port_.limits()); };
    }
};

}  // namespace weir
