#pragma once

#include <initializer_list>
#include <vector>

#include <weir/changes/condition.hpp>

namespace weir {

/// The parts of an item to keep: `{attr("id"), attr("lines")[0]["sku"]}`. The default keeps all.
class ItemProjection {
public:
    ItemProjection() = default;

    /// Throws `invalid_argument` if one path is or lies within another, or if two take one value for a map and a list.
    explicit ItemProjection(std::vector<AttributePath> paths);
    ItemProjection(std::initializer_list<Attribute> attributes);

    /// Whether it is the default.
    [[nodiscard]] bool empty() const { return paths_.empty(); }

    /// In rising order.
    [[nodiscard]] const std::vector<AttributePath>& paths() const { return paths_; }

    /// Those parts of an item that a table gave. A list closes its gaps, and what is not there is left out.
    [[nodiscard]] Json of(Json item) const;

private:
    std::vector<AttributePath> paths_;
};

}  // namespace weir
