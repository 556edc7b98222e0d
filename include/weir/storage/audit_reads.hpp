#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/reads.hpp>

namespace weir::detail {

/// One page of a namespace's heads in the order of their addresses, whatever space they claim to be in.
struct AuditHeads {
    using Result = std::vector<ListedHead>;
    static constexpr std::string_view name = "audit_heads";

    std::string_view ns{};
    std::optional<Address> after{};
    PageGauge page{};
};

/// A head and the totals of the rows that it really has, from one snapshot.
struct TallyEntries {
    struct Result {
        std::optional<Head> head;
        std::int64_t count = 0;
        std::int64_t bytes = 0;
    };
    static constexpr std::string_view name = "tally_entries";

    std::string_view ns{};
    std::int64_t head_id = 0;
};

/// What a namespace's cap counts and what its heads hold, from one snapshot.
struct TallyQuota {
    struct Result {
        std::int64_t counted = 0;
        std::int64_t held = 0;
    };
    static constexpr std::string_view name = "tally_quota";

    std::string_view ns{};
    bool needs_cap = true;  ///< Without one nothing is summed, and both are 0.
};

/// A row of the feed, with what it takes to judge it.
struct AuditedRun {
    std::int64_t version = 0;
    std::int64_t run = 0;
    std::int64_t stamp = 0;
    std::int64_t head_id = 0;
    SeqRange range{};
    bool has_head = false;
    bool foreign = false;  ///< The head belongs to another namespace.
    Space space = Space::stream;
    std::int64_t head_seq = 0;
    std::int64_t head_floor = 1;
};

/// The feed's rows after (`version`, `run`), up to and including version `until`.
struct AuditRuns {
    using Result = std::vector<AuditedRun>;
    static constexpr std::string_view name = "audit_runs";

    std::string_view ns{};
    std::int64_t version = 0;
    std::int64_t run = 0;
    std::int64_t until = 0;
    std::size_t limit = 0;
};

/// The head with this id, if it still exists.
struct LocateHead {
    using Result = std::optional<ListedHead>;
    static constexpr std::string_view name = "locate_head";

    std::string_view ns{};
    std::int64_t head_id = 0;
};

/// For one page of the heads with commits that wait for a version, the lowest number that waits.
/// Only a store with several writers has such commits.
struct ListUnnumbered {
    struct Waiting {
        std::int64_t head_id = 0;
        std::int64_t first_seq = 0;
    };
    using Result = std::vector<Waiting>;
    static constexpr std::string_view name = "list_unnumbered";

    std::string_view ns{};
    std::int64_t after_head_id = 0;
    std::size_t limit = 0;
};

/// One page of the head ids that entries refer to, in any namespace.
struct ListOwners {
    struct Owner {
        std::int64_t head_id = 0;
        bool exists = false;
        std::string ns{};  ///< From a store that keeps its ids by namespace.
    };
    using Result = std::vector<Owner>;
    static constexpr std::string_view name = "list_owners";

    std::int64_t after_head_id = 0;
    std::size_t limit = 0;
    std::string after_ns{};
};

}  // namespace weir::detail
