#pragma once

#include <concepts>

#include <weir/storage/audit_reads.hpp>
#include <weir/storage/feed_reads.hpp>
#include <weir/storage/housekeeping.hpp>
#include <weir/storage/plan.hpp>
#include <weir/storage/reads.hpp>
#include <weir/storage/site_reset.hpp>
#include <weir/storage/surveys.hpp>
#include <weir/storage/use_tables.hpp>

/// Applies a macro to the name of each operation. A backend's `perform` is compiled for each through this.
#define WEIR_FOR_EACH_OPERATION(MACRO) \
    MACRO(Commit)                      \
    MACRO(Transact)                    \
    MACRO(CommitLoan)                  \
    MACRO(ReadEntries)                 \
    MACRO(ReadNewest)                  \
    MACRO(ListHeads)                   \
    MACRO(FindKinds)                   \
    MACRO(CountEntries)                \
    MACRO(ListVectors)                 \
    MACRO(ListNamespaces)              \
    MACRO(ReadClock)                   \
    MACRO(NumberFeed)                  \
    MACRO(ReadRuns)                    \
    MACRO(ReadRanges)                  \
    MACRO(ReadPlaces)                  \
    MACRO(ReadReceipts)                \
    MACRO(SurveyFeeds)                 \
    MACRO(SurveyHeads)                 \
    MACRO(AwaitCommit)                 \
    MACRO(ReadAgedRuns)                \
    MACRO(ReadSizes)                   \
    MACRO(ListExpired)                 \
    MACRO(RewriteFeed)                 \
    MACRO(ReclaimSpace)                \
    MACRO(AuditHeads)                  \
    MACRO(TallyEntries)                \
    MACRO(TallyQuota)                  \
    MACRO(AuditRuns)                   \
    MACRO(LocateHead)                  \
    MACRO(ListUnnumbered)              \
    MACRO(ListOwners)                  \
    MACRO(ResetSite)                   \
    MACRO(UseTables)

namespace weir::detail {

template <class Backend, class Operation>
concept PerformsOne = requires(Backend& backend, const Operation& operation, const Call& call) {
    { backend.perform(operation, call) } -> std::same_as<typename Operation::Result>;
};

template <class Operation>
inline constexpr bool is_operation = false;

// Before C++26 a static_assert cannot compute its message, so each operation gets one of its own.
#define WEIR_DECLARE_OPERATION(Operation)                                                                 \
    template <>                                                                                           \
    inline constexpr bool is_operation<Operation> = true;                                                 \
    template <class Backend>                                                                              \
    constexpr bool demand_one(const Operation* /*tag*/) {                                                 \
        static_assert(PerformsOne<Backend, Operation>, "weir: the backend does not perform " #Operation); \
        return true;                                                                                      \
    }
WEIR_FOR_EACH_OPERATION(WEIR_DECLARE_OPERATION)
#undef WEIR_DECLARE_OPERATION

/// All that one use asks of a backend.
template <class... List>
struct Operations {
    template <class Backend>
    static constexpr bool performed_by = (PerformsOne<Backend, List> && ...);

    template <class Operation>
    static constexpr bool has = (std::same_as<Operation, List> || ...);

    template <class... More>
    using With = Operations<List..., More...>;
};

/// For a static_assert. It stops the build with one sentence, which names the first operation that the backend lacks.
template <class Backend, class First, class... Rest>
constexpr bool demand(Operations<First, Rest...> /*list*/) {
    if constexpr (PerformsOne<Backend, First> && sizeof...(Rest) > 0) {
        return demand<Backend>(Operations<Rest...>{});
    } else {
        return demand_one<Backend>(static_cast<const First*>(nullptr));
    }
}

using LedgerOperations = Operations<Commit, Transact, CommitLoan, ReadEntries, ReadNewest, ListHeads, FindKinds,
                                    CountEntries, ListVectors, ListNamespaces, ReadClock>;
using FeedOperations = LedgerOperations::With<NumberFeed, ReadRuns, ReadRanges, ReadReceipts>;
using FollowOperations = FeedOperations::With<AwaitCommit, SurveyFeeds, SurveyHeads>;
using ExportOperations = FeedOperations::With<SurveyHeads>;
using TagOperations = FeedOperations::With<ReadPlaces>;
using CaptureOperations = FollowOperations::With<UseTables>;
using TableOperations = Operations<Commit, ReadEntries, ReadNewest, ListHeads, ReadClock>;
using RetentionOperations =
    TagOperations::With<ReadAgedRuns, ReadSizes, ListExpired, RewriteFeed, ReclaimSpace, TallyQuota>;
using VerifyOperations =
    TagOperations::With<AuditHeads, TallyEntries, TallyQuota, AuditRuns, LocateHead, ListUnnumbered, ListOwners>;

}  // namespace weir::detail
