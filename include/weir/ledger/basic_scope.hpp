#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/durations.hpp>
#include <weir/core/time.hpp>
#include <weir/ledger/detail/batch_parts.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/detail/stored_page.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/codec.hpp>
#include <weir/policies/json_codec.hpp>
#include <weir/vectors/values.hpp>

namespace weir {

/// The calls of a Scope that need no codec: documents, leases, annotations and what there is to know about streams.
template <class Backend>
class BasicScope {
public:
    /// The namespace.
    [[nodiscard]] const std::string& name() const { return port_.ns; }

    /// The stream's head, floor and size.
    [[nodiscard]] StreamStat stat(std::string_view stream, const StatOptions& options = {}) const;

    /// The number of the last entry before the first kept one that was created at `time` or later: give it to a read as
    /// `after`. It is a binary search, which takes times to rise within the stream.
    [[nodiscard]] std::int64_t seq_before(std::string_view stream, Timestamp time) const;

    /// One page of the streams whose names start with `options.prefix`.
    [[nodiscard]] StreamList list_streams(const ListOptions& options = {}) const;

    /// All such streams.
    [[nodiscard]] PagedView<StreamInfo> streams(ListOptions options = {}) const;

    /// Creates a document at version 1, with a new id. Throws `key_conflict` if the key has a holder.
    DocumentReceipt create(std::string_view kind, std::string_view key, const Json& doc,
                           const WriteOptions& options = {}) const;

    /// Replaces a document whole and raises its version. Throws `version_conflict` or `stream_write_not_found`.
    DocumentReceipt update(std::string_view kind, std::string_view key, const Json& doc, std::int64_t expected_version,
                           const WriteOptions& options = {}) const;

    /// Deletes a document and frees its key. Throws `version_conflict` or `stream_write_not_found`.
    DocumentReceipt remove(std::string_view kind, std::string_view key, const RemoveOptions& options = {}) const;

    /// The holder of the key, if there is one.
    [[nodiscard]] std::optional<Document> get(std::string_view kind, std::string_view key) const;

    /// The holder of the key under any kind. Throws `key_ambiguous` if there are several.
    [[nodiscard]] std::optional<Document> find(std::string_view key) const;

    /// One page of the documents of a kind whose keys start with `options.prefix`.
    [[nodiscard]] DocumentList list_documents(std::string_view kind, const ListOptions& options = {}) const;

    /// All such documents.
    [[nodiscard]] PagedView<Document> documents(std::string_view kind, ListOptions options = {}) const;

    /// Takes a lease that is free or has run out, for `term`. Throws `lease_held` otherwise, even to the same holder.
    [[nodiscard]] Lease acquire(std::string_view lease, std::string_view holder, Duration term) const;

    /// The same in any coarser unit, which cannot overflow.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    [[nodiscard]] Lease acquire(std::string_view lease, std::string_view holder,
                                std::chrono::duration<Rep, Period> term) const {
        return acquire(lease, holder, detail::saturated(term));
    }

    /// Makes a live lease last `term` from now, under the same token. Throws `expired` or `lease_lost`.
    Lease renew(const Lease& lease, Duration term) const;

    /// The same in any coarser unit, which cannot overflow.
    template <class Rep, class Period>
        requires detail::CoarseUnit<Rep, Period>
    Lease renew(const Lease& lease, std::chrono::duration<Rep, Period> term) const {
        return renew(lease, detail::saturated(term));
    }

    /// Frees a lease. False if it was already released or taken over.
    bool release(const Lease& lease) const;

    /// An entry's annotation.
    [[nodiscard]] Annotation annotation(std::string_view stream, std::int64_t seq) const;

    /// Replaces an entry's annotation, which must be at `expected_version` (0 at first), and returns its new version.
    std::int64_t annotate(std::string_view stream, std::int64_t seq, const Json& value,
                          std::int64_t expected_version) const;

    /// The `k` embedded entries and documents closest to `vector`, closest first. An exact scan in bounded memory.
    [[nodiscard]] std::vector<Match> similar(std::span<const float> vector, std::size_t k,
                                             const SimilarOptions& options = {}) const;

protected:
    explicit BasicScope(detail::Port<Backend> port) : port_{std::move(port)} {}

    BatchReceipt append_encoded(std::string_view stream, std::size_t count,
                                const std::function<Encoded(std::size_t)>& encode, const AppendOptions& options) const;
    [[nodiscard]] detail::StoredPage read_stored(std::string_view stream, const ReadOptions& options) const;
    [[nodiscard]] detail::StoredPage read_stored_backwards(std::string_view stream,
                                                           const ReadBackwardsOptions& options) const;

    detail::Port<Backend> port_;

private:
    friend const detail::Port<Backend>& port_of(const BasicScope& scope) { return scope.port_; }

    DocumentReceipt write(std::string_view operation, std::shared_ptr<detail::Member> member) const;
};

}  // namespace weir
