#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include <weir/core/detail/durations.hpp>
#include <weir/core/detail/names.hpp>
#include <weir/ledger/detail/group_commit.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/storage/backend.hpp>

namespace weir::detail {

inline EngineOptions checked(EngineOptions options) {
    require_positive(options.timeout, "the engine's timeout");
    require_positive(options.receipt_lifetime, "receipt_lifetime");
    require_no_overflow(options.group_lock_wait, "group_lock_wait");
    require(options.limits.page_entries >= 1, "page_entries must be at least 1");
    for (const auto& [kind, hooks] : options.kinds) validate_kind(kind);
    for (const auto& [model, embedder] : options.embedders)
        require(embedder.embed != nullptr, "an embedder has no function");
    return options;
}

/// The three rules that a backend names. Every path takes them from here.
struct Rules {
    Allocate allocate = nullptr;
    decltype(PageGauge::admits) admits = nullptr;
    std::optional<std::int64_t> (*next_after)(std::int64_t last, std::int64_t head) = nullptr;
    bool (*owns)(StreamIdentity named, StreamIdentity owner) = nullptr;
};

/// What the handles of one engine share, beside its backend.
struct EngineCore {
    template <class Backend>
    EngineCore(Backend& backend, EngineOptions engine_options, ClockReader reader)
        : options{std::move(engine_options)},
          clock{std::move(reader)},
          rules{&Backend::Allocator::allocate, &Backend::Pager::admits,
                [](std::int64_t last, std::int64_t head) -> std::optional<std::int64_t> {
                    return Backend::Pager::next_after(last, head);
                },
                [](StreamIdentity named, StreamIdentity owner) -> bool {
                    return Backend::Ownership::owns(named, owner);
                }},
          traits{traits_of(backend)},
          committer{
              {.perform = [&backend](const Commit& commit, const Call& call) { return backend.perform(commit, call); },
               .commit = {.clock = &clock,
                          .allocate = rules.allocate,
                          .version_bytes_max = options.limits.version_bytes,
                          .lock_wait = options.group_lock_wait},
               .traits = traits,
               .calls_max = options.group_calls_max,
               .bytes_max = options.group_bytes_max}},
          loans{traits.single_writer ? 1 : traits.connections / 2} {
        static_cast<void>(out_of_memory());
    }

    /// What only some uses share, such as the lookout of the calls that wait. It is made when it is first needed.
    template <class Part>
    Part& part(std::shared_ptr<void> EngineCore::* place) {
        const std::lock_guard lock{parts_mutex_};
        if (this->*place == nullptr) this->*place = std::make_shared<Part>();
        return *static_cast<Part*>((this->*place).get());
    }

    const EngineOptions options;
    const ClockReader clock;
    const Rules rules;
    const BackendTraits traits;
    GroupCommitter committer;
    Turnstile loans;  ///< The transactions that the engine lends out never take all of its connections.
    std::shared_ptr<void> lookout;
    std::shared_ptr<void> roster;
    std::shared_ptr<void> lease_keeper;

private:
    std::mutex parts_mutex_;

    /// A store's own way of appending mirrors DenseAllocator, and no other.
    template <class Backend>
    static BackendTraits traits_of(const Backend& backend) {
        BackendTraits traits = backend.traits();
        traits.plain_appends = traits.plain_appends && std::same_as<typename Backend::Allocator, DenseAllocator>;
        return traits;
    }
};

}  // namespace weir::detail
