#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <weir/changes/condition.hpp>
#include <weir/changes/detail/item_values.hpp>
#include <weir/core/detail/text.hpp>

// Paths into canonical items. An item is a map whatever its names are; a map inside it may be wrapped in "$M".

namespace weir::detail {

using PathStep = AttributePath::value_type;

inline const std::string& top_name(const AttributePath& path) { return std::get<std::string>(path.front()); }

/// For messages.
inline std::string path_in_words(const AttributePath& path) {
    constexpr std::size_t shown_bytes_max = 200;
    std::string text;
    for (const PathStep& step : path) {
        const auto* name = std::get_if<std::string>(&step);
        text += name == nullptr ? fmt::format("[{}]", std::get<std::size_t>(step)) : (text.empty() ? "" : ".") + *name;
    }
    return fmt::format("'{}'", cut_text(text, shown_bytes_max));
}

inline void validate_path(const AttributePath& path) {
    require(!path.empty() && path.front().index() == 0, "a path must start with a name");
    require(!top_name(path).empty(), "an attribute's name is empty");
    require_within(path.size(), item_depth_max, "steps in a path");
    for (const PathStep& step : path) {
        const auto* name = std::get_if<std::string>(&step);
        require(name == nullptr || is_utf8(*name), "an attribute's name is not valid UTF-8");
    }
}

/// The list, or the map without its wrapping, that a value is. Null for any other value.
template <class Value>
Value* container_in(Value& value) {
    const std::string_view tag = value_tag(value);
    if (tag == "$M") return &value.front();
    return tag.empty() && value.is_structured() ? &value : nullptr;
}

/// The canonical value of a list, or of a map with these members.
inline Json container_value(Json container) {
    return value_tag(container).empty() ? std::move(container) : tagged_value("$M", std::move(container));
}

inline bool can_take_step(const Json& container, const PathStep& step) {
    return step.index() == 0 ? container.is_object() : container.is_array();
}

template <class Value>
Value* child_of(Value& container, const PathStep& step) {
    if (!can_take_step(container, step)) return nullptr;
    if (const auto* position = std::get_if<std::size_t>(&step)) {
        return *position < container.size() ? &container[*position] : nullptr;
    }
    const auto found = container.find(std::get<std::string>(step));
    return found == container.end() ? nullptr : &*found;
}

/// The map or list in which the path's last step is taken, if it is there. `item` is null when there is none.
inline const Json* parent_at(const Json& item, const AttributePath& path) {
    const Json* container = &item;
    for (std::size_t at = 0; container != nullptr && at + 1 < path.size(); ++at) {
        const Json* child = child_of(*container, path[at]);
        container = child == nullptr ? nullptr : container_in(*child);
    }
    return container != nullptr && can_take_step(*container, path.back()) ? container : nullptr;
}

inline const Json* value_at(const Json& item, const AttributePath& path) {
    const Json* parent = parent_at(item, path);
    return parent == nullptr ? nullptr : child_of(*parent, path.back());
}

/// Two paths that cannot be named together, by their positions.
struct PathClash {
    bool overlaps = false;  ///< One is or lies within the other. Otherwise they take one value for a map and a list.
    std::size_t first = 0;
    std::size_t second = 0;
};

inline std::optional<PathClash> find_clash(const std::vector<AttributePath>& paths) {
    std::vector<std::size_t> order(paths.size());
    for (std::size_t at = 0; at < order.size(); ++at) order[at] = at;
    // Names sort before positions, so if any two paths clash, two neighbours do.
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return paths[a] < paths[b]; });
    for (std::size_t at = 1; at < order.size(); ++at) {
        const AttributePath& low = paths[order[at - 1]];
        const AttributePath& high = paths[order[at]];
        const auto [mine, theirs] = std::mismatch(low.begin(), low.end(), high.begin(), high.end());
        if (mine != low.end() && mine->index() == theirs->index()) continue;
        return PathClash{mine == low.end(), std::min(order[at - 1], order[at]), std::max(order[at - 1], order[at])};
    }
    return std::nullopt;
}

/// What sorted paths that do not clash, and that agree in their first `depth` steps, select from a map or a list.
/// It moves those values out.
inline Json take_paths(Json& container, std::span<const AttributePath> paths, std::size_t depth = 0) {
    Json kept = container.is_array() ? Json::array() : Json::object();
    while (!paths.empty()) {
        const PathStep& step = paths.front()[depth];
        const auto differs = [&](const AttributePath& path) { return path[depth] != step; };
        const std::span group{paths.begin(), std::find_if(paths.begin(), paths.end(), differs)};
        paths = paths.subspan(group.size());
        Json* child = child_of(container, step);
        if (child == nullptr) continue;
        if (group.front().size() > depth + 1) {
            Json* inner = container_in(*child);
            Json part = inner == nullptr ? Json() : take_paths(*inner, group, depth + 1);
            if (part.empty()) continue;
            *child = container_value(std::move(part));
        }
        (kept.is_array() ? kept.emplace_back() : kept[std::get<std::string>(step)]) = std::move(*child);
    }
    return kept;
}

}  // namespace weir::detail
