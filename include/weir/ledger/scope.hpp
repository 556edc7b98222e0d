#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/durations.hpp>
#include <weir/ledger/detail/annotations.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/paged_view.hpp>

namespace weir {

template <class Backend, class Codec>
class LentScope;

/// One namespace of an engine. A cheap handle that keeps its engine alive, and is safe to share between threads.
/// Calls block until their deadline at most, and throw Error.
template <class Backend, class Codec = JsonCodec>
class Scope {
    static_assert(RecordCodec<Codec>,
                  "weir: a Codec needs a Record type, encode(record, limits) giving Encoded, and decode(encoded) "
                  "giving a Record");

public:
    using Record = typename Codec::Record;

    /// The namespace.
    [[nodiscard]] const std::string& name() const { return port_.ns; }

    /// The same namespace through another codec.
    template <class OtherCodec>
    [[nodiscard]] Scope<Backend, OtherCodec> with() const {
        return detail::Gate::make<Scope<Backend, OtherCodec>>(port_);
    }

    /// A handle whose calls each have this long, instead of the engine's timeout. `Duration::max()` is for ever.
    [[nodiscard]] Scope with_timeout(Duration timeout) const {
        detail::require_no_overflow(timeout, "the timeout");
        return timed(timeout);
    }

    /// The same in any coarser unit. What is too long for a Duration, such as `seconds::max()`, is for ever.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    [[nodiscard]] Scope with_timeout(std::chrono::duration<Rep, Period> timeout) const {
        return timed(detail::saturated(timeout));
    }

    /// A handle whose calls end with `cancelled` once a stop is requested.
    [[nodiscard]] Scope with_stop(std::stop_token stop) const {
        Scope scope = *this;
        scope.port_.stop = std::move(stop);
        return scope;
    }

    /// A handle that refuses every write, as do all that are made from it.
    [[nodiscard]] Scope read_only() const {
        Scope scope = *this;
        scope.port_.read_only = true;
        return scope;
    }

    /// The same reads and writes inside the transaction that is open on `session`, which must outlive the handle.
    [[nodiscard]] LentScope<Backend, Codec> in(soci::session& session) const {
        return detail::Gate::make<LentScope<Backend, Codec>>(port_.in(session));
    }

    /// Stores one entry at the stream's next number. After `Disposition::unknown`, repeat it with its idempotency key.
    Receipt append(std::string_view stream, const Record& record, const AppendOptions& options = {}) const {
        const MemberReceipt stored = append_records(stream, {&record, 1}, options).members.front();
        return {stored.seq, stored.id, stored.written_at};
    }

    /// Stores all the records, at consecutive numbers, or none.
    std::vector<Receipt> append_many(std::string_view stream, std::span<const Record> records,
                                     const AppendOptions& options = {}) const {
        const BatchReceipt stored = append_records(stream, records, options);
        std::vector<Receipt> receipts;
        receipts.reserve(stored.members.size());
        for (const MemberReceipt& entry : stored.members) receipts.push_back({entry.seq, entry.id, entry.written_at});
        return receipts;
    }

    /// One page, oldest first. Throws `trimmed` when entries after `options.after` were removed.
    [[nodiscard]] Page<Record> read(std::string_view stream, const ReadOptions& options = {}) const {
        return detail::read_stream<Codec>(port_, stream, options);
    }

    /// One page, newest first.
    [[nodiscard]] Page<Record> read_backwards(std::string_view stream, const ReadBackwardsOptions& options = {}) const {
        return detail::read_stream_backwards<Codec>(port_, stream, options);
    }

