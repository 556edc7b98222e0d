#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <future>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "support/database.hpp"

/// What the ledger's and the feed's suites share.
namespace weir::test::contract {

using Numbers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

inline Numbers from_to(std::int64_t first, std::int64_t last) {
    Numbers numbers(static_cast<std::size_t>(last - first + 1));
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

/// The records 1 to `count`.
inline std::vector<Json> records(std::int64_t count) {
    const Numbers numbers = from_to(1, count);
    return {numbers.begin(), numbers.end()};
}

/// A JSON string that is stored in exactly `bytes`.
inline Json sized(std::size_t bytes) { return std::string(bytes - 2, 'x'); }

template <class Entries>
Numbers seqs(const Entries& entries) {
    Numbers numbers;
    for (const auto& entry : entries) numbers.push_back(entry.seq);
    return numbers;
}

/// "code name=value name=value", so that one comparison pins the reason and every detail.
inline std::string spelled(const Error& error) {
    std::string text{to_string(error.code())};
    for (const auto& [name, value] : error.details()) text += " " + name + "=" + value;
    return text;
}

/// "ok", or the name of the code that `work` throws. Safe on any thread.
inline std::string outcome_of(const std::function<void()>& work) {
    try {
        work();
        return "ok";
    } catch (const Error& error) {
        return std::string{to_string(error.code())};
    }
}

/// A change as "version:stream#seq" or "version:kind/key@document_version", with "!" where it ends its version.
inline std::string spelled(const Change& change) {
    const std::string what = change.document_version == 0 || change.type == ChangeType::annotation
                                 ? fmt::format("{}#{}", change.stream, change.seq)
                                 : fmt::format("{}/{}@{}", change.kind, change.key, change.document_version);
    return fmt::format("{}:{}{}", change.version, what, change.ends_version ? "!" : "");
}

template <class Changes>
std::string listed(const Changes& changes) {
    std::string text;
    for (const Change& change : changes) text += (text.empty() ? "" : " ") + spelled(change);
    return text;
}

inline std::string whole_feed(const TestScope& scope) { return listed(Feed{scope}.changes()); }

/// A fence on the document of kind "head" at `key`.
inline Fence at(std::string key, std::int64_t version) {
    return {.kind = "head", .key = std::move(key), .version = version};
}

/// Starts `work` on a thread of its own, for its `outcome_of`.
inline std::future<std::string> start(std::function<void()> work) {
    return std::async(std::launch::async, [work = std::move(work)] { return outcome_of(work); });
}

/// Releases `count` threads at once, and gives each one's `outcome_of`.
inline Names race(std::size_t count, const std::function<void(std::size_t)>& work) {
    std::promise<void> go;
    const std::shared_future<void> started = go.get_future().share();
    std::vector<std::future<std::string>> threads;
    for (std::size_t i = 0; i < count; ++i) {
        threads.push_back(start([&work, started, i] {
            started.wait();
            work(i);
        }));
    }
    go.set_value();
    Names outcomes;
    for (auto& thread : threads) outcomes.push_back(thread.get());
    return outcomes;
}

/// Waits for what another thread is about to do.
inline void await(const std::function<bool()>& condition, Duration patience = std::chrono::seconds{30}) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"the awaited event never came"};
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
}

/// An engine whose operations on the database pass through `intercept`.
inline Engine intercepted(const Database& database, AnyBackend::Intercept intercept, EngineOptions options = {}) {
    AnyBackend::Options backend = database.options();
    backend.intercept = std::move(intercept);
    return Engine{backend, std::move(options)};
}

/// Counts the operations of one name.
inline AnyBackend::Intercept counting(std::string name, std::atomic<int>& count) {
    return [name = std::move(name), &count](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == name) ++count;
        proceed();
    };
}

/// A session of the application's, with a transaction open on it and lent to a scope.
struct Lent {
    Lent(const Database& database, const TestScope& outer)
        : session{database.session()}, transaction{*session}, scope{outer.in(*session)} {}

    void commit() { scope.commit(transaction); }

    /// Runs `work` and takes it back with a savepoint. Where there are none, it does neither.
    void undone(const std::function<void()>& work) const {
        if (!has_savepoints()) return;
        *session << "SAVEPOINT trial";
        work();
        *session << "ROLLBACK TO SAVEPOINT trial";
    }

    std::unique_ptr<soci::session> session;
    soci::transaction transaction;
    LentScope<AnyBackend> scope;
};

/// How often to repeat a race: more in the soak.
inline int rounds(int usual) { return std::getenv("WEIR_SOAK") == nullptr ? usual : usual * 20; }

/// A new database with one engine on a manual clock, and its namespace "shop".
struct Shop {
    explicit Shop(EngineOptions options = {}) : shop{database.open(clock, std::move(options)).scope("shop")} {}

    Database database;
    ManualClock clock;
    TestScope shop;
};

}  // namespace weir::test::contract

/// The code and the details of the Error that an expression throws.
#define REFUSAL_OF(...) ::weir::test::contract::spelled(ERROR_OF(__VA_ARGS__))

/// Checks that an expression is refused as bad input, with `cause` in the message.
#define CHECK_INVALID(cause, ...)                                                                                   \
    do {                                                                                                            \
        const ::weir::Error invalid = ERROR_OF(__VA_ARGS__);                                                        \
        CHECK_THAT(std::string{::weir::to_string(invalid.code())} + ": " + invalid.what(),                          \
                   Catch::Matchers::StartsWith("invalid_argument: ") && Catch::Matchers::ContainsSubstring(cause)); \
    } while (false)
