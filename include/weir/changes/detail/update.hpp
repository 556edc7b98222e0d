#pragma once

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <utility>

#include <weir/changes/detail/keys.hpp>
#include <weir/changes/options.hpp>

// Conditions and updates as pure functions over canonical items.

namespace weir::detail {

/// Requires an object.
inline const Json::object_t& attributes_of(const Json& object) { return *object.get_ptr<const Json::object_t*>(); }

inline ItemCondition checked_condition(const ItemCondition& condition, const Limits& limits) {
    return {condition.present, condition.absent,
            canonical_attributes(condition.equals, "a condition's equals", limits)};
}

inline bool is_unconditional(const ItemCondition& condition) {
    return condition.present.empty() && condition.absent.empty() && condition.equals.empty();
}

/// `item` is null when there is none.
inline bool condition_holds(const ItemCondition& condition, const Json& item) {
    const auto has = [&](const std::string& name) { return item.contains(name); };
    // Texts are compared because JSON's own equality rounds a large integer to meet a double.
    const auto equal = [&](const auto& pair) {
        return has(pair.first) && item[pair.first].dump() == pair.second.dump();
    };
    const Json::object_t& equals = attributes_of(condition.equals);
    return std::all_of(condition.present.begin(), condition.present.end(), has) &&
           std::none_of(condition.absent.begin(), condition.absent.end(), has) &&
           std::all_of(equals.begin(), equals.end(), equal);
}

inline ItemUpdate checked_update(const ItemUpdate& given, const Json& key, const Limits& limits) {
    ItemUpdate update{canonical_attributes(given.set, "an update's set", limits),
                      canonical_attributes(given.set_if_absent, "an update's set_if_absent", limits),
                      canonical_attributes(given.add, "an update's add", limits),
                      canonical_attributes(given.discard, "an update's discard", limits), given.remove};
    std::set<std::string_view> named;
    const auto claim = [&](const std::string& name) {
        require(is_utf8(name), "an attribute's name is not valid UTF-8");
        if (key.contains(name)) require(false, fmt::format("an update cannot change the key attribute '{}'", name));
        require(named.insert(name).second, "an update names an attribute twice");
    };
    for (const Json* action : {&update.set, &update.set_if_absent, &update.add, &update.discard}) {
        for (const auto& [name, value] : attributes_of(*action)) claim(name);
    }
    for (const std::string& name : update.remove) claim(name);
    for (const Json& value : update.add) {
        require(is_number_value(value) || is_set_value(value), "only a number or a set can be added");
    }
    for (const Json& value : update.discard) require(is_set_value(value), "only a set's members can be discarded");
    return update;
}

/// The update as one JSON text, for digests and for the screen.
inline std::string update_text(const ItemUpdate& update) {
    return Json::array({update.set, update.set_if_absent, update.add, update.discard, Json(update.remove)}).dump();
}

inline constexpr std::string_view operand_mismatch = "an update's operand has another type than the attribute";

/// The union or the difference of two sets; null if it is empty.
inline Json combined_set(const Json& held, const Json& operand, bool unite) {
    require(value_tag(held) == value_tag(operand), operand_mismatch);
    const Json& left = held.front();
    const Json& right = operand.front();
    Json::array_t members;
    if (unite) {
        std::set_union(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(members));
    } else {
        std::set_difference(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(members));
    }
    return members.empty() ? Json() : tagged_value(value_tag(held), std::move(members));
}

inline Json added_value(const Json& held, const Json& operand) {
    if (is_set_value(operand)) return combined_set(held, operand, true);
    require(is_number_value(held), operand_mismatch);
    return number_value(decimal_of(held).plus(decimal_of(operand)).checked());
}

/// The item after a checked update. Null stands for no item, before and after.
inline Json updated_item(Json item, const Json& key, const ItemUpdate& update) {
    if (item.is_null()) {
        const bool gives = !update.set.empty() || !update.set_if_absent.empty() || !update.add.empty();
        if (!gives && !(update.remove.empty() && update.discard.empty())) return item;
        item = key;
    }
    for (const auto& [name, value] : attributes_of(update.set)) item[name] = value;
    for (const auto& [name, value] : attributes_of(update.set_if_absent)) item.emplace(name, value);
    for (const auto& [name, value] : attributes_of(update.add)) {
        Json sum = item.contains(name) ? added_value(item[name], value) : value;
        item[name] = std::move(sum);
    }
    for (const auto& [name, value] : attributes_of(update.discard)) {
        if (!item.contains(name)) continue;
        item[name] = combined_set(item[name], value, false);
        if (item[name].is_null()) item.erase(name);
    }
    for (const std::string& name : update.remove) item.erase(name);
    return item;
}

}  // namespace weir::detail
