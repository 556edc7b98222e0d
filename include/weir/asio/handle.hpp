#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/asio/detail/core.hpp>
#include <weir/asio/detail/job.hpp>
#include <weir/asio/detail/loop_handler.hpp>
#include <weir/async/writer.hpp>
#include <weir/consumers/consumer.hpp>
#include <weir/feed/follow.hpp>

namespace weir {

/// A handle on an AsioScope. It is cheap, and safe to share between threads.
///
/// Each `async_` call is the blocking call of that name, with or without its options, and then a completion token for
/// `void(std::exception_ptr, Value)`. It owns its arguments, never waits for the database, and gives every Error to its
/// handler. The handler is posted exactly once, to its associated executor. Writes reach the writer in the order in
/// which they are started, and AsyncScope says what follows from that.
template <class Backend, class Codec = JsonCodec>
class AsioHandle {
    using Blocking = Scope<Backend, Codec>;
    using Writer = AsyncScope<Backend, Codec>;

public:
    using Record = typename Codec::Record;
    using executor_type = boost::asio::any_io_executor;

    /// Runs consumers' handlers, and the completion handlers that have no executor of their own.
    [[nodiscard]] executor_type get_executor() const { return core_->loop; }

    /// The same queue and threads through another codec.
    template <class OtherCodec>
    [[nodiscard]] AsioHandle<Backend, OtherCodec> with() const {
        return {scope_.template with<OtherCodec>(), core_, writer_};
    }

    /// A handle whose calls each have this long. A read's time starts when a thread takes it.
    template <class Rep, class Period>
    [[nodiscard]] AsioHandle with_timeout(std::chrono::duration<Rep, Period> timeout) const {
        return {scope_.with_timeout(timeout), core_, writer_};
    }

    /// A handle whose calls complete with `cancelled` once a stop is requested, as they do for a cancellation slot.
    [[nodiscard]] AsioHandle with_stop(std::stop_token stop) const {
        return {scope_.with_stop(std::move(stop)), core_, writer_};
    }

    /// Gives a Receipt.
    template <class Token>
    auto async_append(std::string stream, Record record, AppendOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.append(all...); };
        return write<Receipt>(std::forward<Token>(token), submit, std::move(stream), std::move(record),
                              std::move(options));
    }
    template <class Token>
    auto async_append(std::string stream, Record record, Token&& token) const {
        return async_append(std::move(stream), std::move(record), AppendOptions{}, std::forward<Token>(token));
    }

