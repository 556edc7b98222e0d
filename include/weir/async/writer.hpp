#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/async/detail/submission.hpp>
#include <weir/async/options.hpp>
#include <weir/changes/tables.hpp>
#include <weir/ledger/scope.hpp>

namespace weir {

/// A handle on an AsyncWriter. It is cheap, and safe to share between threads.
///
/// Each write is the Scope's or Table's call of that name, but returns once it is queued. Its last argument may be a
/// callback, which gets an `Outcome` of the receipt; without one it returns a `std::future`. A call that throws, as for
/// bad input or a full queue, was not submitted. Any other completes exactly once, after its commit or its failure.
///
/// Calls to one stream, document or item commit in the order given. When one fails, those queued behind it there fail
/// with `cancelled`. Callbacks run one at a time on a thread of the writer's. They may submit calls, and what they
/// throw goes to the engine's `on_effect_error`.
template <class Backend, class Codec = JsonCodec>
class AsyncScope {
public:
    using Record = typename Codec::Record;

    /// The same queue through another codec.
    template <class OtherCodec>
    [[nodiscard]] AsyncScope<Backend, OtherCodec> with() const {
        return {scope_.template with<OtherCodec>(), queue_, when_full_};
    }

    /// A handle whose calls each have this long, their time in the queue included.
    template <class Rep, class Period>
    [[nodiscard]] AsyncScope with_timeout(std::chrono::duration<Rep, Period> timeout) const {
        return {scope_.with_timeout(timeout), queue_, when_full_};
    }

    /// A handle whose calls complete with `cancelled` once a stop is requested, unless they are being committed.
    [[nodiscard]] AsyncScope with_stop(std::stop_token stop) const {
        return {scope_.with_stop(std::move(stop)), queue_, when_full_};
    }

    /// A handle whose calls throw `busy` at once when the queue is full. Others wait for room until their deadline.
    [[nodiscard]] AsyncScope refusing() const { return {scope_, queue_, detail::WhenFull::refuse}; }

    /// Gives a Receipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto append(std::string_view stream, const Record& record, const AppendOptions& options = {},
                              Done done = {}) const {
        const auto convert = [](const BatchReceipt& stored) { return receipt_of(stored.members.front()); };
        return submit(appending(stream, {&record, 1}, options), convert, std::move(done));
    }

    /// Gives a vector of Receipts.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto append_many(std::string_view stream, std::span<const Record> records,
                                   const AppendOptions& options = {}, Done done = {}) const {
        const auto convert = [](const BatchReceipt& stored) {
            std::vector<Receipt> receipts;
            receipts.reserve(stored.members.size());
            for (const MemberReceipt& entry : stored.members) receipts.push_back(receipt_of(entry));
            return receipts;
        };
        return submit(appending(stream, records, options), convert, std::move(done));
    }

    /// An empty batch, for `commit`.
    Batch<Backend, Codec> batch() const { return scope_.batch(); }

    /// Commits a batch of this engine and namespace, whole or not at all. Gives a BatchReceipt.
    template <class BatchCodec, class Done = detail::AsFuture>
    [[nodiscard]] auto commit(Batch<Backend, BatchCodec> writes, Done done = {}) const {
        require_ours(port_of(writes), "the batch");
        return submit(std::move(parts_of(writes)), [](BatchReceipt stored) { return stored; }, std::move(done));
    }

    /// Creates a document. Gives a DocumentReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto create(std::string_view kind, std::string_view key, const Json& doc,
                              const WriteOptions& options = {}, Done done = {}) const {
        detail::BatchParts parts{.name = "create", .is_batch = false};
        parts.write(kind, key, doc, std::nullopt, options, limits());
        return submit(std::move(parts), &document_receipt, std::move(done));
    }

    /// Replaces a document. Gives a DocumentReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto update(std::string_view kind, std::string_view key, const Json& doc,
                              std::int64_t expected_version, const WriteOptions& options = {}, Done done = {}) const {
        detail::BatchParts parts{.name = "update", .is_batch = false};
        parts.write(kind, key, doc, expected_version, options, limits());
        return submit(std::move(parts), &document_receipt, std::move(done));
    }

    /// Deletes a document. Gives a DocumentReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto remove(std::string_view kind, std::string_view key, const RemoveOptions& options = {},
                              Done done = {}) const {
        detail::BatchParts parts{.name = "remove", .is_batch = false};
        parts.remove(kind, key, options, limits());
        return submit(std::move(parts), &document_receipt, std::move(done));
    }

    /// Stores an item in a table of this engine and namespace. Gives an ItemReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto put(const Table& table, const Json& item, const ItemOptions& options = {},
                           Done done = {}) const {
        return submit_item(table, table.writing(detail::ItemAction::put, item, {}, options), std::move(done));
    }

    /// Changes some attributes of an item. Gives an ItemReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto update(const Table& table, const Json& key, const ItemUpdate& changes,
                              const ItemOptions& options = {}, Done done = {}) const {
        return submit_item(table, table.writing(detail::ItemAction::update, key, changes, options), std::move(done));
    }

    /// Deletes an item. Gives an ItemReceipt.
    template <class Done = detail::AsFuture>
    [[nodiscard]] auto remove(const Table& table, const Json& key, const ItemOptions& options = {},
                              Done done = {}) const {
        return submit_item(table, table.writing(detail::ItemAction::remove, key, {}, options), std::move(done));
    }

    /// Returns once every call that was submitted before it has completed, well or not. Throws `timeout` or `cancelled`
    /// when this handle's bounds end first, which leaves the calls queued. A callback may not call it.
    void flush() const { detail::flush_queue(*queue_, port_of(scope_).call()); }

    /// Ends what `hold_after_failure` holds: everywhere, or for the stream and the documents of one name.
    void resume(std::optional<std::string_view> name = {}) const { detail::resume_queue(*queue_, name); }

