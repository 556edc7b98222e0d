#pragma once

#include <atomic>
#include <functional>
#include <stdexcept>
#include <string_view>

#include "support/any_backend.hpp"
#include "support/eventually.hpp"

namespace weir::test {

/// Holds an engine's commits before they start, so that a test decides which calls are queued behind them.
class CommitGate {
public:
    /// Stands for a commit that has passed, given its number from 1.
    using Fault = std::function<void(int commit, const std::function<void()>& proceed)>;

    [[nodiscard]] AnyBackend::Options around(AnyBackend::Options options) {
        options.intercept = [this](std::string_view operation, const std::function<void()>& proceed) {
            if (operation != "commit") return proceed();
            const int commit = ++commits_;
            eventually([&] { return commit <= passes_; });
            fault ? fault(commit, proceed) : proceed();
        };
        return options;
    }

    /// Closes the gate, runs `submit`, and returns once a commit waits there.
    template <class Submit>
    auto hold(Submit submit) {
        const int before = passes_ = commits_.load();
        auto submitted = submit();
        await_commit(before + 1);
        return submitted;
    }

    /// Lets the waiting commit through, and returns once the next waits.
    void advance() { await_commit(++passes_ + 1); }
    void open() { passes_ = always; }
    [[nodiscard]] int commits() const { return commits_; }

    Fault fault{};

private:
    static constexpr int always = 1'000'000'000;

    void await_commit(int number) const {
        if (!eventually([&] { return commits_ >= number; })) throw std::runtime_error{"no commit came to the gate"};
    }

    std::atomic<int> commits_ = 0;
    std::atomic<int> passes_ = always;
};

}  // namespace weir::test
