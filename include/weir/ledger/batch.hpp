#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/checks.hpp>
#include <weir/core/error.hpp>
#include <weir/ledger/detail/batch_parts.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

template <class Backend, class Codec>
class Scope;

/// A write that another part of the library made for `Batch::add`, such as a change to a table's item.
/// Copies share it, so batches that hold the same one must not commit at the same time.
class BatchMember {
public:
    /// For the library's own use.
    explicit BatchMember(std::shared_ptr<detail::Member> write) : write_{std::move(write)} {}

private:
    friend const std::shared_ptr<detail::Member>& write_of(const BatchMember& member) { return member.write_; }

    std::shared_ptr<detail::Member> write_;
};

/// Writes to any streams and documents of one namespace, built fluently. Adding a member throws for bad input.
/// Nothing touches the database before a commit, which may be repeated. Use it from one thread at a time.
template <class Backend, class Codec>
class [[nodiscard]] Batch {
public:
    using Record = typename Codec::Record;

    /// Adds an append. Appends to one stream get consecutive numbers, and each `expected_seq` counts those before it.
    Batch& append(std::string_view stream, const Record& record, const AppendOptions& options = {}) & {
        parts_.append(stream, [&] { return Codec::encode(record, port_.limits()); }, options, port_.limits());
        return *this;
    }

    /// The same through another codec: `append<CborCodec>(stream, record)`.
    template <RecordCodec Other>
    Batch& append(std::string_view stream, const typename Other::Record& record, const AppendOptions& options = {}) & {
        parts_.append(stream, [&] { return Other::encode(record, port_.limits()); }, options, port_.limits());
        return *this;
    }

    /// Adds the creation of a document.
    Batch& create(std::string_view kind, std::string_view key, const Json& doc, const WriteOptions& options = {}) & {
        parts_.write(kind, key, doc, std::nullopt, options, port_.limits());
        return *this;
    }

    /// Adds the update of a document.
    Batch& update(std::string_view kind, std::string_view key, const Json& doc, std::int64_t expected_version,
                  const WriteOptions& options = {}) & {
        parts_.write(kind, key, doc, expected_version, options, port_.limits());
        return *this;
    }

    /// Adds the deletion of a document.
    Batch& remove(std::string_view kind, std::string_view key, const RemoveOptions& options = {}) & {
        parts_.remove(kind, key, options, port_.limits());
        return *this;
    }

    /// Adds a member that was made elsewhere, such as by `Table::putting`.
    Batch& add(const BatchMember& member) & {
        parts_.add(write_of(member), port_.limits());
        return *this;
    }

    /// Fences the whole batch, on one document. Like every assertion, it sees the state before the batch.
    Batch& fence(Fence assertion) & {
        detail::require(parts_.fences.empty(), "a batch has one fence: observe further documents");
        parts_.fences.push_back(std::move(assertion));
        return *this;
    }

    /// Asserts what was read of a document, up to 100 times. A mismatch is `version_conflict`.
    Batch& observe(Fence assertion) & {
        parts_.observed.push_back(std::move(assertion));
        return *this;
    }

    /// Commits only while the lease is held.
    Batch& under(Lease lease) & {
        parts_.lease = std::move(lease);
        return *this;
    }

    /// Makes a repeat of this batch return the first receipt and write nothing.
    Batch& idempotency_key(std::string key) & {
        parts_.idempotency_key = std::move(key);
        return *this;
    }

    /// \name The same on a temporary
    /// These give the batch by value, so that no reference dangles and a chain that never commits gets a warning.
    /// @{
    Batch append(std::string_view stream, const Record& record, const AppendOptions& options = {}) && {
        return std::move(append(stream, record, options));
    }
    template <RecordCodec Other>
    Batch append(std::string_view stream, const typename Other::Record& record, const AppendOptions& options = {}) && {
        return std::move(this->template append<Other>(stream, record, options));
    }
    Batch create(std::string_view kind, std::string_view key, const Json& doc, const WriteOptions& options = {}) && {
        return std::move(create(kind, key, doc, options));
    }
    Batch update(std::string_view kind, std::string_view key, const Json& doc, std::int64_t expected_version,
                 const WriteOptions& options = {}) && {
        return std::move(update(kind, key, doc, expected_version, options));
    }
    Batch remove(std::string_view kind, std::string_view key, const RemoveOptions& options = {}) && {
        return std::move(remove(kind, key, options));
    }
    Batch add(const BatchMember& member) && { return std::move(add(member)); }
    Batch fence(Fence assertion) && { return std::move(fence(std::move(assertion))); }
    Batch observe(Fence assertion) && { return std::move(observe(std::move(assertion))); }
    Batch under(Lease lease) && { return std::move(under(std::move(lease))); }
    Batch idempotency_key(std::string key) && { return std::move(idempotency_key(std::move(key))); }
    /// @}

    /// Stores all members as one version, or none. A member's refusal has its place in the detail `member`.
    BatchReceipt commit() { return detail::commit_whole(port_, parts_); }

    /// Like `commit`, but a refusal is returned. Bad input and failures of storage are still thrown.
    Outcome<BatchReceipt> try_commit() {
        try {
            return Outcome<BatchReceipt>{commit()};
        } catch (const Error& error) {
            if (!detail::is_refusal(error.code())) throw;
            return Outcome<BatchReceipt>{error};
        }
    }

    /// Prepares all members, then commits each on its own, in order, and returns every outcome. A refusal does not stop
    /// the rest; after a failure of storage they are `cancelled`. It throws only when nothing was written.
    [[nodiscard]] std::vector<Outcome<MemberReceipt>> commit_each() { return detail::commit_apart(port_, parts_); }

private:
    friend class Scope<Backend, Codec>;
    friend const detail::Port<Backend>& port_of(const Batch& batch) { return batch.port_; }
    friend detail::BatchParts& parts_of(Batch& batch) { return batch.parts_; }

    explicit Batch(detail::Port<Backend> port) : port_{std::move(port)} {}

    detail::Port<Backend> port_;
    detail::BatchParts parts_;
};

}  // namespace weir
