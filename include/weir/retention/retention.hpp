#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <weir/core/error.hpp>
#include <weir/core/time.hpp>
#include <weir/feed/holder.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/json_codec.hpp>
#include <weir/retention/values.hpp>
#include <weir/storage/backend.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// A store from which data can be removed.
template <class Backend>
concept RetentionBackend = FeedBackend<Backend> && detail::RetentionOperations::performed_by<Backend>;

/// Retention and erasure for one namespace. A cheap handle that is safe to share between threads. Settings are stored
/// in the database and stay at this site. Long work is done in short transactions, each with the scope's timeout.
template <class Backend>
class Retention {
    static_assert(detail::demand<Backend>(detail::RetentionOperations{}));

public:
    /// Touches no database.
    template <class Codec>
    explicit Retention(const Scope<Backend, Codec>& scope) : port_{port_of(scope)} {}

    /// Removes the entries below `before_seq`, whatever holds there are. Numbering goes on from the head.
    /// More than 10,000 entries or about 64 MiB take several transactions, oldest first.
    Truncation truncate(std::string_view stream, std::int64_t before_seq) const;

    /// Stores a policy, in place of any with the same prefix. It takes effect in `maintain`.
    void set_policy(const RetentionPolicy& policy) const;

    /// False if there was no policy with exactly this prefix.
    bool remove_policy(std::string_view prefix) const;

    /// All policies, by prefix.
    [[nodiscard]] std::vector<RetentionPolicy> policies() const;

    /// Replaces the namespace's cap; `{}` removes it. While there is one, the namespace's writes commit one at a time.
    void set_cap(const ByteCap& cap) const;

    /// The namespace's cap.
    [[nodiscard]] ByteCap cap() const;

    /// What counts against the cap. None without a cap.
    [[nodiscard]] std::optional<std::int64_t> bytes_used() const;

    /// The bytes that a cap would count. It visits each stream, document and item, but none of their entries.
    [[nodiscard]] std::int64_t size() const;

    /// When `maintain` last ran here, to the minute.
    [[nodiscard]] std::optional<Timestamp> maintained_at() const;

    /// Sets how long superseded revisions, delete markers, notices and the proofs of cursors stay.
    void set_history(const HistoryPolicy& history) const;

    /// What `set_history` stored, or the defaults.
    [[nodiscard]] HistoryPolicy history() const;

    /// Keeps all that the replica has not acknowledged: at first, everything. Registering again keeps its place, and
    /// its time limit unless one is given. A consumer group needs no registration.
    void register_replica(std::string_view replica, std::optional<Duration> time_limit = {}) const;

    /// Notes that the replica has stored everything up to `version`, as `sync` does by itself.
    /// Throws `not_found` unless it is registered, and `invalid_argument` beyond the newest version.
    void acknowledge(std::string_view replica, std::int64_t version) const;

    /// Replicas, then groups, each by name.
    [[nodiscard]] std::vector<Hold> holds() const;

    /// Lets retention take what is older than `time_limit`, read or not. None lifts the limit, and brings back the
    /// hold of a group that was dropped. Throws `not_found`.
    void limit_hold(Holder holder, std::string_view name, std::optional<Duration> time_limit) const;

    /// Keeps nothing for this reader any longer; it goes on reading, and may get `trimmed`. False if it is unknown.
    bool drop_hold(Holder holder, std::string_view name) const;

    /// Does a bounded share of the namespace's housekeeping. Call it again while it says `more`, and then from time
    /// to time. Any number of threads and processes may call it.
    Maintenance maintain(const Budget& budget = {}) const;

    /// Erases one entry, which keeps its number, id and time. Throws `not_found` beyond the stream's head.
    /// An error with the detail `erasure` = "pending" came after the notice was committed: `maintain` does the rest.
    Erased erase_entry(std::string_view stream, std::int64_t seq) const;

    /// Erases every entry that the stream has now, and the captured changes that wait to enter it.
    Erased erase_stream(std::string_view stream, const EraseOptions& options = {}) const;

    /// Erases a document with its history, which frees its key.
    Erased erase_document(std::string_view kind, std::string_view key, const EraseOptions& options = {}) const;

    /// Erases an item with its key, its history and its change records. Throws `not_found` without the table.
    Erased erase_item(std::string_view table, const Json& key) const;

    /// Erases all that the namespace's streams, documents and tables hold now. Definitions and settings stay.
    Erased erase_namespace(const EraseOptions& options = {}) const;

private:
    static Error no_reader(Holder holder, std::string_view name);

    detail::Port<Backend> port_;
};

}  // namespace weir
