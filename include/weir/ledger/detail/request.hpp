#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <iterator>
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
    bool is_batch = true;  ///< Its refusals name their member, and reserved kinds are refused.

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

/// Every precondition against the state before the request, then the members in order.
inline void decide_request(const Request& request, const EarlyRefusals& refusals, Draft& draft, BatchReceipt& receipt) {
    request.guards.check(draft);
    request.observed.check(draft);
    std::size_t at = 0;
    try {
        for (at = 0; at < request.members.size(); ++at) request.members[at]->guards.check(draft);
        for (at = 0; at < request.members.size(); ++at) {
            if (const auto& refusal = refusals[at]) throw Error{*refusal};
            request.members[at]->apply(draft, receipt.members);
        }
    } catch (const Error& error) {
        throw request.blame(error, at);
    }
}

inline Plan plan_locks(const Request& request, const EarlyRefusals& refusals) {
    Plan plan{.name = request.name, .bytes = request.bytes()};
    request.guards.add_locks(plan.locks);
    request.observed.add_locks(plan.locks);
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        request.members[i]->guards.add_locks(plan.locks);
        if (!refusals[i]) request.members[i]->add_locks(plan.locks);
    }
    plan.later_locks = [&](const Draft& draft, std::vector<Lock>& locks) {
        for (std::size_t i = 0; i < request.members.size(); ++i) {
            if (!refusals[i]) request.members[i]->add_later_locks(draft, locks);
        }
    };
    return plan;
}

inline std::optional<PlainAppend> as_plain(const Request& request, const EarlyRefusals& refusals) {
    if (request.members.size() != 1 || refusals[0] || request.idempotency_key) return std::nullopt;
    if (!request.guards.empty() || !request.observed.list.empty() || !request.members[0]->guards.empty())
        return std::nullopt;
    return request.members[0]->as_plain();
}

/// The write stands whatever happens here.
template <class Backend>
void start_effects(const Port<Backend>& port, const Request& request) {
    try {
        std::vector<Effect> notices;
        std::vector<Effect> hooks;
        for (const auto& member : request.members) member->add_effects(port.options(), notices, hooks);
        std::move(hooks.begin(), hooks.end(), std::back_inserter(notices));
        port.after_commit(std::move(notices));
    } catch (const std::bad_alloc&) {
        tell(port.options().on_effect_error, out_of_memory());
    }
}

/// Commits a prepared request as one plan, then runs its effects.
template <class Backend>
BatchReceipt commit_prepared(const Port<Backend>& port, const Request& request, const EarlyRefusals& refusals,
                             const std::optional<ReceiptKeeper>& keeper, const Call& call) {
    BatchReceipt receipt;
    std::optional<PlainAppend> plain = as_plain(request, refusals);
    Plan plan = plan_locks(request, refusals);
    if (keeper) plan.locks.push_back({keeper->address});
    plan.decide = [&](Draft& draft) {
        receipt.members.clear();
        receipt.replayed = false;
        if (plain) plain->first_seq = 0;  // from an attempt that was rolled back
        if (auto first = keeper ? keeper->recall(draft) : std::nullopt) {
            receipt = {std::move(*first), true};
            return;
        }
        decide_request(request, refusals, draft, receipt);
        if (keeper) keeper->remember(draft, receipt.members, port.options().receipt_lifetime);
    };
    if (plain && plan.bytes <= port.limits().version_bytes) plan.plain = &*plain;
    if (plain) receipt.members.reserve(plain->ids.size());
    port.commit(plan, call);

    if (plain && plain->first_seq != 0) {
        receipt.members.resize(plain->ids.size());
        for (std::size_t i = 0; i < plain->ids.size(); ++i) {
            receipt.members[i] = {plain->first_seq + static_cast<std::int64_t>(i), plain->ids[i], 0, plain->created_at};
        }
    }
    if (!receipt.replayed) start_effects(port, request);
    return receipt;
}

/// The first outcome of a request, without writing anything.
template <class Backend>
std::optional<std::vector<MemberReceipt>> recall_receipts(const Port<Backend>& port, const ReceiptKeeper& keeper,
                                                          const Call& call) {
    std::optional<std::vector<MemberReceipt>> first;
    Plan plan{
        .name = "recall", .locks = {{keeper.address}}, .decide = [&](Draft& draft) { first = keeper.recall(draft); }};
    port.commit(plan, call);
    return first;
}

/// All of the request, or none.
template <class Backend>
BatchReceipt commit_atomic(const Port<Backend>& port, const Request& request) {
    port.require_writable();
    const Call call = port.call();
    request.validate(port.options());
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        if (const auto& refusal = request.members[i]->refusal) throw request.blame(*refusal, i);
    }
    std::optional<ReceiptKeeper> keeper;
    if (request.idempotency_key) keeper = {{Space::receipt, {}, *request.idempotency_key}, request.request_digest()};
    EarlyRefusals refusals;
    try {
        refusals = prepare_members(port, request, call);
    } catch (const Error&) {
        // A repeat gets its first receipt even when a hook or an embedder fails this time.
        auto first = keeper ? recall_receipts(port, *keeper, call) : std::nullopt;
        if (!first) throw;
        return {std::move(*first), true};
    }
    return commit_prepared(port, request, refusals, keeper, call);
}

/// Each member in a transaction of its own. After a failure that is no refusal, the rest are not run.
template <class Backend>
std::vector<Outcome<MemberReceipt>> commit_each(const Port<Backend>& port, const Request& request) {
    port.require_writable();
    const Call call = port.call();
    require(request.guards.empty() && request.observed.list.empty() && !request.idempotency_key,
            "a whole-batch fence, lease, observation or idempotency key needs an atomic batch");
    request.validate(port.options());
    const EarlyRefusals refusals = prepare_members(port, request, call);
    std::vector<Outcome<MemberReceipt>> outcomes;
    outcomes.reserve(request.members.size());
    const Error not_run{Errc::cancelled, "not run, because an earlier member failed"};
    bool stopped = false;
    for (std::size_t i = 0; i < request.members.size(); ++i) {
        if (stopped) {
            outcomes.emplace_back(not_run);
            continue;
        }
        try {
            const Request one{.members = {request.members[i]}, .is_batch = false};
            outcomes.emplace_back(commit_prepared(port, one, {refusals[i]}, std::nullopt, call).members.front());
        } catch (const Error& error) {
            outcomes.emplace_back(error);
            stopped = !is_refusal(error.code());
        } catch (const std::bad_alloc&) {
            outcomes.emplace_back(out_of_memory());
            stopped = true;
        }
    }
    return outcomes;
}

}  // namespace weir::detail
