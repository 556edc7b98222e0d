#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/append_member.hpp>
#include <weir/ledger/detail/commit_request.hpp>
#include <weir/ledger/detail/document_member.hpp>

namespace weir::detail {

WEIR_INLINE void BatchParts::append(std::string_view stream, const std::function<Encoded()>& encode,
                                    const AppendOptions& options, const Limits& limits) try {
    require(!options.idempotency_key, "give the idempotency key to the batch, not to a member");
    auto member = std::make_shared<AppendMember>(stream, options, limits);
    member->add(call_user("the codec", encode), limits);
    add(std::move(member), limits);
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

WEIR_INLINE void BatchParts::append_all(std::string_view stream, std::size_t count,
                                        const std::function<Encoded(std::size_t)>& encode, const AppendOptions& options,
                                        const Limits& limits) try {
    require_within(count, limits.batch_members, "records in one call");
    if (options.idempotency_key) validate_name(*options.idempotency_key, "idempotency key");
    auto member = std::make_shared<AppendMember>(stream, options, limits);
    member->reserve(count);
    for (std::size_t i = 0; i < count; ++i) member->add(call_user("the codec", [&] { return encode(i); }), limits);
    members.push_back(std::move(member));
    idempotency_key = options.idempotency_key;
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

WEIR_INLINE void BatchParts::write(std::string_view kind, std::string_view key, const Json& doc,
                                   std::optional<std::int64_t> expected_version, const WriteOptions& options,
                                   const Limits& limits) try {
    add(std::make_shared<DocumentMember>(kind, key, doc, expected_version, options, limits), limits);
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

WEIR_INLINE void BatchParts::remove(std::string_view kind, std::string_view key, const RemoveOptions& options,
                                    const Limits& limits) {
    add(std::make_shared<RemoveMember>(kind, key, options), limits);
}

WEIR_INLINE void BatchParts::add(std::shared_ptr<Member> write, const Limits& limits) try {
    require(write != nullptr, "the batch member was moved from");
    require_within(members.size() + 1, limits.batch_members, "members in a batch");
    require_within(bytes + write->bytes(), limits.batch_bytes, "bytes in one call");
    bytes += write->bytes();
    members.push_back(std::move(write));
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

template <class Backend>
BatchReceipt commit_whole(const Port<Backend>& port, const BatchParts& parts) try {
    return commit_atomic(port, request_of(parts));
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

template <class Backend>
std::vector<Outcome<MemberReceipt>> commit_apart(const Port<Backend>& port, const BatchParts& parts) try {
    return commit_each(port, request_of(parts));
} catch (const std::bad_alloc&) {
    throw out_of_memory();
}

}  // namespace weir::detail
