#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/stored_format.hpp>
#include <weir/ledger/detail/losses.hpp>
#include <weir/storage/draft.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// The outcome of a request with an idempotency key, as it is stored.
struct StoredReceipt {
    std::string request_digest{};
    std::vector<MemberReceipt> members{};

    static constexpr auto layout = stored::layout(
        receipt_format, "a stored receipt", &StoredReceipt::request_digest,
        stored::member(&StoredReceipt::members,
                       stored::to_end(stored::fields(&MemberReceipt::seq, &MemberReceipt::id, &MemberReceipt::version,
                                                     &MemberReceipt::written_at))));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static StoredReceipt unpack(std::string_view state) { return layout.unpack<StoredReceipt>(state); }
};

/// Stores and finds the outcome of one request, in a plan that has locked `address`.
struct ReceiptKeeper {
    Address address{};
    std::string request_digest{};

    /// The first outcome, if the key is still remembered.
    [[nodiscard]] std::optional<std::vector<MemberReceipt>> recall(const Draft& draft) const {
        const Slot& slot = draft.at(address);
        if (!slot.exists || slot.head.expires_at <= draft.now()) return std::nullopt;
        StoredReceipt stored = StoredReceipt::unpack(slot.head.state);
        if (stored.request_digest == request_digest) return std::move(stored.members);
        throw Error{
            Errc::idempotency_conflict, "the idempotency key was used for another request", {{"key", address.name}}};
    }

    void remember(Draft& draft, const std::vector<MemberReceipt>& receipts, Duration lifetime) const {
        draft.set_state(address, StoredReceipt{request_digest, receipts}.pack(),
                        draft.now() + std::min<Duration>(lifetime, std::chrono::years{100}));
        draft.link_entries_to(address);
    }
};

}  // namespace weir::detail