    /// Gives a vector of Receipts.
    template <class Token>
    auto async_append_many(std::string stream, std::vector<Record> records, AppendOptions options,
                           Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.append_many(all...); };
        return write<std::vector<Receipt>>(std::forward<Token>(token), submit, std::move(stream), std::move(records),
                                           std::move(options));
    }
    template <class Token>
    auto async_append_many(std::string stream, std::vector<Record> records, Token&& token) const {
        return async_append_many(std::move(stream), std::move(records), AppendOptions{}, std::forward<Token>(token));
    }

    /// An empty batch, for `async_commit`.
    Batch<Backend, Codec> batch() const { return scope_.batch(); }

    /// Commits a batch of this engine and namespace, whole or not at all. Gives a BatchReceipt.
    template <class BatchCodec, class Token>
    auto async_commit(Batch<Backend, BatchCodec> writes, Token&& token) const {
        const auto submit = [](const Writer& writer, auto& all, auto& done) { writer.commit(std::move(all), done); };
        return write<BatchReceipt>(std::forward<Token>(token), submit, std::move(writes));
    }

    /// Creates a document. Gives a DocumentReceipt.
    template <class Token>
    auto async_create(std::string kind, std::string key, Json doc, WriteOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.create(all...); };
        return write<DocumentReceipt>(std::forward<Token>(token), submit, std::move(kind), std::move(key),
                                      std::move(doc), std::move(options));
    }
    template <class Token>
    auto async_create(std::string kind, std::string key, Json doc, Token&& token) const {
        return async_create(std::move(kind), std::move(key), std::move(doc), WriteOptions{},
                            std::forward<Token>(token));
    }

    /// Replaces a document. Gives a DocumentReceipt.
    template <class Token>
    auto async_update(std::string kind, std::string key, Json doc, std::int64_t expected_version, WriteOptions options,
                      Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.update(all...); };
        return write<DocumentReceipt>(std::forward<Token>(token), submit, std::move(kind), std::move(key),
                                      std::move(doc), expected_version, std::move(options));
    }
    template <class Token>
    auto async_update(std::string kind, std::string key, Json doc, std::int64_t expected_version, Token&& token) const {
        return async_update(std::move(kind), std::move(key), std::move(doc), expected_version, WriteOptions{},
                            std::forward<Token>(token));
    }

    /// Deletes a document. Gives a DocumentReceipt.
    template <class Token>
    auto async_remove(std::string kind, std::string key, RemoveOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.remove(all...); };
        return write<DocumentReceipt>(std::forward<Token>(token), submit, std::move(kind), std::move(key),
                                      std::move(options));
    }
    template <class Token>
    auto async_remove(std::string kind, std::string key, Token&& token) const {
        return async_remove(std::move(kind), std::move(key), RemoveOptions{}, std::forward<Token>(token));
    }

    /// Stores an item in a table of this engine and namespace. Gives an ItemReceipt.
    template <class Token>
    auto async_put(Table table, Json item, ItemOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.put(all...); };
        return write<ItemReceipt>(std::forward<Token>(token), submit, std::move(table), std::move(item),
                                  std::move(options));
    }
    template <class Token>
    auto async_put(Table table, Json item, Token&& token) const {
        return async_put(std::move(table), std::move(item), ItemOptions{}, std::forward<Token>(token));
    }

    /// Changes some attributes of an item. Gives an ItemReceipt.
    template <class Token>
    auto async_update(Table table, Json key, ItemUpdate changes, ItemOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.update(all...); };
        return write<ItemReceipt>(std::forward<Token>(token), submit, std::move(table), std::move(key),
                                  std::move(changes), std::move(options));
    }
    template <class Token>
    auto async_update(Table table, Json key, ItemUpdate changes, Token&& token) const {
        return async_update(std::move(table), std::move(key), std::move(changes), ItemOptions{},
                            std::forward<Token>(token));
    }

    /// Deletes an item. Gives an ItemReceipt.
    template <class Token>
    auto async_remove(Table table, Json key, ItemOptions options, Token&& token) const {
        const auto submit = [](const Writer& writer, auto&... all) { writer.remove(all...); };
        return write<ItemReceipt>(std::forward<Token>(token), submit, std::move(table), std::move(key),
                                  std::move(options));
    }
    template <class Token>
    auto async_remove(Table table, Json key, Token&& token) const {
        return async_remove(std::move(table), std::move(key), ItemOptions{}, std::forward<Token>(token));
    }

    /// Completes once every write that was started before it has, well or not. It may also wait for some later ones.
    template <class Token>
    auto async_flush(Token&& token) const {
        auto flush = [writer = writer_](const Blocking& scope) {
            if (writer) writer->with_timeout(port_of(scope).timeout).with_stop(port_of(scope).stop).flush();
        };
        return offload(core_->waiters, detail::SideEffects::none, std::move(flush), std::forward<Token>(token));
    }

    /// As `AsyncScope::resume`.
    void resume(std::optional<std::string_view> name = {}) const {
        if (writer_) writer_->resume(name);
    }

    /// Gives a Page of a stream. It does not wait for writes that are queued.
    template <class Token>
    auto async_read(std::string stream, ReadOptions options, Token&& token) const {
        auto read = [name = std::move(stream), options](const Blocking& scope) { return scope.read(name, options); };
        return offload(core_->readers, detail::SideEffects::none, std::move(read), std::forward<Token>(token));
    }
    template <class Token>
    auto async_read(std::string stream, Token&& token) const {
        return async_read(std::move(stream), ReadOptions{}, std::forward<Token>(token));
    }

    /// Gives a FeedPage.
    template <class Token>
    auto async_read_feed(FeedCursor cursor, FeedOptions options, Token&& token) const {
        auto read = [cursor = std::move(cursor), options = std::move(options)](const Blocking& scope) {
            return Feed{scope}.read(cursor, options);
        };
        return offload(core_->readers, detail::SideEffects::none, std::move(read), std::forward<Token>(token));
    }
    template <class Token>
    auto async_read_feed(FeedCursor cursor, Token&& token) const {
        return async_read_feed(std::move(cursor), FeedOptions{}, std::forward<Token>(token));
    }

    /// Gives a Page as `follow` does: once the stream has something after `options.after`, or the wait is over.
    template <class Token>
    auto async_follow(std::string stream, ReadOptions options, WaitOptions wait, Token&& token) const {
        auto look = [name = std::move(stream), options, wait = std::move(wait)](const Blocking& scope) {
            return follow(scope, name, options, wait);
        };
        return offload(core_->waiters, detail::SideEffects::none, std::move(look), std::forward<Token>(token));
    }
    template <class Token>
    auto async_follow(std::string stream, Token&& token) const {
        return async_follow(std::move(stream), ReadOptions{}, WaitOptions{}, std::forward<Token>(token));
    }

    /// The same for the feed. Gives a FeedPage.
    template <class Token>
    auto async_follow_feed(FeedCursor cursor, FeedOptions options, WaitOptions wait, Token&& token) const {
        auto look = [cursor = std::move(cursor), options = std::move(options), wait = std::move(wait)](
                        const Blocking& scope) { return follow(Feed{scope}, cursor, options, wait); };
        return offload(core_->waiters, detail::SideEffects::none, std::move(look), std::forward<Token>(token));
    }
    template <class Token>
    auto async_follow_feed(FeedCursor cursor, Token&& token) const {
        return async_follow_feed(std::move(cursor), FeedOptions{}, WaitOptions{}, std::forward<Token>(token));
    }

    /// Runs one member of a group until it is stopped, which gives `cancelled`, or fails as `Consumer::run` does.
    /// The handler runs on the AsioScope's executor. It takes a `const Delivery&` or a `std::span<const Delivery>`,
    /// returns `void` or `awaitable<void>`, and fails by throwing. An entry is checkpointed only after its handler has
    /// ended, so delivery is at least once. The listeners in `options` run on the member's own thread.
    template <class Function, class Token>
    auto async_consume(std::string group, Function handler, ConsumerOptions options, Token&& token) const {
        auto run = [group = std::move(group), handler = std::move(handler), options = std::move(options),
                    loop = core_->loop, closing = core_->closing.get_token()](const Blocking& scope) mutable {
            const std::stop_token& stop = port_of(scope).stop;
            detail::LoopHandler<Function> on_loop{std::move(handler), loop, stop, closing};
            // A member that is stopped must still write its checkpoint, and leave.
            Consumer{scope.with_stop({}), group, std::move(on_loop), std::move(options)}.run(stop);
            throw Error{Errc::cancelled, "the consumer was stopped"};
        };
        return offload(core_->waiters, detail::SideEffects::possible, std::move(run), std::forward<Token>(token));
    }
    template <class Function, class Token>
    auto async_consume(std::string group, Function handler, Token&& token) const {
        return async_consume(std::move(group), std::move(handler), ConsumerOptions{}, std::forward<Token>(token));
    }

    /// For any other blocking call: runs `function(scope)` on a thread for reads, and gives what it returns or throws.
    /// The scope has this call's timeout and stop token. What it writes is not ordered with the queued writes.
    template <class Function, class Token>
    auto async_call(Function function, Token&& token) const {
        return offload(core_->readers, detail::SideEffects::possible, std::move(function), std::forward<Token>(token));
    }

