#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger/detail/batch.hpp>
#include <weir/tags/detail/find.hpp>

// A reader's cursor says how many pointers it has seen of each tag. Under the tags' locks a write checks that there are
// no more. If there are, it looks at their entries with no lock held, and tries again unless one matches.

namespace weir::detail {

inline constexpr std::string_view cause_tag_moved = "tag_moved";

class ConditionRider final : public Member {
public:
    /// A `failure` is thrown only under the locks, so that a repeat gets its first receipt before that.
    ConditionRider(const Tags& tags, std::vector<TagPlace> seen, std::optional<Error> failure)
        : tags_{tags}, seen_{std::move(seen)}, failure_{std::move(failure)} {}

    void describe(ByteWriter& /*out*/) const override {}
    [[nodiscard]] std::size_t bytes() const override { return 0; }
    void add_locks(std::vector<Lock>& /*locks*/) const override {}
    void add_tagged(std::vector<std::string_view>& tagged) const override { tagged.emplace_back(); }

    void add_later_locks(const Draft& /*draft*/, std::vector<Lock>& locks) const override {
        for (std::size_t at = 0; at < seen_.size(); ++at) locks.push_back({address(at), LockMode::shared});
    }

    void apply(Draft& draft, std::vector<MemberReceipt>& /*receipts*/) override {
        if (failure_) throw Error{*failure_};
        const auto index = IndexedPrefixes::unpack(draft.at(tag_index_address()).head.state);
        for (std::size_t at = 0; at < seen_.size(); ++at) {
            const IndexedPrefixes::Prefix* prefix = index.prefix_of(tags_[at]);
            const Slot& slot = draft.at(address(at));
            const TagPlace now{prefix == nullptr ? 0 : prefix->generation, TagPlace::earlier_done,
                               slot.exists ? slot.head.id : 0, slot.head.seq};
            if (now != seen_[at])
                throw Error{Errc::conflict, "a tag has new entries", {{"cause", std::string{cause_tag_moved}}}};
        }
    }

private:
    [[nodiscard]] Address address(std::size_t at) const { return tag_address(seen_[at].generation, tags_[at]); }

    const Tags& tags_;
    std::vector<TagPlace> seen_;
    std::optional<Error> failure_;
};

/// Moves the cursor past what does not match. Gives the reason if the condition fails.
template <class Backend>
std::optional<Error> look_for_match(const Port<Backend>& port, const CheckedPatterns& patterns, FindOptions& options,
                                    const Call& call) try {
    for (;;) {
        FindPage page = find_page(port, patterns, options, EarlierLosses::told, call);
        if (!page.changes.empty()) {
            const Change& match = page.changes.front();
            return Error{Errc::condition_failed,
                         fmt::format("entry {} of '{}' matches the condition", match.seq, match.stream),
                         {{"stream", match.stream}, {"seq", std::to_string(match.seq)}}};
        }
        options.cursor = std::move(page.cursor);
        if (page.caught_up) return std::nullopt;
    }
} catch (const Error& error) {
    if (error.code() != Errc::trimmed) throw error.with(Disposition::not_committed);
    return error;
}

template <class Backend>
BatchReceipt commit_under(const Port<Backend>& port, BatchParts parts, const AppendCondition& condition) {
    port.require_writable();
    const CheckedPatterns patterns{condition.patterns, port.limits()};
    patterns.require_guards();
    const Call call = port.call();
    const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(port.limits().page_entries, 256));
    FindOptions options{.cursor = condition.seen, .limit = limit, .accept_loss = condition.accept_loss};
    const FindPosition& seen = position_of(options.cursor);
    bool must_look = seen.query_check != patterns.check() || seen.tags.size() != patterns.first_tags().size();
    for (;; must_look = true) {
        std::optional<Error> failure = must_look ? look_for_match(port, patterns, options, call) : std::nullopt;
        std::vector<TagPlace> places = failure ? std::vector<TagPlace>{} : seen.tags;
        if (failure && !parts.idempotency_key) throw Error{*failure};
        parts.riders = {std::make_shared<ConditionRider>(patterns.first_tags(), std::move(places), std::move(failure))};
        try {
            return commit_whole(port, parts);
        } catch (const Error& error) {
            if (!has_cause(error, cause_tag_moved)) throw;
            if (call.over()) throw call.gave_up(Errc::busy, "a pause in the writes to the condition's tags");
        }
    }
}

}  // namespace weir::detail
