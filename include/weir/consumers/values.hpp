#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weir/changes/values.hpp>
#include <weir/core/error.hpp>
#include <weir/core/time.hpp>
#include <weir/feed/change.hpp>
#include <weir/feed/cursor.hpp>
#include <weir/ledger/values.hpp>

namespace weir {
namespace detail {

/// A handler's call, for as long as it goes on.
class HandlerCall {
public:
    virtual ~HandlerCall() = default;
    virtual bool keep_lease(bool may_wait) = 0;
};

struct CallHandle {
    std::shared_ptr<HandlerCall> call{};
    bool may_wait = true;  ///< For the database. A handler on an event loop may not.
};

}  // namespace detail

/// An end of what a group reads.
enum class From : std::uint8_t {
    beginning,  ///< The oldest that is kept.
    now,        ///< After everything that was committed before the call.
};

/// Where a group starts. A cursor suits only a group that reads the feed.
using GroupStart = std::variant<From, FeedCursor>;

/// What a change of a group's filter means for the entries that were committed before it.
enum class History : std::uint8_t {
    keep,    ///< They stay under the old filter, read or not. Those that only the new one takes are never delivered.
    replay,  ///< The group is rewound to the oldest that is kept, and gets all that the new filter takes.
};

/// What a group reads. `change_stream` and `partitions` are fixed for as long as the group exists.
struct GroupOptions {
    FeedFilter filter{};                      ///< Only entries, unless it sets `types`.
    std::optional<StreamId> change_stream{};  ///< Read this change stream of a table instead of the feed.
    std::size_t partitions = 8;               ///< 1 to 256: the most members that can work at once.
    GroupStart start = From::beginning;
};

/// What a handler gets: a change of the feed, or a record of a change stream, whose shard is then in `stream`.
struct Delivery : Change {
    std::optional<ChangeRecord> captured{};  ///< Set in a group that reads a change stream.
    std::size_t partition = 0;
    std::int64_t attempt = 1;  ///< 1, plus the failures that were counted against it.
    /// It was parked or dead-lettered before. `version` is then that of the failure, and `cursor` is not set.
    bool replayed = false;
    /// The group goes over old ground: it was rewound and had passed this entry, or the entry is or was the business
    /// of the group that it rebuilds. Update the projection, and send no mail.
    bool rebuilding = false;
    detail::CallHandle handler_call{};  ///< For `keep_lease`.

    /// Says that the handler is making progress: the lease is renewed if that is due, and `handler_time_max` starts
    /// again, except for a transaction. False once the lease is known to be lost, or the handler's call is over: the
    /// work may then be repeated by another member. With a transaction, call it on the handler's thread; it may run a
    /// statement there, and throw as that does.
    bool keep_lease() const { return !handler_call.call || handler_call.call->keep_lease(handler_call.may_wait); }
};

/// What becomes of an entry that has used up its attempts. The values are stored.
enum class OnFailure : std::uint8_t {
    stop = 0,         ///< The whole group stops.
    park = 1,         ///< Its stream or shard waits, and all others go on.
    dead_letter = 2,  ///< It is set aside, and its stream goes on.
};

/// How often and how soon a failed entry is tried again. Its partition waits meanwhile.
struct RetryOptions {
    std::int64_t attempts = 10;                       ///< With the first.
    Duration delay = std::chrono::milliseconds{100};  ///< Doubles with each failure,
    Duration delay_max = std::chrono::seconds{30};    ///< up to this.
    OnFailure then = OnFailure::stop;
};

/// How one member of a group works. The listeners run on the member's thread.
struct ConsumerOptions {
    std::string name{};                                ///< Shown in the status. By default, a random id.
    std::int64_t batch_size = 500;                     ///< The most entries in a batch, and between checkpoints.
    Duration lease = std::chrono::seconds{15};         ///< A member that is silent for so long is replaced.
    Duration poll_interval = std::chrono::seconds{1};  ///< For lost wake-ups, other members and an operator's acts.
    RetryOptions retry{};
    bool accept_loss = false;                    ///< Pass over removed entries instead of failing with `trimmed`.
    std::function<void(const Loss&)> on_loss{};  ///< Hears of what `accept_loss` passes over, before the checkpoint.
    /// Hears of each failure that the member gets past. A handler's own exception is nested in the Error.
    std::function<void(const Error&)> on_error{};
    /// Also store the `what()` of a handler's exception. It may quote a record, and an erasure would not find it.
    bool store_error_text = false;
    /// A handler that takes the session and single entries gets no further entry in a transaction that is this old.
    Duration transaction_time = std::chrono::seconds{1};
    /// A call of the handler that takes longer counts as hung: the lease is no longer renewed for it, and its
    /// transaction is ended. It is never less than `lease`.
    Duration handler_time_max = std::chrono::minutes{10};
};

/// What one round did.
struct StepResult {
    std::size_t handled = 0;  ///< Entries that were handled and checkpointed.
    bool more = false;        ///< There is work left: step again at once.
    Duration next_step_in{};  ///< The longest that the next step may be put off.
};

/// An error that a group has stored.
struct GroupError {
    Errc code = Errc::callback_failed;
    std::string message{};
    Timestamp at{};
};

/// An entry that used up its attempts. It refers to the entry and holds no copy.
struct Failure {
    std::string id{};  ///< For `retry` and `discard`.
    OnFailure outcome = OnFailure::stop;
    std::size_t partition = 0;
    std::string stream{};  ///< The stream, the shard or the document's key.
    std::int64_t seq = 0;
    std::int64_t attempts = 0;
    GroupError error{};
    bool retrying = false;  ///< `retry` was called, and no member has finished it yet.
};

/// One partition, as its last checkpoint left it.
struct PartitionStatus {
    std::optional<std::string> member{};  ///< Who has a live lease on it.
    std::int64_t lag = 0;
    std::int64_t attempts = 0;  ///< Counted against the entry that it is trying again.
};

/// A group, as its checkpoints show it.
struct GroupStatus {
    std::string name{};
    FeedFilter filter{};
    std::optional<StreamId> change_stream{};
    /// Entries after the checkpoints. It includes those that only the filter's `kinds` will leave out.
    std::int64_t lag = 0;
    bool lag_capped = false;                   ///< Counting stopped at its bound, so the lag is at least that.
    std::optional<Timestamp> oldest_unread{};  ///< When the oldest of them was written.
    bool stopped = false;
    std::int64_t parked = 0;
    std::int64_t dead_letters = 0;
    std::optional<GroupError> last_error{};
    std::vector<std::string> members{};  ///< Those that are alive.
    std::vector<PartitionStatus> partitions{};
    std::optional<std::string> rebuilds{};  ///< The live group that it has yet to take over from.
};

/// The partition of a stream or a document's key: the 64-bit FNV-1a of the name, with its upper half xored into its
/// lower, modulo `partitions`. No release changes it.
constexpr std::size_t partition_of(std::string_view name, std::size_t partitions) {
    std::uint64_t hash = 14'695'981'039'346'656'037U;
    for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 1'099'511'628'211U;
    return partitions == 0 ? 0 : static_cast<std::uint32_t>(hash ^ (hash >> 32U)) % partitions;
}

}  // namespace weir
