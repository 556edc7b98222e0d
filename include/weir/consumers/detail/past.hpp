#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/consumers/detail/checkpoint.hpp>
#include <weir/feed/change.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

inline constexpr auto feed_filter_form =
    stored::fields(&FeedFilter::prefix, stored::member(&FeedFilter::kinds, stored::counted(stored::plain)),
                   stored::member(&FeedFilter::types, stored::counted(stored::up_to(ChangeType::notice))));

/// A filter that a group had until it was changed.
struct EarlierFilter {
    std::int64_t through = 0;  ///< The last version that it judges.
    FeedFilter filter{};
};

/// What rewinds, changes of the filter and a rebuild have left in a group's definition.
struct GroupPast {
    std::int64_t revision = 0;             ///< Rises with each of them. While it is 0, nothing here is stored.
    std::vector<EarlierFilter> filters{};  ///< The oldest first.
    std::vector<Checkpoint> reached{};     ///< By partition: how far this group, or one that it replaced, had come.
    std::string rebuilds{};                ///< The live group, until this one takes over.

    [[nodiscard]] const FeedFilter& filter_at(std::int64_t version, const FeedFilter& current) const {
        for (const EarlierFilter& earlier : filters) {
            if (version <= earlier.through) return earlier.filter;
        }
        return current;
    }

    /// Whether the current filter judges all that comes after `at`.
    [[nodiscard]] bool is_behind(const Position& at) const {
        return filters.empty() || at.version - (at.complete ? 0 : 1) >= filters.back().through;
    }

    void note_reached(std::size_t partition, const Checkpoint& checkpoint) {
        if (reached.size() <= partition) reached.resize(partition + 1);
        reached[partition].merge(checkpoint);
    }

    [[nodiscard]] const Checkpoint* reached_in(std::size_t partition) const {
        return partition < reached.size() ? &reached[partition] : nullptr;
    }

    struct Form {
        static constexpr auto fields() {
            constexpr auto earlier =
                stored::fields(&EarlierFilter::through, stored::member(&EarlierFilter::filter, feed_filter_form));
            return stored::fields(&GroupPast::revision, stored::member(&GroupPast::filters, stored::counted(earlier)),
                                  stored::member(&GroupPast::reached, stored::counted(Checkpoint::form)),
                                  &GroupPast::rebuilds);
        }
        static void write(ByteWriter& out, const auto& past) {
            if (past.revision != 0) fields().write(out, past);
        }
        static void read(ByteReader& in, auto& past) { stored::added(fields()).read(in, past); }
    };
};

}  // namespace weir::detail
