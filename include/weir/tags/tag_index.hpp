#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/detail/rivalry.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/storage/operations.hpp>
#include <weir/tags/values.hpp>

namespace weir {

/// The calls of a TagIndex that need no codec.
template <class Backend>
class BasicTagIndex {
    static_assert(detail::demand<Backend>(detail::TagOperations{}));

public:
    /// Indexes the tags that start with `prefix`, and returns once the entries that exist are indexed too. It first
    /// waits for the open transactions that have written any tag, and then works in short steps beside writers. If it
    /// is cut short, call it again, or `maintain` finishes. From now on the writers of one such tag wait for one
    /// another.
    void add(std::string_view prefix) const;

    /// Stops indexing a prefix; `maintain` frees its space. False if it was not added.
    bool remove(std::string_view prefix) const;

    /// The prefixes that were added, oldest first.
    [[nodiscard]] std::vector<IndexedTags> prefixes() const;

    /// One page of the entries that match, across streams. Throws `not_found` for a tag that is not indexed. Where each
    /// pattern has a tag, it looks only at the entries with the patterns' first tags; otherwise it scans the feed.
    [[nodiscard]] FindPage find(const Patterns& patterns, const FindOptions& options = {}) const;

    /// All of them. `options.limit` is the size of a page.
    [[nodiscard]] PagedView<Change> entries(Patterns patterns, FindOptions options = {}) const;

    /// Every entry that matches, in memory, for a decision. Throws `trimmed` if retention has removed any with those
    /// tags. What is read in a lent transaction serves only in that transaction.
    [[nodiscard]] Matches read(const Patterns& patterns, const DecideOptions& options = {}) const;

protected:
    explicit BasicTagIndex(detail::Port<Backend> port) : port_{std::move(port)} {}

    [[nodiscard]] BatchReceipt commit_if(const detail::Port<Backend>& port, detail::BatchParts parts,
                                         const AppendCondition& condition) const;

    detail::Port<Backend> port_;
};

/// Finds a namespace's entries by tag, kind and time, and keeps rules that span streams. A cheap handle with its
/// scope's codec, timeout and transaction, safe to share between threads.
template <class Backend, class Codec = JsonCodec>
class TagIndex : public BasicTagIndex<Backend> {
public:
    using Record = typename Codec::Record;

    /// Touches no database.
    explicit TagIndex(const Scope<Backend, Codec>& scope) : BasicTagIndex<Backend>{port_of(scope)}, scope_{scope} {}

    /// Commits the batch, in the batch's own transaction if that is lent, only if the condition holds until the commit.
    /// Throws `condition_failed` otherwise. A repeat with an idempotency key gets its first receipt all the same.
    template <class AnyCodec>
    BatchReceipt commit(Batch<Backend, AnyCodec> batch, const AppendCondition& condition) const {
        return this->commit_if(port_of(batch), std::move(parts_of(batch)), condition);
    }

    /// One append under a condition.
    Receipt append(std::string_view stream, const Record& record, const AppendCondition& condition,
                   const AppendOptions& options = {}) const {
        const Limits& limits = this->port_.limits();
        detail::BatchParts parts{.name = "append", .is_batch = false};
        parts.append_all(
            stream, 1, [&](std::size_t /*index*/) { return Codec::encode(record, limits); }, options, limits);
        const MemberReceipt stored = this->commit_if(this->port_, std::move(parts), condition).members.front();
        return {stored.seq, stored.id, stored.written_at};
    }

    /// Reads what matches, lets `decision(changes, batch)` fill an empty batch, and commits that if nothing that
    /// matches has come meanwhile. Otherwise it starts again, so `decision` may run several times, and in the end
    /// throws `conflict`. What it throws is
    /// passed on. An empty batch writes nothing, and gives no receipt.
    template <class Decision>
    std::optional<BatchReceipt> decide(const Patterns& patterns, Decision&& decision,
                                       const DecideOptions& options = {}) const {
        static_assert(std::is_invocable_v<Decision&, const std::vector<Change>&, Batch<Backend, Codec>&>,
                      "weir: a decision takes a const std::vector<weir::Change>& and a reference to a batch");
        for (detail::Rivalry rivalry{this->port_.call(), options.attempts_max};;) {
            const Matches matches = this->read(patterns, options);
            Batch<Backend, Codec> batch = scope_.batch();
            parts_of(batch).is_held = true;
            decision(matches.changes, batch);
            parts_of(batch).is_held = false;
            if (parts_of(batch).members.empty()) return std::nullopt;
            try {
                return commit(std::move(batch), matches.condition);
            } catch (const Error& error) {
                const bool is_overtaken = error.code() == Errc::condition_failed && !error.details().contains("member");
                if (!is_overtaken) throw;
                if (rivalry.tries_again()) continue;
                throw Error{
                    Errc::conflict,
                    "no decision was stored: at each attempt a match came first. Try again, or raise attempts_max"};
            }
        }
    }

private:
    Scope<Backend, Codec> scope_;
};

}  // namespace weir
