#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/names.hpp>
#include <weir/ledger/detail/leases.hpp>
#include <weir/ledger/options.hpp>
#include <weir/storage/draft.hpp>

namespace weir::detail {

inline Address document_address(std::string_view kind, std::string_view key) {
    validate_kind(kind);
    validate_name(key, "document key");
    return {Space::document, std::string{kind}, std::string{key}};
}

/// Where a list of assertions was given, which decides how it is checked and refused.
enum class FenceForm : std::uint8_t { single, list, observations };

/// The value at a dotted path of member names, or null.
inline const Json* follow_path(const Json& root, std::string_view path) {
    for (const Json* value = &root;;) {
        const std::size_t dot = path.find('.');
        const std::string segment{path.substr(0, dot)};
        if (segment.empty() || !value->is_object() || !value->contains(segment)) return nullptr;
        value = &(*value)[segment];
        if (dot == std::string_view::npos) return value;
        path.remove_prefix(dot + 1);
    }
}

/// Fences or observations: one evaluator serves both.
struct Assertions {
    std::vector<Fence> list{};
    FenceForm form = FenceForm::observations;

    void validate() const {
        require(form != FenceForm::list || !list.empty(), "a list of fences is empty");
        require_within(list.size(), fences_max, is_fence() ? "fences in a list" : "observations");
        for (std::size_t i = 0; i < list.size(); ++i) {
            const Fence& fence = list[i];
            require(!fence.kind.empty(), "a fence must state its document's kind");
            document_address(fence.kind, fence.key);
            require(fence.version >= 1 || fence.version == absent,
                    "a fence must state its version: a positive number, or absent");
            require(fence.version != absent || (!fence.id && !fence.live_until),
                    "id and live_until need a positive version");
            if (fence.live_until) validate_name(*fence.live_until, "live_until path");
            require(!is_fence() || fence.live_until != "", "a fence's live_until is empty");
            for (std::size_t j = 0; is_fence() && j < i; ++j) {
                if (list[j].kind != fence.kind || list[j].key != fence.key) continue;
                require(false, fmt::format("fences {} and {} name the same document", j, i));
            }
        }
    }

    void describe(ByteWriter& out) const {
        out.count(list.size());
        for (const Fence& fence : list) {
            out.text(fence.kind).text(fence.key).number(fence.version);
            out.text(fence.id ? fence.id->view() : "").text(fence.live_until.value_or(""));
        }
    }

    void add_locks(std::vector<Lock>& locks) const {
        for (const Fence& fence : list)
            locks.push_back({{Space::document, fence.kind, fence.key}, LockMode::shared, true});
    }

    /// Throws the first failure.
    void check(const Draft& draft) const {
        for (std::size_t i = 0; i < list.size(); ++i) {
            const auto refusal = judge(list[i], draft.at({Space::document, list[i].kind, list[i].key}), draft.now());
            if (!refusal) continue;
            throw form == FenceForm::single ? Error{*refusal} : refusal->with("index", std::to_string(i));
        }
    }

private:
    [[nodiscard]] bool is_fence() const { return form != FenceForm::observations; }

    [[nodiscard]] std::optional<Error> judge(const Fence& fence, const Slot& slot, Timestamp now) const {
        Details details{{"key", fence.key}};
        const bool wants_holder = fence.version != absent;
        const std::string asserted = wants_holder ? std::to_string(fence.version) : "absent";
        if (fence.id && slot.has_holder() && slot.last.id != *fence.id) {
            details.insert({{"kind", fence.kind},
                            {"version", asserted},
                            {"id", to_string(*fence.id)},
                            {"current_id", to_string(slot.last.id)}});
            return Error{Errc::identity_conflict, "the key is held by another document than the pinned one", details};
        }
        if (fence.version != (slot.has_holder() ? slot.last.version : absent)) {
            if (is_fence() || wants_holder) details["expected_version"] = asserted;
            if (slot.has_holder()) details["current_version"] = std::to_string(slot.last.version);
            return Error{is_fence() ? Errc::fence_conflict : Errc::version_conflict,
                         fmt::format("the document was asserted to be {}{}, and is not",
                                     wants_holder ? "at version " : "", asserted),
                         details};
        }
        if (!fence.live_until) return std::nullopt;
        details.insert({{"kind", fence.kind}, {"version", asserted}, {"field", *fence.live_until}});
        return judge_deadline(parse_json(slot.last_content->payload, Errc::corrupt), *fence.live_until, now, details);
    }

    static std::optional<Error> judge_deadline(const Json& document, std::string_view path, Timestamp now,
                                               Details& details) {
        const Json* value = follow_path(document, path);
        const std::string* text = value == nullptr ? nullptr : value->get_ptr<const std::string*>();
        const std::optional<Timestamp> deadline = text == nullptr ? std::nullopt : parse_time(*text);
        if (!deadline) {
            details["value_type"] = value == nullptr ? "absent" : value->type_name();
            return Error{Errc::live_until_unreadable, "live_until leads to no RFC 3339 time with an offset", details};
        }
        if (*deadline > now) return std::nullopt;
        details.insert({{"value", '"' + *text + '"'}, {"now", format_time(now)}});
        return Error{Errc::expired, "the document's deadline has passed", details};
    }
};

/// The fences and the lease of one write.
struct Guards {
    Assertions fences{.form = FenceForm::single};
    std::optional<Lease> lease{};

    template <class Options>
    static Guards of(const Options& options) {
        require(!options.fence || !options.fences, "give either fence or fences");
        if (options.fences) require_within(options.fences->size(), fences_max, "fences in a list");
        if (options.fences) return {{*options.fences, FenceForm::list}, options.lease};
        Guards guards{.lease = options.lease};
        if (options.fence) guards.fences.list.push_back(*options.fence);
        return guards;
    }

    [[nodiscard]] bool empty() const { return fences.list.empty() && !lease; }

    void validate() const {
        fences.validate();
        if (lease) lease_address(lease->name);
    }

    /// The lease is left out: a worker that takes over may repeat its predecessor's request.
    void describe(ByteWriter& out) const { fences.describe(out); }

    void add_locks(std::vector<Lock>& locks) const {
        fences.add_locks(locks);
        if (lease) locks.push_back({lease_address(lease->name), LockMode::shared});
    }

    void check(const Draft& draft) const {
        if (lease) require_live_lease(draft, *lease);
        fences.check(draft);
    }
};

}  // namespace weir::detail
