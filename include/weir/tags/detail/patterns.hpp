#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <weir/core/detail/names.hpp>
#include <weir/tags/values.hpp>

namespace weir::detail {

/// Patterns that were checked. They must outlive it.
class CheckedPatterns {
public:
    CheckedPatterns(const Patterns& patterns, const Limits& limits) : patterns_{patterns} {
        constexpr std::size_t patterns_max = 64;
        require(!patterns.empty(), "there is no pattern; one without tags or kinds matches every entry");
        require_within(patterns.size(), patterns_max, "patterns");
        ByteWriter all;
        for (const Pattern& pattern : patterns) {
            all.count(pattern.tags.size()).count(pattern.kinds.size());
            for (const std::string& tag : pattern.tags) {
                validate_name(tag, "tag", limits.attribute_bytes);
                all.text(tag);
            }
            for (const std::string& kind : pattern.kinds) {
                validate_kind(kind);
                all.text(kind);
                kinds_.push_back(kind);
            }
            if (!pattern.tags.empty() && !has(first_tags_, pattern.tags.front()))
                first_tags_.push_back(pattern.tags.front());
        }
        check_ = cursor_check(all.bytes());
        if (any([](const Pattern& pattern) { return pattern.kinds.empty(); })) kinds_.clear();
    }

    [[nodiscard]] const Patterns& all() const { return patterns_; }
    /// Every match carries one of these, if the patterns `are_tagged`.
    [[nodiscard]] const Tags& first_tags() const { return first_tags_; }
    /// Every match has one of these, unless there are none.
    [[nodiscard]] const std::vector<std::string>& kinds() const { return kinds_; }
    [[nodiscard]] const std::string& check() const { return check_; }

    [[nodiscard]] bool are_tagged() const {
        return !any([](const Pattern& pattern) { return pattern.tags.empty(); });
    }

    void require_guards() const {
        require(are_tagged(), "each pattern of a condition needs a tag: only a tag has a lock that holds rivals off");
    }

    /// The first pattern that the entry matches, or null.
    [[nodiscard]] const Pattern* first_match(const Change& change) const {
        const auto found = std::find_if(patterns_.begin(), patterns_.end(), [&](const Pattern& pattern) {
            const auto is_carried = [&](const std::string& tag) { return has(change.tags, tag); };
            return (pattern.kinds.empty() || has(pattern.kinds, change.kind)) &&
                   std::all_of(pattern.tags.begin(), pattern.tags.end(), is_carried);
        });
        return change.erased || found == patterns_.end() ? nullptr : &*found;
    }

private:
    static bool has(const std::vector<std::string>& names, const std::string& name) {
        return std::find(names.begin(), names.end(), name) != names.end();
    }

    template <class Test>
    [[nodiscard]] bool any(Test test) const {
        return std::any_of(patterns_.begin(), patterns_.end(), test);
    }

    const Patterns& patterns_;
    Tags first_tags_;
    std::vector<std::string> kinds_;
    std::string check_;
};

inline bool is_in_time(const FindOptions& options, Timestamp created_at) {
    return created_at >= options.since.value_or(Timestamp::min()) && (!options.until || created_at < *options.until);
}

}  // namespace weir::detail
