#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/reads.hpp>

// What lets one thread watch for all of an engine's waiting calls. A survey takes a fixed number of statements, and
// only one while nothing was committed.

namespace weir::detail {

/// Says where other connections have committed since the last time it was performed. It is a hint: it may name too
/// much or miss a commit, and it throws nothing for a lost connection. An engine performs one at a time.
struct AwaitCommit {
    struct Result {
        std::vector<std::string> namespaces{};
        bool anywhere = false;  ///< In namespaces that the backend cannot name.

        void add(std::string_view ns) {
            constexpr std::size_t named_max = 1'000;
            if (std::find(namespaces.begin(), namespaces.end(), ns) != namespaces.end()) return;
            anywhere = anywhere || namespaces.size() == named_max;
            if (namespaces.size() < named_max) namespaces.emplace_back(ns);
        }
    };
    static constexpr std::string_view name = "await_commit";

    bool wait = false;  ///< First sleeps until there is news, or the call is over.
};

/// Stays the same only while nothing at all is committed.
using ChangeMark = std::optional<std::int64_t>;

/// Where the feeds of several namespaces end.
struct SurveyFeeds {
    struct End {
        std::int64_t version = 0;
        std::int64_t stamp = 0;
        bool unnumbered = false;  ///< Commits wait for their versions.
    };
    struct Result {
        ChangeMark mark{};
        std::vector<End> ends{};  ///< One for each namespace; none if `mark` is `seen`.
    };
    static constexpr std::string_view name = "survey_feeds";

    std::vector<std::string> namespaces{};
    ChangeMark seen{};
};

/// All the heads of several kinds. Only for bookkeeping, whose size the caller knows to be bounded.
struct SurveyHeads {
    struct Shelf {
        std::string_view ns{};
        Space space = Space::member;
        std::string kind{};
    };
    struct Result {
        ChangeMark mark{};
        Timestamp now{};                                 ///< The database's clock.
        std::vector<std::vector<ListedHead>> shelves{};  ///< In no order; none if `mark` is `seen`.
    };
    static constexpr std::string_view name = "survey_heads";

    std::vector<Shelf> shelves{};
    ChangeMark seen{};
};

}  // namespace weir::detail
