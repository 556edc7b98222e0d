#pragma once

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
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/basic_scope.hpp>
#include <weir/ledger/detail/annotations.hpp>
#include <weir/ledger/detail/batch.hpp>
#include <weir/ledger/detail/port_loans.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/vectors/detail/search.hpp>

namespace weir {

template <class Backend>
StreamStat BasicScope<Backend>::stat(std::string_view stream, const StatOptions& options) const {
    return detail::stat_stream(port_, stream, options);
}

template <class Backend>
std::int64_t BasicScope<Backend>::seq_before(std::string_view stream, Timestamp time) const {
    const detail::Address address = detail::checked_stream(stream);
    const Call call = port_.call();
    const detail::Head head = port_.head(address, call).value_or(detail::Head{});
    return detail::first_seq_since(port_, address, {head.floor, head.seq}, time, call) - 1;
}

template <class Backend>
StreamList BasicScope<Backend>::list_streams(const ListOptions& options) const {
    return detail::list_streams(port_, options);
}

template <class Backend>
PagedView<StreamInfo> BasicScope<Backend>::streams(ListOptions options) const {
    return PagedView<StreamInfo>{[scope = *this, options = std::move(options)](auto& out) mutable {
        StreamList page = scope.list_streams(options);
        out = std::move(page.streams);
        return (options.after = page.next_after).has_value();
    }};
}

template <class Backend>
DocumentReceipt BasicScope<Backend>::create(std::string_view kind, std::string_view key, const Json& doc,
                                            const WriteOptions& options) const try {
    return write("create",
                 std::make_shared<detail::DocumentMember>(kind, key, doc, std::nullopt, options, port_.limits()));
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
DocumentReceipt BasicScope<Backend>::update(std::string_view kind, std::string_view key, const Json& doc,
                                            std::int64_t expected_version, const WriteOptions& options) const try {
    return write("update",
                 std::make_shared<detail::DocumentMember>(kind, key, doc, expected_version, options, port_.limits()));
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
DocumentReceipt BasicScope<Backend>::remove(std::string_view kind, std::string_view key,
                                            const RemoveOptions& options) const try {
    return write("remove", std::make_shared<detail::RemoveMember>(kind, key, options));
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
std::optional<Document> BasicScope<Backend>::get(std::string_view kind, std::string_view key) const try {
    return detail::get_document(port_, kind, key);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
std::optional<Document> BasicScope<Backend>::find(std::string_view key) const try {
    return detail::find_document(port_, key);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
DocumentList BasicScope<Backend>::list_documents(std::string_view kind, const ListOptions& options) const try {
    return detail::list_documents(port_, kind, options);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
PagedView<Document> BasicScope<Backend>::documents(std::string_view kind, ListOptions options) const {
    return PagedView<Document>{
        [scope = *this, name = std::string{kind}, options = std::move(options)](auto& out) mutable {
            DocumentList page = scope.list_documents(name, options);
            out = std::move(page.documents);
            return (options.after = page.next_after).has_value();
        }};
}

template <class Backend>
Lease BasicScope<Backend>::acquire(std::string_view lease, std::string_view holder, Duration term) const {
    return detail::acquire_lease(port_, lease, holder, term);
}

template <class Backend>
Lease BasicScope<Backend>::renew(const Lease& lease, Duration term) const {
    return detail::renew_lease(port_, lease, term);
}

template <class Backend>
bool BasicScope<Backend>::release(const Lease& lease) const {
    return detail::release_lease(port_, lease);
}

template <class Backend>
Annotation BasicScope<Backend>::annotation(std::string_view stream, std::int64_t seq) const {
    return detail::read_annotation(port_, stream, seq);
}

template <class Backend>
std::int64_t BasicScope<Backend>::annotate(std::string_view stream, std::int64_t seq, const Json& value,
                                           std::int64_t expected_version) const try {
    return detail::write_annotation(port_, stream, seq, value, expected_version);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory(Disposition::unknown);
}

template <class Backend>
std::vector<Match> BasicScope<Backend>::similar(std::span<const float> vector, std::size_t k,
                                                const SimilarOptions& options) const try {
    return detail::find_similar(port_, vector, k, options);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
BatchReceipt BasicScope<Backend>::append_encoded(std::string_view stream, std::size_t count,
                                                 const std::function<Encoded(std::size_t)>& encode,
                                                 const AppendOptions& options) const try {
    port_.require_writable();
    detail::BatchParts parts{.name = "append", .is_batch = false};
    parts.append_all(stream, count, encode, options, port_.limits());
    return detail::commit_atomic(port_, detail::request_of(std::move(parts)));
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
detail::StoredPage BasicScope<Backend>::read_stored(std::string_view stream, const ReadOptions& options) const try {
    return detail::read_stream(port_, stream, options);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
detail::StoredPage BasicScope<Backend>::read_stored_backwards(std::string_view stream,
                                                              const ReadBackwardsOptions& options) const try {
    return detail::read_stream_backwards(port_, stream, options);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
DocumentReceipt BasicScope<Backend>::write(std::string_view operation, std::shared_ptr<detail::Member> member) const {
    const detail::Request request{.name = operation, .members = {std::move(member)}, .is_batch = false};
    const MemberReceipt stored = detail::commit_atomic(port_, request).members.front();
    return {stored.id, stored.version, stored.written_at};
}

}  // namespace weir
