#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/actions.hpp>
#include <weir/changes/detail/expressions.hpp>
#include <weir/changes/detail/keys.hpp>
#include <weir/core/detail/bytes.hpp>

// A write's condition and update, with their short forms turned into terms and actions.

namespace weir::detail {

/// Requires an object.
inline const Json::object_t& attributes_of(const Json& object) { return *object.get_ptr<const Json::object_t*>(); }

inline TermPtr name_term(const std::string& name) { return shared_term({.kind = TermKind::path, .path = {name}}); }
inline TermPtr canonical_term(const Json& value) { return shared_term({.kind = TermKind::value, .value = value}); }

class CheckedCondition {
public:
    CheckedCondition() = default;

    /// Throws for bad input.
    CheckedCondition(const ItemCondition& given, const Limits& limits)
        : given_{given.present, given.absent, canonical_attributes(given.equals, "a condition's equals", limits),
                 given.where} {
        for (const std::string& name : given_.present) parts_.push_back(make_term(TermKind::exists, {name_term(name)}));
        for (const std::string& name : given_.absent) parts_.push_back(make_term(TermKind::missing, {name_term(name)}));
        for (const auto& [name, value] : attributes_of(given_.equals)) {
            parts_.push_back(make_term(TermKind::equal, {name_term(name), canonical_term(value)}));
        }
        if (!given.where.empty()) parts_.push_back(given.where.term());
    }

    /// Whether it asks nothing.
    [[nodiscard]] bool empty() const { return parts_.empty(); }

    /// `item` is null when there is none.
    [[nodiscard]] bool holds(const Json& item) const {
        return std::all_of(parts_.begin(), parts_.end(), [&](const TermPtr& part) { return term_holds(*part, item); });
    }

    /// For a stored digest, to which a condition of short forms alone adds what it did in format 1.
    void describe(ByteWriter& out) const {
        for (const auto* names : {&given_.present, &given_.absent}) {
            out.count(names->size());
            for (const std::string& name : *names) out.text(name);
        }
        out.text(given_.equals.dump() + (given_.where.empty() ? "" : term_json(*given_.where.term()).dump()));
    }

private:
    ItemCondition given_;
    std::vector<TermPtr> parts_;
};

class CheckedUpdate {
public:
    CheckedUpdate() = default;

    /// Throws for bad input. `key` is canonical.
    CheckedUpdate(const ItemUpdate& given, const Json& key, const Limits& limits, std::size_t item_bytes_max)
        : bounds_{item_bytes_max, given.actions.levels_max()},
          depth_max_{std::min(limits.json_depth, item_depth_max)},
          can_deepen_{!given.actions.actions().empty()} {
        Json described = take_short_forms(given, limits);
        for (const UpdateAction& action : given.actions.actions()) {
            described.push_back(action_json(action));
            actions_.push_back(action);
        }
        std::vector<AttributePath> paths;
        for (const UpdateAction& action : actions_) {
            check_action(action, key);
            paths.push_back(action.path);
        }
        if (const auto clash = find_clash(paths)) {
            require(false, fmt::format(
                               "an update names an attribute twice, or two of its paths overlap or conflict: {} and {}",
                               path_in_words(paths[clash->first]), path_in_words(paths[clash->second])));
        }
        std::sort(actions_.begin(), actions_.end(), [](const auto& a, const auto& b) { return a.path < b.path; });
        text_ = described.dump();
    }

    /// The update as one JSON text, for digests and for the screen. That of short forms alone is as in format 1.
    [[nodiscard]] const std::string& text() const { return text_; }

    /// The item after the update. Null stands for no item, before and after.
    [[nodiscard]] Json applied_to(Json item, const Json& key) const {
        const auto takes_away = [](const UpdateAction& action) {
            return action.kind == Kind::remove || action.kind == Kind::discard;
        };
        const bool stays_missing =
            item.is_null() && !actions_.empty() && std::all_of(actions_.begin(), actions_.end(), takes_away);
        if (item.is_null()) item = key;
        apply_actions(item, actions_, bounds_);
        if (stays_missing) return nullptr;
        if (can_deepen_) validate_json(item, depth_max_);
        return item;
    }

private:
    using Kind = UpdateAction::Kind;

    Json take_short_forms(const ItemUpdate& given, const Limits& limits) {
        Json forms = Json::array();
        const auto take = [&](const Json& attributes, std::string_view subject, Kind kind, bool if_absent = false) {
            forms.push_back(canonical_attributes(attributes, subject, limits));
            for (const auto& [name, value] : attributes_of(forms.back())) {
                TermPtr operand = canonical_term(value);
                if (if_absent) operand = make_term(TermKind::or_else, {name_term(name), operand});
                actions_.push_back({kind, {name}, std::move(operand)});
            }
        };
        take(given.set, "an update's set", Kind::set);
        require_item_size(item_size(forms.back()), bounds_.bytes);
        take(given.set_if_absent, "an update's set_if_absent", Kind::set, true);
        take(given.add, "an update's add", Kind::add);
        take(given.discard, "an update's discard", Kind::discard);
        for (const std::string& name : given.remove) actions_.push_back({Kind::remove, {name}});
        forms.emplace_back(given.remove);
        return forms;
    }

    static Json action_json(const UpdateAction& action) {
        Json parts = Json::array({static_cast<int>(action.kind), path_json(action.path)});
        if (action.operand) parts.push_back(term_json(*action.operand));
        return parts;
    }

    static void check_action(const UpdateAction& action, const Json& key) {
        const std::string& name = top_name(action.path);
        require(is_utf8(name), "an attribute's name is not valid UTF-8");
        if (key.contains(name)) {
            throw broken_rule("key_update", fmt::format("an update cannot change the key attribute '{}'", name))
                .with("attribute", name);
        }
        if (action.kind != Kind::add && action.kind != Kind::discard) return;
        const Json& value = action.operand->value;
        require(action.kind == Kind::add || is_set_value(value), "only a set's members can be discarded");
        require(is_number_value(value) || is_set_value(value), "only a number or a set can be added");
    }

    std::vector<UpdateAction> actions_;  // in the order of their paths
    ItemBounds bounds_;
    std::size_t depth_max_ = item_depth_max;
    bool can_deepen_ = false;  // the short forms were measured when they were taken
    std::string text_;
};

}  // namespace weir::detail
