#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/core/detail/digest.hpp>
#include <weir/ledger/detail/batch_parts.hpp>
#include <weir/ledger/detail/member.hpp>
#include <weir/ledger/detail/receipts.hpp>

namespace weir::detail {

/// One public write: a batch, or a single member.
struct Request {
    std::string_view name = "batch";
    std::vector<std::shared_ptr<Member>> members{};
    Guards guards{};
    Assertions observed{};
    std::optional<std::string> idempotency_key{};
    bool is_batch = true;                           ///< Its refusals name their member, and reserved kinds are refused.
    std::vector<std::shared_ptr<Member>> riders{};  ///< With `purpose`, as in BatchParts.
    std::string purpose{};

    /// A member's refusal, as this request reports it.
    [[nodiscard]] Error blame(const Error& error, std::size_t member) const {
        return is_batch ? error.with("member", std::to_string(member)) : error;
    }

    void validate(const EngineOptions& options) const {
        require_within(members.size(), options.limits.batch_members, "members in a batch");
        require_within(observed.list.size(), fences_max, "observations");
        require(!members.empty(), "the batch has no members");
        if (idempotency_key) validate_name(*idempotency_key, "idempotency key");
        require(idempotency_key != "", "the idempotency key is empty");
        std::set<Address> targets;
        std::size_t fences = guards.fences.list.size();
        for (std::size_t i = 0; i < members.size(); ++i) {
            require(!members[i]->queued, "a member of the batch is still in the queue of an asynchronous writer");
            members[i]->guards.validate();
            members[i]->validate(options, is_batch);
            fences += members[i]->guards.fences.list.size();
            const Address* target = members[i]->target();
            if (target == nullptr || targets.insert(*target).second) continue;
            require(false, fmt::format("member {} writes a key that an earlier member writes", i));
        }
        guards.validate();
        observed.validate();
        require_within(fences, fences_max, "fences in a batch");
        require_within(bytes(), options.limits.batch_bytes, "bytes in one call");
    }

    [[nodiscard]] std::size_t bytes() const {
        std::size_t total = 0;
        for (const auto& member : members) total += member->bytes();
        return total;
    }

    [[nodiscard]] std::string request_digest() const {
        if (!purpose.empty()) return digest(purpose);
        ByteWriter out;
        guards.describe(out);
        observed.describe(out);
        for (const auto& member : members) {
            member->describe(out);
            member->guards.describe(out);
        }
        return digest(out.bytes());
    }
};

/// For each member, the refusal that preparing it found. It is reported at the member's turn.
using EarlyRefusals = std::vector<std::optional<Error>>;

/// The current revisions that members need, in one round trip. However it fails, the write has not started.
template <class Backend>
ReadNewest::Result read_currents(const Port<Backend>& port, const Request& request, const Call& call) {
    ReadNewest wanted{.ns = port.ns};
    for (const auto& member : request.members) {
        if (member->needs_current(port.options())) wanted.addresses.push_back(*member->target());
    }
    if (wanted.addresses.empty()) return {};
    try {
        return port.perform(wanted, call);
    } catch (const Error& error) {
        throw error.with(Disposition::not_committed);
    }
}

/// Runs the hooks and the embedders.
template <class Backend>
EarlyRefusals prepare_members(const Port<Backend>& port, const Request& request, const Call& call) {
    const EngineOptions& options = port.options();
    const ReadNewest::Result currents = read_currents(port, request, call);
    auto current = currents.begin();
    const std::optional<StoredEntry> none;
    EmbeddingQueue embeddings;
    EarlyRefusals refusals(request.members.size());
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        Member& member = *request.members[i];
        refusals[i] = member.refusal;
        try {
            member.prepare({options, port.ns, request.is_batch ? std::optional{i} : std::nullopt, embeddings,
                            member.needs_current(options) ? *current++ : none});
        } catch (const Error& error) {
            if (!is_refusal(error.code())) throw;
            refusals[i] = error;
        }
    }
    embeddings.run(options.embedders);
    require_within(request.bytes(), options.limits.batch_bytes, "bytes in one call");
    return refusals;
}

/// Throws for a request that is refused before any hook runs. Gives the keeper of its receipt, if it has a key.
template <class Backend>
std::optional<ReceiptKeeper> check_atomic(const Port<Backend>& port, const Request& request) {
    port.require_writable();
    request.validate(port.options());
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        if (const auto& refusal = request.members[i]->refusal) throw request.blame(*refusal, i);
    }
    if (!request.idempotency_key) return std::nullopt;
    return ReceiptKeeper{{Space::receipt, {}, *request.idempotency_key}, request.request_digest()};
}

inline Request request_of(BatchParts parts) {
    require(!parts.is_held, "only fill this batch: decide commits it, under its condition");
    return {parts.name,
            std::move(parts.members),
            {{std::move(parts.fences), FenceForm::single}, std::move(parts.lease)},
            {std::move(parts.observed)},
            std::move(parts.idempotency_key),
            parts.is_batch,
            std::move(parts.riders),
            std::move(parts.purpose)};
}

}  // namespace weir::detail
