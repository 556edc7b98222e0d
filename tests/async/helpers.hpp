#pragma once

#include <chrono>
#include <future>
#include <string>
#include <utility>

#include <weir/async.hpp>
#include <weir/changes.hpp>

#include "ledger/helpers.hpp"
#include "support/commit_gate.hpp"

namespace weir::test::asynchronous {

using namespace std::chrono_literals;
using namespace contract;
using Writer = AsyncWriter<AnyBackend>;

/// A writer whose commits pass a gate, and a plain scope of another engine on the same namespace.
struct Gated {
    explicit Gated(const AsyncOptions& options = {}, EngineOptions engine = {})
        : scope{Engine{gate.around(database.options()), std::move(engine)}.scope("shop")}, writer{scope, options} {}
    Gated(const Gated&) = delete;
    Gated& operator=(const Gated&) = delete;
    ~Gated() { gate.open(); }

    /// Keeps the writer busy with a call of its own, until the gate opens.
    void occupy() {
        static_cast<void>(gate.hold([&] { return writer.append("busy", 0); }));
    }

    Database database;
    CommitGate gate;
    TestScope shop = database.open().scope("shop");
    TestScope scope;
    Writer writer;
};

/// "ok", or the error's code, with "?" if the write may be stored.
template <class Value>
std::string fate(std::future<Value>& call) {
    if (call.wait_for(30s) != std::future_status::ready) return "incomplete";
    try {
        call.get();
        return "ok";
    } catch (const Error& error) {
        return std::string{to_string(error.code())} + (error.disposition() == Disposition::unknown ? "?" : "");
    }
}

template <class Value>
std::string fate(std::future<Value>&& call) {
    return fate(call);
}

template <class... Calls>
std::string fates(Calls&... calls) {
    std::string text;
    ((text += (text.empty() ? "" : " ") + fate(calls)), ...);
    return text;
}

inline std::string stored(const TestScope& scope, std::string_view stream) {
    std::string text;
    for (const auto& entry : scope.entries(stream)) text += entry.record.dump();
    return text;
}

}  // namespace weir::test::asynchronous