protected:
    AsioHandle(executor_type executor, Blocking scope, const AsioOptions& options)
        : scope_{std::move(scope)}, core_{std::make_shared<detail::AsioCore>(std::move(executor), options)} {
        detail::require(port_of(scope_).lent == nullptr, "an AsioScope cannot work inside a transaction");
        try {
            auto writer = std::make_shared<AsyncWriter<Backend>>(scope_.template with<JsonCodec>(), options.writer);
            writer_ = std::make_shared<AsyncScope<Backend>>(failing_when_full(*writer));
            core_->writer = std::move(writer);
        } catch (const Error& error) {
            if (error.code() != Errc::read_only) throw;
        }
        detail::AsioCloser::watch(core_);
    }

    void close() const noexcept { core_->close(); }

private:
    template <class, class>
    friend class AsioHandle;

    AsioHandle(Blocking scope, std::shared_ptr<detail::AsioCore> core,
               std::shared_ptr<const AsyncScope<Backend>> writer)
        : scope_{std::move(scope)}, core_{std::move(core)}, writer_{std::move(writer)} {}

    /// Starts `submit(writer, arguments..., callback)`.
    template <class Value, class Token, class Submit, class... Arguments>
    auto write(Token&& token, Submit submit, Arguments... arguments) const {
        auto start = [self = *this, submit]<class Handler>(Handler handler, Arguments... owned) {
            const detail::Port<Backend>& port = port_of(self.scope_);
            const auto reply = std::make_shared<detail::AsioReply<Value, Handler>>(std::move(handler), self.core_->loop,
                                                                                   detail::SideEffects::possible);
            reply->stop_with_handle(port.stop);
            const detail::ReplyToWrite<Value, Handler> done{reply};
            try {
                port.require_writable();
                return submit(self.writer_->template with<Codec>().with_timeout(port.timeout).with_stop(reply->stop()),
                              owned..., done);
            } catch (...) {
                reply->fail(std::current_exception());
            }
            reply->send();
        };
        return boost::asio::async_initiate<Token, void(std::exception_ptr, Value)>(std::move(start), token,
                                                                                   std::move(arguments)...);
    }

    /// Starts `function(scope)` on a thread of the crew.
    template <class Function, class Token>
    auto offload(const std::shared_ptr<detail::Crew>& crew, detail::SideEffects effects, Function function,
                 Token&& token) const {
        using Value = std::decay_t<std::invoke_result_t<Function&, const Blocking&>>;
        static_assert(std::is_void_v<Value> || std::is_default_constructible_v<Value>,
                      "weir: async_call needs a result with a default constructor: return a std::optional of it");
        auto start = [self = *this, crew, effects]<class Handler>(Handler handler, Function owned) {
            auto work = [scope = self.scope_, call = std::move(owned)](std::stop_token stop) mutable {
                const Blocking stoppable = scope.with_stop(std::move(stop));
                return call(stoppable);
            };
            const auto job = std::make_shared<detail::AsioJob<Value, Handler, decltype(work)>>(
                std::move(work), std::move(handler), self.core_->loop, effects);
            job->reply().stop_with_handle(port_of(self.scope_).stop);
            job->reply().stop_with_owner(self.core_->closing.get_token());
            crew->run(job, job->reply().stop());
        };
        return boost::asio::async_initiate<Token, typename detail::AsioSignature<Value>::Type>(std::move(start), token,
                                                                                               std::move(function));
    }

    Blocking scope_;
    std::shared_ptr<detail::AsioCore> core_;
    std::shared_ptr<const AsyncScope<Backend>> writer_;  // null if the scope is read-only
};

}  // namespace weir
