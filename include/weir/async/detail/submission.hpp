#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weir/async/options.hpp>
#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/batch_parts.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/values.hpp>

// What the writer's handles need of its queue. writer.hpp, beside this file, defines the functions.

namespace weir::detail {

/// While it lives, new calls to what a failed call wrote fail too: their caller cannot know of the gap yet.
using Unheard = std::shared_ptr<void>;

/// Tells the caller what became of one call.
class Completion {
public:
    Completion() = default;
    Completion(const Completion&) = delete;
    Completion& operator=(const Completion&) = delete;
    virtual ~Completion() = default;

    virtual void complete(Outcome<BatchReceipt> outcome, Unheard unheard) = 0;
};

/// Hands `done` what `convert` makes of the receipt.
template <class Convert, class Done>
class Converting final : public Completion {
public:
    using Value = std::invoke_result_t<Convert&, BatchReceipt>;

    Converting(Convert convert, Done done) : convert_{std::move(convert)}, done_{std::move(done)} {}

    void complete(Outcome<BatchReceipt> outcome, Unheard unheard) override {
        if constexpr (requires { done_.tell_later(unheard); }) done_.tell_later(unheard);
        unheard.reset();
        done_(converted(std::move(outcome)));
    }

private:
    Outcome<Value> converted(Outcome<BatchReceipt> outcome) {
        if (!outcome) return Outcome<Value>{outcome.error()};
        try {
            return Outcome<Value>{convert_(std::move(outcome).value())};
        } catch (const Error& error) {
            return Outcome<Value>{error.with(Disposition::unknown)};
        } catch (const std::bad_alloc&) {
            return Outcome<Value>{out_of_memory(Disposition::unknown)};
        }
    }

    Convert convert_;
    Done done_;
};

/// Stands in the place of a callback, for a call that returns a future.
struct AsFuture {};

template <class Value>
struct Fulfil {
    std::promise<Value> promise{};

    void operator()(Outcome<Value> outcome) {
        if (!outcome) return promise.set_exception(std::make_exception_ptr(outcome.error()));
        promise.set_value(std::move(outcome).value());
    }
};

/// What becomes of a call that finds the queue full.
enum class WhenFull : std::uint8_t {
    wait,
    refuse,
    fail,  ///< It completes with the error, as does a call that cannot be prepared.
};

class WriteQueue;

std::shared_ptr<WriteQueue> open_queue(AnyPort port, const AsyncOptions& options);
void submit_to(WriteQueue& queue, BatchParts parts, Call call, WhenFull when_full, std::unique_ptr<Completion> done);
void flush_queue(WriteQueue& queue, const Call& call);
void resume_queue(WriteQueue& queue, std::optional<std::string_view> name);
void close_queue(WriteQueue& queue) noexcept;

}  // namespace weir::detail
