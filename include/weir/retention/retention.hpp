#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/ledger/scope.hpp>
#include <weir/retention/detail/erase.hpp>
#include <weir/retention/detail/maintain.hpp>

namespace weir {

/// A store from which data can be removed.
template <class Backend>
concept RetentionBackend = FeedBackend<Backend> &&
                           Performs<Backend, detail::Transact, detail::ReadAgedRuns, detail::ReadSizes,
                                    detail::ListExpired, detail::RewriteFeed, detail::ReclaimSpace, detail::TallyQuota>;

/// Retention and erasure for one namespace. A cheap handle that is safe to share between threads. Settings are stored
/// in the database and stay at this site. Long work is done in short transactions, each with the scope's timeout.
template <class Backend>
class Retention {
    static_assert(RetentionBackend<Backend>,
                  "weir: retention needs a backend that performs its housekeeping operations");

public:
    /// Touches no database.
    template <class Codec>
    explicit Retention(const Scope<Backend, Codec>& scope) : port_{detail::Gate::access(scope)} {}

    /// Removes the entries below `before_seq`, whatever holds there are. Numbering goes on from the head.
    /// More than 10,000 entries or about 64 MiB take several transactions, oldest first.
    Truncation truncate(std::string_view stream, std::int64_t before_seq) const {
        return detail::truncate_stream(port_, stream, before_seq);
    }

    /// Stores a policy, in place of any with the same prefix. It takes effect in `maintain`.
    void set_policy(const RetentionPolicy& policy) const {
        detail::store_setting(port_, detail::policy_address(policy.prefix), detail::pack(policy));
    }

    /// False if there was no policy with exactly this prefix.
    bool remove_policy(std::string_view prefix) const {
        return detail::store_setting(port_, detail::policy_address(prefix), std::nullopt);
    }

    /// All policies, by prefix.
    [[nodiscard]] std::vector<RetentionPolicy> policies() const { return settings().policies; }

    /// Replaces the namespace's cap; `{}` removes it. While there is one, the namespace's writes commit one at a time.
    void set_cap(const ByteCap& cap) const { detail::store_cap(port_, cap); }

    /// The namespace's cap.
    [[nodiscard]] ByteCap cap() const { return settings().cap; }

    /// What counts against the cap. None without a cap.
    [[nodiscard]] std::optional<std::int64_t> bytes_used() const {
        const std::optional<detail::Head> quota = port_.head(detail::quota_address(), port_.call());
        return quota ? std::optional{quota->bytes} : std::nullopt;
    }

    /// Sets how long superseded revisions, delete markers, notices and the proofs of cursors stay.
    void set_history(const HistoryPolicy& history) const {
        detail::store_setting(port_, detail::history_address(), detail::pack(history));
    }

    /// What `set_history` stored, or the defaults.
    [[nodiscard]] HistoryPolicy history() const { return settings().history; }

    /// Keeps all that the replica has not acknowledged: at first, everything. Registering again keeps its place, and
    /// its time limit unless one is given. A consumer group needs no registration.
    void register_replica(std::string_view replica, std::optional<Duration> time_limit = {}) const {
        detail::register_replica(port_, replica, time_limit, port_.call());
    }

    /// Notes that the replica has stored everything up to `version`, as `sync` does by itself.
    /// Throws `not_found` unless it is registered, and `invalid_argument` beyond the newest version.
    void acknowledge(std::string_view replica, std::int64_t version) const {
        const Call call = port_.call();
        detail::position_after(port_, detail::number_all(port_, call), version, call);
        if (!detail::acknowledge_replica(port_, replica, version, call)) throw no_reader(Holder::replica, replica);
    }

    /// Replicas, then groups, each by name.
    [[nodiscard]] std::vector<Hold> holds() const { return detail::list_holds(port_); }

    /// Lets retention take what is older than `time_limit`, read or not. None lifts the limit, and brings back the
    /// hold of a group that was dropped. Throws `not_found`.
    void limit_hold(Holder holder, std::string_view name, std::optional<Duration> time_limit) const {
        if (!detail::limit_hold(port_, holder, name, time_limit)) throw no_reader(holder, name);
    }

    /// Keeps nothing for this reader any longer; it goes on reading, and may get `trimmed`. False if it is unknown.
    bool drop_hold(Holder holder, std::string_view name) const {
        if (holder == Holder::group) return detail::limit_hold(port_, holder, name, Duration{0});
        return detail::store_setting(port_, detail::hold_address(holder, name), std::nullopt);
    }

    /// Does a bounded share of the namespace's housekeeping. Call it again while it says `more`, and then from time
    /// to time. Any number of threads and processes may call it.
    Maintenance maintain(const Budget& budget = {}) const { return detail::maintain(port_, budget); }

    /// Erases one entry, which keeps its number, id and time. Throws `not_found` beyond the stream's head.
    /// An error with the detail `erasure` = "pending" came after the notice was committed: `maintain` does the rest.
    Erased erase_entry(std::string_view stream, std::int64_t seq) const {
        detail::require(seq >= 1, "seq must be at least 1");
        detail::ErasureJob job = detail::job_for(ErasureTarget::entry, detail::checked_stream(stream), false);
        job.notice.seq = seq;
        return detail::erase(port_, std::move(job));
    }

    /// Erases every entry that the stream has now.
    Erased erase_stream(std::string_view stream, const EraseOptions& options = {}) const {
        return detail::erase(
            port_, detail::job_for(ErasureTarget::stream, detail::checked_stream(stream), options.forget_name));
    }

    /// Erases a document with its history, which frees its key.
    Erased erase_document(std::string_view kind, std::string_view key, const EraseOptions& options = {}) const {
        return detail::erase(port_, detail::job_for(ErasureTarget::document, detail::document_address(kind, key),
                                                      options.forget_name));
    }

    /// Erases an item with its key, its history and its change records. Throws `not_found` without the table.
    Erased erase_item(std::string_view table, const Json& key) const {
        return detail::erase(
            port_, detail::job_for_item(detail::Gate::make<Tables>(port_).open(table), key, port_.limits()));
    }

    /// Erases all that the namespace's streams, documents and tables hold now. Definitions and settings stay.
    Erased erase_namespace(const EraseOptions& options = {}) const {
        return detail::erase(port_,
                             {.notice = {.target = ErasureTarget::everything, .forget_names = options.forget_name}});
    }

private:
    [[nodiscard]] detail::RetentionSettings settings() const { return detail::read_settings(port_, port_.call()); }

    static Error no_reader(Holder holder, std::string_view name) {
        const std::string kind{detail::hold_kind(holder)};
        return Error{Errc::not_found, "there is no such " + kind, {{kind, std::string{name}}}};
    }

    detail::Port<Backend> port_;
};

}  // namespace weir
