#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/changes/condition.hpp>

namespace weir {

struct ItemUpdate;

namespace detail {

/// One change at one path.
struct UpdateAction {
    /// The values are part of stored digests.
    enum class Kind : std::uint8_t { set = 0, remove = 1, add = 2, discard = 3 };

    Kind kind = Kind::set;
    AttributePath path{};
    TermPtr operand{};  ///< Null for a removal.
};

}  // namespace detail

/// Changes to an item, at any depth: `Update{}.set(attr("n"), attr("n") + 1).remove(attr("lines")[0])`.
/// Their order does not count, for every operand and position refers to the item as it was before. The write throws
/// `invalid_argument` if a path is or lies within another or a key attribute, if the map or list that it leads into is
/// not there, or if an operand is missing or of the wrong type.
class Update {
public:
    /// A position past the end of a list appends to it.
    Update& set(const Attribute& target, const Operand& value);

    /// A list closes the gap.
    Update& remove(const Attribute& target);

    /// A number to a number, or members to a set. A missing attribute counts as none.
    Update& add(const Attribute& target, const Json& value);

    /// Members from a set. A set that is left empty is removed.
    Update& discard(const Attribute& target, const Json& members);

    /// Refuses to put a value more than so many levels deep; a top-level number or string is at level 1.
    Update& nest_at_most(std::size_t levels);

    /// So that it can be given wherever a write takes an update.
    operator ItemUpdate() const;  // NOLINT(google-explicit-constructor)

    /// For the library's own use.
    [[nodiscard]] const std::vector<detail::UpdateAction>& actions() const { return actions_; }
    [[nodiscard]] std::size_t levels_max() const { return levels_max_; }

private:
    std::vector<detail::UpdateAction> actions_;
    std::size_t levels_max_ = SIZE_MAX;
};

/// Changes to an item, each attribute named once. A missing item is created, unless the update only takes away.
/// An `Update` converts to it; the other members are short forms for top-level attributes.
struct ItemUpdate {
    Json set = Json::object();
    Json set_if_absent = Json::object();
    Json add = Json::object();      ///< A number to a number, exactly, or members to a set. Absent counts as none.
    Json discard = Json::object();  ///< Members from a set. A set that is left empty is removed.
    std::vector<std::string> remove{};
    Update actions{};
};

}  // namespace weir
