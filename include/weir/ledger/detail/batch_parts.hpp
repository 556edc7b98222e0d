#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/options.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir::detail {

class Member;

/// Whether the error is the answer to a precondition, as opposed to bad input or a failure of storage.
constexpr bool is_refusal(Errc code) {
    using enum Errc;
    constexpr std::array refusals{
        seq_conflict,          fence_conflict, version_conflict,       identity_conflict, expired,
        live_until_unreadable, key_conflict,   stream_write_not_found, unknown_op,        conflict,
        idempotency_conflict,  lease_lost,     condition_failed,       foreign_writer,    quota_exceeded};
    return std::find(refusals.begin(), refusals.end(), code) != refusals.end();
}

/// What a Batch has been given so far, or a single write, whatever its codec. Adding throws for bad input.
struct BatchParts {
    std::string_view name = "batch";
    bool is_batch = true;
    std::vector<std::shared_ptr<Member>> members{};
    std::vector<Fence> fences{};
    std::vector<Fence> observed{};
    std::optional<Lease> lease{};
    std::optional<std::string> idempotency_key{};
    std::size_t bytes = 0;
    /// Checks and writes of the library's own, which come before the members. They have no receipts, and are no part of
    /// what an idempotency key stands for.
    std::vector<std::shared_ptr<Member>> riders{};
    bool is_held = false;   ///< By a call that will commit it under a condition, which nobody else may get past.
    std::string purpose{};  ///< If given, the idempotency key stands for this, whatever the members are.

    void append(std::string_view stream, const std::function<Encoded()>& encode, const AppendOptions& options,
                const Limits& limits);
    /// The one member of `append` and `append_many`.
    void append_all(std::string_view stream, std::size_t count, const std::function<Encoded(std::size_t)>& encode,
                    const AppendOptions& options, const Limits& limits);
    void write(std::string_view kind, std::string_view key, const Json& doc,
               std::optional<std::int64_t> expected_version, const WriteOptions& options, const Limits& limits);
    void remove(std::string_view kind, std::string_view key, const RemoveOptions& options, const Limits& limits);
    void add(std::shared_ptr<Member> write, const Limits& limits);
};

template <class Backend>
BatchReceipt commit_whole(const Port<Backend>& port, const BatchParts& parts);

template <class Backend>
std::vector<Outcome<MemberReceipt>> commit_apart(const Port<Backend>& port, const BatchParts& parts);

}  // namespace weir::detail
