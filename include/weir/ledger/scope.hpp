#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/core/time.hpp>
#include <weir/ledger/basic_scope.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/detail/stored_page.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/codec.hpp>
#include <weir/policies/json_codec.hpp>
#include <weir/storage/loan.hpp>

namespace weir {

template <class Backend, class Codec>
class LentScope;

/// One namespace of an engine. A cheap handle that keeps its engine alive, and is safe to share between threads.
/// Calls block until their deadline at most, and throw Error. Those that need no codec are in BasicScope.
template <class Backend, class Codec = JsonCodec>
class Scope : public BasicScope<Backend> {
    static_assert(RecordCodec<Codec>,
                  "weir: a Codec needs a Record type, encode(record, limits) giving Encoded, and decode(encoded) "
                  "giving a Record");

public:
    using Record = typename Codec::Record;

    /// For the library's own use: a scope comes from `StreamEngine::scope`.
    explicit Scope(detail::Port<Backend> port) : BasicScope<Backend>{std::move(port)} {}

    /// The same namespace through another codec.
    template <class OtherCodec>
    [[nodiscard]] Scope<Backend, OtherCodec> with() const {
        return Scope<Backend, OtherCodec>{this->port_};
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
    /// On the SQL backends it is SOCI's session.
    [[nodiscard]] LentScope<Backend, Codec> in(typename detail::Lending<Backend>::Session& session) const {
        return LentScope<Backend, Codec>{this->port_.in({.session = &session})};
    }

    /// The same on the driver's own connection, a `sqlite3*` or a `PGconn*`. Each call leaves it as it found it.
    template <class Handle>
    [[nodiscard]] LentScope<Backend, Codec> in(Handle* handle) const {
        static_assert(detail::HandleOf<Handle, Backend>,
                      "weir: lend the backend's session by reference, a PGconn* to PostgreSQL, or to SQLite a sqlite3* "
                      "of <sqlite3.h>");
        detail::require(handle != nullptr, "the lent handle is null");
        return LentScope<Backend, Codec>{
            this->port_.in({.handle = handle, .handle_name = detail::handle_name<Handle>})};
    }

    /// Runs `work(session, scope)` in one transaction on a connection of the engine's, commits, and returns what `work`
    /// did. Its own statements on the session, and its writes through that scope, are stored together or not at all.
    /// What it throws rolls back and is passed on. After a deadlock, a stale snapshot or a connection that was lost
    /// before the commit it runs again, up to 10 times within the timeout, and never after an outcome that is unknown.
    /// It must not end the transaction itself, keep the session, or do anything that may not be repeated. The
    /// timeout does not interrupt its own statements. It may take the driver's own connection in place of the session.
    template <class Work>
    auto transact(Work&& work) const {
        using Session = typename detail::Lending<Backend>::Session;
        constexpr bool takes_session = std::invocable<Work&, Session&, const Scope&>;
        if constexpr (!takes_session) {
            static_assert(std::invocable<Work&, detail::AnyHandle<Backend>, const Scope&>,
                          "weir: transact takes a function of the backend's session or handle, and a const Scope&");
        }
        const auto attempt = [&](const detail::Port<Backend>& inner) {
            const Scope lent{inner};
            if constexpr (takes_session) {
                return work(*static_cast<Session*>(inner.loan().session), lent);
            } else {
                return work(detail::AnyHandle<Backend>{inner.loan()}, lent);
            }
        };
        using Result = decltype(attempt(this->port_));
        if constexpr (std::is_void_v<Result>) {
            this->port_.transact_until_done(attempt);
        } else {
            std::optional<Result> result;
            this->port_.transact_until_done(
                [&](const detail::Port<Backend>& inner) { result.emplace(attempt(inner)); });
            return std::move(*result);
        }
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
        detail::within_memory([&] { receipts.reserve(stored.members.size()); }, Disposition::unknown);
        for (const MemberReceipt& entry : stored.members) receipts.push_back({entry.seq, entry.id, entry.written_at});
        return receipts;
    }

    /// One page, oldest first. Throws `trimmed` when entries after `options.after` were removed.
    [[nodiscard]] Page<Record> read(std::string_view stream, const ReadOptions& options = {}) const {
        return detail::decode_page<Codec>(this->read_stored(stream, options), stream);
    }

    /// One page, newest first.
    [[nodiscard]] Page<Record> read_backwards(std::string_view stream, const ReadBackwardsOptions& options = {}) const {
        return detail::decode_page<Codec>(this->read_stored_backwards(stream, options), stream);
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

    /// An empty batch.
    Batch<Backend, Codec> batch() const { return Batch<Backend, Codec>{this->port_}; }

private:
    friend class LentScope<Backend, Codec>;

    [[nodiscard]] Scope timed(Duration timeout) const {
        Scope scope = *this;
        scope.port_.timeout = timeout;
        return scope;
    }

    BatchReceipt append_records(std::string_view stream, std::span<const Record> records,
                                const AppendOptions& options) const {
        const auto encode = [&](std::size_t index) { return Codec::encode(records[index], this->port_.limits()); };
        return this->append_encoded(stream, records.size(), std::cref(encode), options);
    }
};

/// A scope inside a transaction that the application owns. All that the transaction writes to the namespace is one
/// version. A refusal leaves the transaction usable. Use it on the thread that uses the session.
template <class Backend, class Codec = JsonCodec>
class LentScope : public Scope<Backend, Codec> {
public:
    /// Commits the transaction, then runs the effects of this handle's writes in it and wakes followers.
    /// Unlike `transaction.commit()`, it throws when the server had already aborted the transaction.
    /// After a failure that leaves the transaction open, it may be called again.
    void commit(typename detail::Lending<Backend>::Transaction& transaction) const {
        this->port_.commit_lent({.transaction = &transaction});
    }

    /// The same where no object stands for the transaction: weir sends the COMMIT.
    void commit() const { this->port_.commit_lent({}); }

    /// The same through another library's object, whose `commit()` fails by throwing or by returning false.
    template <class Transaction>
        requires(!std::is_convertible_v<Transaction*, typename detail::Lending<Backend>::Transaction*>) &&
                requires(Transaction& transaction) { transaction.commit(); }
    void commit(Transaction& transaction) const {
        static_assert(
            std::same_as<decltype(transaction.commit()), bool> || std::is_void_v<decltype(transaction.commit())>,
            "weir: a commit() that returns a code could fail unseen: use the scope's commit() with no argument");
        this->port_.commit_lent({.through = [&] {
            if constexpr (std::same_as<decltype(transaction.commit()), bool>) {
                if (!transaction.commit()) throw Error{Errc::callback_failed, "the transaction's commit() failed"};
            } else {
                transaction.commit();
            }
        }});
    }

    /// As `Scope::with`. The new handle shares this one's transaction and effects, so either may commit.
    template <class OtherCodec>
    [[nodiscard]] LentScope<Backend, OtherCodec> with() const {
        return LentScope<Backend, OtherCodec>{this->port_};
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
    friend class Scope<Backend, Codec>;
    template <class, class>
    friend class LentScope;
    explicit LentScope(detail::Port<Backend> port) : Scope<Backend, Codec>{std::move(port)} {}
};

}  // namespace weir
