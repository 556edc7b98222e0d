// Each line with a "refused" comment must give exactly one error, which holds the comment's words.
// The lines without one show that the same forms compile when the policy is right.

#include <set>

#include <weir/aggregates.hpp>
#include <weir/backends/postgres/backend.hpp>
#include <weir/backends/sqlite/backend.hpp>
#include <weir/codecs.hpp>
#include <weir/retention.hpp>

#include "core/wrong_rules.hpp"

namespace weir::test::wrong {

template <class Type>
constexpr bool use = sizeof(Type) > 0;

struct NoOperations {
    struct Options {};
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;

    explicit NoOperations(const Options& options);
    [[nodiscard]] BackendTraits traits() const;
};

struct Right : NoOperations {
    using NoOperations::NoOperations;

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call);
};

struct NoFeed : Right {
    using Right::perform;
    using Right::Right;

    void perform(const detail::ReadRuns& operation, const Call& call);
};

template <class Missing>
struct Lacks : NoOperations {
    using NoOperations::NoOperations;

    template <class Operation>
        requires(!std::same_as<Operation, Missing>)
    typename Operation::Result perform(const Operation& operation, const Call& call);
};

struct NoTraits : Right {
    using Right::Right;

    void traits();
};

struct Bogus {
    using Result = int;
    static constexpr std::string_view name = "bogus";
};

template <class Rule>
struct Allocates : Right {
    using Right::Right;
    using Allocator = Rule;
};

template <class Rule>
struct Pages : Right {
    using Right::Right;
    using Pager = Rule;
};

template <class Rule>
struct Owns : Right {
    using Right::Right;
    using Ownership = Rule;
};

struct CountsSeconds {
    static int now();
};

struct OnlyEncodes {
    using Record = std::string;
    static Encoded encode(const Record& record, const Limits& limits);
};

template <class Member>
struct Holds {
    static constexpr std::string_view type_name = "holds";
    BOOST_HANA_DEFINE_STRUCT(Holds, (Member, member));
};

struct Nameless {
    BOOST_HANA_DEFINE_STRUCT(Nameless, (int, member));
};

static_assert(use<StreamEngine<Allocates<DenseAllocator>, SystemClock, TypedCodec<Holds<std::vector<Nameless>>>>>);
static_assert(use<StreamEngine<Pages<BoundedPager>>>);
static_assert(use<StreamEngine<Owns<ExactOwnership>>>);
static_assert(use<StreamEngine<NoFeed>>);
static_assert(use<Feed<Right>>);
static_assert(Performs<Sqlite, detail::Commit> && !Performs<Sqlite, Bogus> && !Performs<Postgres, Bogus>);

struct Circular {
    static constexpr std::string_view type_name = "circular";
    BOOST_HANA_DEFINE_STRUCT(Circular, (int, value));
    [[nodiscard]] Circular upcast() const;
};

struct Unevolved {
    using Codec = EventCodec<Holds<int>>;
};

struct Evolved : Unevolved {
    void evolve(const Holds<int>& event);
    Codec::Events decide(int command);  // not const
};

struct Unlisted : Evolved {
    static constexpr std::string_view snapshot_name = "unlisted";
};

static_assert(use<Aggregates<Evolved>> && std::is_destructible_v<Evolved::Codec::Event>);

template <class State>
auto undecided() {
    return detail::aggregates::decide(State{}, 1);
}

template <class Backend>
auto unhandled(detail::AnyHandle<Backend>* handle = nullptr, const Scope<Backend>* scope = nullptr) {
    on_events<Evolved::Codec>([](ErasedEntry /*gone*/) {})(Change{}, *handle, *scope);
    return 0;
}

#ifdef WEIR_MUST_NOT_COMPILE
// clang-format off
static_assert(use<StreamEngine<Allocates<WrapsAround>>>);         // refused: Allocator must number densely
static_assert(use<StreamEngine<Allocates<Overflows>>>);           // refused: and never wrap
static_assert(use<StreamEngine<Allocates<MovesHeadOnRefusal>>>);  // refused: keep the head on refusal
static_assert(use<StreamEngine<Pages<SkipsAtEdge>>>);             // refused: neither skip nor repeat at an edge
static_assert(use<StreamEngine<Pages<RepeatsAtEdge>>>);           // refused: neither skip nor repeat at an edge
static_assert(use<StreamEngine<Pages<StallsOnLargeEntry>>>);      // refused: Pager must fill pages to their limits
static_assert(use<StreamEngine<Owns<IgnoresAccount>>>);           // refused: Ownership must compare the account
static_assert(use<StreamEngine<Owns<IgnoresTable>>>);             // refused: compare the account, the table
static_assert(use<StreamEngine<Owns<IgnoresLabel>>>);             // refused: the table and the label exactly
static_assert(use<StreamEngine<NoOperations>>);                   // refused: does not perform Commit
static_assert(use<Feed<NoFeed>>);                                 // refused: does not perform ReadRuns
static_assert(use<StreamEngine<Lacks<detail::FindKinds>>>);       // refused: does not perform FindKinds
static_assert(use<Retention<Lacks<detail::TallyQuota>>>);         // refused: does not perform TallyQuota
static_assert(use<StreamEngine<NoTraits>>);                       // refused: a Backend needs Options
static_assert(use<StreamEngine<Right, CountsSeconds>>);           // refused: a Clock needs now()
static_assert(use<StreamEngine<Right, std::chrono::steady_clock>>);  // refused: a system_clock time point
static_assert(use<StreamEngine<Right, DatabaseClock, OnlyEncodes>>); // refused: a Codec needs a Record type
static_assert(use<Scope<Right, OnlyEncodes>>);                    // refused: a Codec needs a Record type
static_assert(use<TypedCodec<CountsSeconds>>);                    // refused: Boost.Hana structs
static_assert(use<TypedCodec<Holds<const char*>>>);               // refused: a member of a typed event must be
static_assert(use<TypedCodec<Holds<std::vector<Holds<std::set<int>>>>>>);    // refused: a member of a typed event
static_assert(use<TypedCodec<Holds<std::optional<std::optional<int>>>>>);    // refused: a member of a typed event
static_assert(use<TypedCodec<Nameless>>);                         // refused: needs a static constexpr type_name
static_assert(use<TypedCodec<Holds<int>, Holds<bool>>>);          // refused: that no other event of the codec has
static_assert(use<EventCodec<Holds<int>, SkipUnknown, UnknownEntry>>);  // refused: not both
static_assert(use<EventCodec<Circular>>);                         // refused: lead to one that has none
static_assert(use<Aggregates<CountsSeconds>>);                    // refused: names its events with
static_assert(use<Aggregates<Unevolved>>);                        // refused: needs a member `void evolve
static_assert(use<Aggregates<Unlisted>>);                         // refused: an aggregate with snapshots must be
static_assert(use<decltype(undecided<Evolved>())>);               // refused: decide(const Command&) const
static_assert(use<decltype(unhandled<Right>())>);                 // refused: an overload for each event
// clang-format on
#endif

}  // namespace weir::test::wrong