    /// The stream up to its head, oldest first. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<Entry<Record>> entries(std::string_view stream, ReadOptions options = {}) const {
        return PagedView<Entry<Record>>{[scope = *this, name = std::string{stream}, options](auto& out) mutable {
            Page<Record> page = scope.read(name, options);
            out = std::move(page.entries);
            return (options.after = page.next_after).has_value();
        }};
    }

    /// The stream down to its floor, newest first.
    [[nodiscard]] PagedView<Entry<Record>> entries_backwards(std::string_view stream,
                                                             ReadBackwardsOptions options = {}) const {
        return PagedView<Entry<Record>>{[scope = *this, name = std::string{stream}, options](auto& out) mutable {
            Page<Record> page = scope.read_backwards(name, options);
            out = std::move(page.entries);
            return (options.before = page.next_before).has_value();
        }};
    }

    /// The stream's head, floor and size.
    [[nodiscard]] StreamStat stat(std::string_view stream, const StatOptions& options = {}) const {
        return detail::stat_stream(port_, stream, options);
    }

    /// One page of the streams whose names start with `options.prefix`.
    [[nodiscard]] StreamList list_streams(const ListOptions& options = {}) const {
        return detail::list_streams(port_, options);
    }

    /// All such streams.
    [[nodiscard]] PagedView<StreamInfo> streams(ListOptions options = {}) const {
        return PagedView<StreamInfo>{[scope = *this, options = std::move(options)](auto& out) mutable {
            StreamList page = scope.list_streams(options);
            out = std::move(page.streams);
            return (options.after = page.next_after).has_value();
        }};
    }

    /// Creates a document at version 1, with a new id. Throws `key_conflict` if the key has a holder.
    DocumentReceipt create(std::string_view kind, std::string_view key, const Json& doc,
                           const WriteOptions& options = {}) const {
        return write("create",
                     std::make_shared<detail::DocumentMember>(kind, key, doc, std::nullopt, options, port_.limits()));
    }

    /// Replaces a document whole and raises its version. Throws `version_conflict` or `stream_write_not_found`.
    DocumentReceipt update(std::string_view kind, std::string_view key, const Json& doc, std::int64_t expected_version,
                           const WriteOptions& options = {}) const {
        return write("update", std::make_shared<detail::DocumentMember>(kind, key, doc, expected_version, options,
                                                                        port_.limits()));
    }

    /// Deletes a document and frees its key. Throws `version_conflict` or `stream_write_not_found`.
    DocumentReceipt remove(std::string_view kind, std::string_view key, const RemoveOptions& options = {}) const {
        return write("remove", std::make_shared<detail::RemoveMember>(kind, key, options));
    }

    /// The holder of the key, if there is one.
    [[nodiscard]] std::optional<Document> get(std::string_view kind, std::string_view key) const {
        return detail::get_document(port_, kind, key);
    }

    /// The holder of the key under any kind. Throws `key_ambiguous` if there are several.
    [[nodiscard]] std::optional<Document> find(std::string_view key) const {
        return detail::find_document(port_, key);
    }

    /// One page of the documents of a kind whose keys start with `options.prefix`.
    [[nodiscard]] DocumentList list_documents(std::string_view kind, const ListOptions& options = {}) const {
        return detail::list_documents(port_, kind, options);
    }

    /// All such documents.
    [[nodiscard]] PagedView<Document> documents(std::string_view kind, ListOptions options = {}) const {
        return PagedView<Document>{
            [scope = *this, name = std::string{kind}, options = std::move(options)](auto& out) mutable {
                DocumentList page = scope.list_documents(name, options);
                out = std::move(page.documents);
                return (options.after = page.next_after).has_value();
            }};
    }

    /// An empty batch.
    Batch<Backend, Codec> batch() const { return detail::Gate::make<Batch<Backend, Codec>>(port_); }

    /// Takes a lease that is free or has run out, for `term`. Throws `lease_held` otherwise, even to the same holder.
    [[nodiscard]] Lease acquire(std::string_view lease, std::string_view holder, Duration term) const {
        return detail::acquire_lease(port_, lease, holder, term);
    }

    /// The same in any coarser unit, which cannot overflow.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    [[nodiscard]] Lease acquire(std::string_view lease, std::string_view holder,
                                std::chrono::duration<Rep, Period> term) const {
        return acquire(lease, holder, detail::saturated(term));
    }

    /// Makes a live lease last `term` from now, under the same token. Throws `expired` or `lease_lost`.
    Lease renew(const Lease& lease, Duration term) const { return detail::renew_lease(port_, lease, term); }

    /// The same in any coarser unit, which cannot overflow.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    Lease renew(const Lease& lease, std::chrono::duration<Rep, Period> term) const {
        return renew(lease, detail::saturated(term));
    }

    /// Frees a lease. False if it was already released or taken over.
    bool release(const Lease& lease) const { return detail::release_lease(port_, lease); }

    /// An entry's annotation.
    [[nodiscard]] Annotation annotation(std::string_view stream, std::int64_t seq) const {
        return detail::read_annotation(port_, stream, seq);
    }

    /// Replaces an entry's annotation, which must be at `expected_version` (0 at first), and returns its new version.
    std::int64_t annotate(std::string_view stream, std::int64_t seq, const Json& value,
                          std::int64_t expected_version) const {
        return detail::write_annotation(port_, stream, seq, value, expected_version);
    }

    /// The `k` embedded entries and documents closest to `vector`, closest first. An exact scan in bounded memory.
    [[nodiscard]] std::vector<Match> similar(std::span<const float> vector, std::size_t k,
                                             const SimilarOptions& options = {}) const {
        return detail::find_similar(port_, vector, k, options);
    }

