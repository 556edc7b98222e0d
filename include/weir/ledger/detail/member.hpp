#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/ledger/detail/fences.hpp>
#include <weir/vectors/detail/embedding.hpp>

namespace weir::detail {

/// What a member may use while no lock is held.
struct Preparation {
    const EngineOptions& options;
    std::string_view ns;
    std::optional<std::size_t> member;  ///< Its place, when the request is a batch.
    EmbeddingQueue& embeddings;
    const std::optional<StoredEntry>& current;  ///< The newest revision of its target, if it `needs_current`.
};

/// One write of a request. A request may be committed again, so each phase starts from what the caller gave.
class Member {
public:
    Member() = default;
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    virtual ~Member() = default;

    /// Throws for a bad shape.
    virtual void validate(const EngineOptions& /*options*/, bool /*in_batch*/) const {}

    /// Writes all that the caller asked for, for the digest of an idempotency key. The form is stored: never change it.
    virtual void describe(ByteWriter& out) const = 0;

    /// The document or item that it writes. A batch may write each only once.
    [[nodiscard]] virtual const Address* target() const { return nullptr; }
    [[nodiscard]] virtual bool needs_current(const EngineOptions& /*options*/) const { return false; }

    /// Runs hooks and draws ids, before any lock.
    virtual void prepare(const Preparation& /*preparation*/) {}

    [[nodiscard]] virtual std::size_t bytes() const = 0;
    [[nodiscard]] virtual std::size_t entries() const { return 1; }
    virtual void add_locks(std::vector<Lock>& locks) const = 0;
    [[nodiscard]] virtual std::optional<Lock> likely_lock() const { return std::nullopt; }
    virtual void add_later_locks(const Draft& /*draft*/, std::vector<Lock>& /*locks*/) const {}

    /// Adds to `Plan::tagged`.
    virtual void add_tagged(std::vector<std::string_view>& /*tagged*/) const {}

    /// Makes its own check, stages its write and adds its receipts: one, in a batch. It may run more than once.
    virtual void apply(Draft& draft, std::vector<MemberReceipt>& receipts) = 0;

    /// Itself as a plain append, if it is one.
    [[nodiscard]] virtual std::optional<PlainAppend> as_plain() const { return std::nullopt; }

    /// Change notices go in `notices`, and hooks, which run after all notices, in `hooks`.
    virtual void add_effects(const EngineOptions& /*options*/, std::vector<Effect>& /*notices*/,
                             std::vector<Effect>& /*hooks*/) const {}

    Guards guards{};

    /// Set for a member that is refused whatever the database holds. It fails an atomic batch before any hook runs.
    std::optional<Error> refusal{};

    /// Set while an asynchronous writer has it: a copy of its batch must not prepare it again meanwhile.
    std::atomic<bool> queued = false;
};

inline const KindHooks* hooks_of(const EngineOptions& options, std::string_view kind) {
    const auto found = options.kinds.find(kind);
    return found == options.kinds.end() ? nullptr : &found->second;
}

inline void validate_member_kind(const EngineOptions& options, std::string_view kind, bool in_batch) {
    validate_kind(kind);
    const KindHooks* hooks = hooks_of(options, kind);
    if (in_batch && hooks != nullptr && hooks->reserved) require(false, fmt::format("the kind '{}' is reserved", kind));
}

/// Checks tags and headers, and packs them.
inline std::string checked_attributes(const Tags& tags, const Headers& headers, const Limits& limits) {
    for (const std::string& tag : tags) validate_name(tag, "tag", limits.attribute_bytes);
    for (const auto& [name, value] : headers) {
        validate_name(name, "header name");
        validate_name(value, "header value", limits.attribute_bytes);
    }
    std::string packed = pack_attributes(tags, headers);
    require_within(packed.size(), limits.attribute_bytes, "bytes in the tags and headers");
    return packed;
}

/// Holds what a hook left to the rules for the caller's own input.
inline void validate_rewritten(const PendingWrite& write, std::string_view encoding, const Limits& limits) {
    require_within(write.content.size(), limits.record_bytes, "bytes in the record");
    if (encoding == json_encoding) validate_json_text(write.content, limits);
}

inline void screen_write(const EngineOptions& options, const PendingWrite& write) {
    if (!options.screen) return;
    call_user("the screen", [&] { options.screen(write); });
}

}  // namespace weir::detail