protected:
    AsyncScope(Scope<Backend, Codec> scope, std::shared_ptr<detail::WriteQueue> queue, detail::WhenFull when_full)
        : scope_{std::move(scope)}, queue_{std::move(queue)}, when_full_{when_full} {}

    void close() const noexcept { detail::close_queue(*queue_); }

private:
    template <class, class>
    friend class AsyncScope;

    /// The handle for an event loop: its calls never wait, and the queue's refusals are their outcomes.
    friend AsyncScope failing_when_full(const AsyncScope& handle) {
        return {handle.scope_, handle.queue_, detail::WhenFull::fail};
    }

    static Receipt receipt_of(const MemberReceipt& entry) { return {entry.seq, entry.id, entry.written_at}; }

    static DocumentReceipt document_receipt(const BatchReceipt& stored) {
        const MemberReceipt& only = stored.members.front();
        return {only.id, only.version, only.written_at};
    }

    [[nodiscard]] const Limits& limits() const { return port_of(scope_).limits(); }

    template <class OtherPort>
    void require_ours(const OtherPort& port, std::string_view subject) const {
        const detail::Port<Backend>& ours = port_of(scope_);
        if (port.core != ours.core || port.ns != ours.ns || port.lent != nullptr) {
            throw Error{Errc::invalid_argument,
                        std::string{subject} + " is of another engine, namespace or transaction than the writer"};
        }
        port.require_writable();
    }

    [[nodiscard]] detail::BatchParts appending(std::string_view stream, std::span<const Record> records,
                                               const AppendOptions& options) const {
        const auto encode = [&](std::size_t index) { return Codec::encode(records[index], limits()); };
        detail::BatchParts parts{.name = "append", .is_batch = false};
        parts.append_all(stream, records.size(), std::cref(encode), options, limits());
        return parts;
    }

    template <class Done>
    auto submit_item(const Table& table, detail::ItemWrite write, Done done) const {
        require_ours(table.port_, "the table");
        return submit(std::move(write.parts), std::move(write.receipt_from), std::move(done));
    }

    template <class Convert, class Done>
    auto submit(detail::BatchParts parts, Convert convert, Done done) const try {
        using Value = std::invoke_result_t<Convert&, BatchReceipt>;
        if constexpr (std::same_as<Done, detail::AsFuture>) {
            detail::Fulfil<Value> fulfil;
            std::future<Value> future = fulfil.promise.get_future();
            submit(std::move(parts), std::move(convert), std::move(fulfil));
            return future;
        } else {
            static_assert(std::invocable<Done&, Outcome<Value>>,
                          "weir: the callback of an asynchronous write takes an Outcome of that write's receipt");
            detail::submit_to(*queue_, std::move(parts), port_of(scope_).call(), when_full_,
                              std::make_unique<detail::Converting<Convert, Done>>(std::move(convert), std::move(done)));
        }
    } catch (const std::bad_alloc&) {
        throw detail::out_of_memory();
    }

    Scope<Backend, Codec> scope_;
    std::shared_ptr<detail::WriteQueue> queue_;
    detail::WhenFull when_full_;
};

/// Queues writes to one namespace, and commits them in groups while the next group fills. An idle writer commits at
/// once. It owns two threads, and on a backend whose writers run side by side a third, for calls that wait for a lock.
template <class Backend, class Codec = JsonCodec>
class AsyncWriter : public AsyncScope<Backend, Codec> {
public:
    /// Its calls get the scope's timeout and stop token. The scope must be writable, and not in a transaction.
    explicit AsyncWriter(const Scope<Backend, Codec>& scope, const AsyncOptions& options = {})
        : AsyncScope<Backend, Codec>{scope, detail::open_queue(port_of(scope).erased(), options),
                                     detail::WhenFull::wait} {}

    AsyncWriter(const AsyncWriter&) = delete;
    AsyncWriter& operator=(const AsyncWriter&) = delete;

    /// Waits until every submitted call has completed. From now on its handles throw `cancelled`.
    ~AsyncWriter() { this->close(); }
};

}  // namespace weir