private:
    friend struct detail::Gate;
    friend class LentScope<Backend, Codec>;
    explicit Scope(detail::Port<Backend> port) : port_{std::move(port)} {}

    [[nodiscard]] Scope timed(Duration timeout) const {
        Scope scope = *this;
        scope.port_.timeout = timeout;
        return scope;
    }

    BatchReceipt append_records(std::string_view stream, std::span<const Record> records,
                                const AppendOptions& options) const {
        port_.require_writable();
        detail::require_within(records.size(), port_.limits().batch_members, "records in one call");
        if (options.idempotency_key) detail::validate_name(*options.idempotency_key, "idempotency key");
        auto member = std::make_shared<detail::AppendMember>(stream, options, port_.limits());
        member->reserve(records.size());
        for (const Record& record : records) member->template add<Codec>(record, port_.limits());
        return detail::commit_atomic(port_, {.name = "append",
                                               .members = {std::move(member)},
                                               .idempotency_key = options.idempotency_key,
                                               .is_batch = false});
    }

    DocumentReceipt write(std::string_view operation, std::shared_ptr<detail::Member> member) const {
        const detail::Request request{.name = operation, .members = {std::move(member)}, .is_batch = false};
        const MemberReceipt stored = detail::commit_atomic(port_, request).members.front();
        return {stored.id, stored.version, stored.written_at};
    }

    detail::Port<Backend> port_;
};

/// A scope inside a transaction that the application owns. All that the transaction writes to the namespace is one
/// version. A refusal leaves the transaction usable. Use it on the thread that uses the session.
template <class Backend, class Codec = JsonCodec>
class LentScope : public Scope<Backend, Codec> {
public:
    /// Commits the transaction, then runs the effects of this handle's writes in it and wakes followers.
    /// Unlike `transaction.commit()`, it throws when the server had already aborted the transaction.
    /// After a failure that leaves the transaction open, it may be called again.
    void commit(soci::transaction& transaction) const { this->port_.commit_lent(transaction); }

    /// As `Scope::with`. The new handle shares this one's transaction and effects, so either may commit.
    template <class OtherCodec>
    [[nodiscard]] LentScope<Backend, OtherCodec> with() const {
        return detail::Gate::make<LentScope<Backend, OtherCodec>>(this->port_);
    }

    /// As `Scope::with_timeout`, in the same transaction.
    [[nodiscard]] LentScope with_timeout(Duration timeout) const {
        return LentScope{Scope<Backend, Codec>::with_timeout(timeout).port_};
    }

    /// The same in any coarser unit.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    [[nodiscard]] LentScope with_timeout(std::chrono::duration<Rep, Period> timeout) const {
        return LentScope{Scope<Backend, Codec>::with_timeout(timeout).port_};
    }

    /// As `Scope::with_stop`, in the same transaction.
    [[nodiscard]] LentScope with_stop(std::stop_token stop) const {
        return LentScope{Scope<Backend, Codec>::with_stop(std::move(stop)).port_};
    }

private:
    friend struct detail::Gate;
    explicit LentScope(detail::Port<Backend> port) : Scope<Backend, Codec>{std::move(port)} {}
};

}  // namespace weir
