// Codecs, clocks and rules, shipped and one's own, and a backend wrapper by inheritance.

#include <atomic>
#include <chrono>
#include <map>
#include <variant>
#include <vector>

#include <weir/changes.hpp>
#include <weir/codecs.hpp>
#include <weir/consumers.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "database.hpp"

namespace released {

struct Placed {
    static constexpr std::string_view type_name = "placed";
    BOOST_HANA_DEFINE_STRUCT(Placed, (std::vector<std::string>, items), (std::optional<weir::Timestamp>, due));
};

struct Paid {
    std::int64_t cents = 0;
};

}  // namespace released

BOOST_HANA_ADAPT_STRUCT(released::Paid, cents);

template <>
inline constexpr std::string_view weir::event_type_name<released::Paid> = "paid";

namespace released {

struct CounterCodec {
    using Record = std::int64_t;
    static weir::Encoded encode(const Record& record, const weir::Limits&) {
        return {.bytes = std::to_string(record), .encoding = "counter", .kind = "reading"};
    }
    static Record decode(const weir::Encoded& stored) { return std::stoll(stored.bytes); }
};

struct StoppedClock {
    static auto now() { return std::chrono::sys_seconds{std::chrono::seconds{86'400}}; }
};

struct OwnAllocator {
    static constexpr weir::Allocation allocate(std::int64_t head, std::int64_t n,
                                               std::optional<std::int64_t> expected) {
        return weir::DenseAllocator::allocate(head, n, expected);
    }
};

struct OwnPager {
    static constexpr bool admits(weir::PageSize limit, weir::PageSize fill, std::size_t bytes) {
        return weir::BoundedPager::admits(limit, fill, bytes);
    }
    static constexpr std::optional<std::int64_t> next_after(std::int64_t last, std::int64_t head) {
        return weir::BoundedPager::next_after(last, head);
    }
};

struct OwnOwnership {
    static constexpr bool owns(weir::StreamIdentity named, weir::StreamIdentity of_shard) {
        return weir::ExactOwnership::owns(named, of_shard);
    }
};

template <class Inner>
struct Pausable : Inner {
    using Inner::Inner;
    using Allocator = OwnAllocator;
    using Pager = OwnPager;
    using Ownership = OwnOwnership;

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const weir::Call& call) {
        if (paused && Operation::name == "commit") throw weir::Error{weir::Errc::read_only, "writes are paused"};
        if (call.loan != nullptr) ++lent_calls;
        return Inner::perform(operation, weir::Call{call.deadline, call.stop, call.loan});
    }

    std::atomic<bool> paused = false;
    std::atomic<int> lent_calls = 0;
};

struct OnlyRenamed : weir::Sqlite {
    using weir::Sqlite::Sqlite;
};

struct OwnOperation {
    using Result = int;
    static constexpr std::string_view name = "own";
};

struct OwnPerformer {
    int perform(const OwnOperation&, const weir::Call&);
};

template <class... Backends>
constexpr bool serve_everything =
    ((weir::LedgerBackend<Backends> && weir::FeedBackend<Backends> && weir::ChangeStreamBackend<Backends> &&
      weir::ConsumerBackend<Backends> && weir::RetentionBackend<Backends> && weir::VerifiableBackend<Backends> &&
      weir::SequenceAllocator<typename Backends::Allocator> && weir::Pager<typename Backends::Pager> &&
      weir::OwnershipPredicate<typename Backends::Ownership>) &&
     ...);

static_assert(serve_everything<weir::Sqlite, weir::Postgres, AnyBackend, Pausable<weir::Sqlite>,
                               Pausable<weir::Postgres>, OnlyRenamed>);
static_assert(weir::Performs<OwnPerformer, OwnOperation> && !weir::Performs<Paid, OwnOperation>);
static_assert(!weir::LedgerBackend<Paid> && !weir::SequenceAllocator<Paid> && !weir::Pager<Paid>);
static_assert(weir::EventClock<weir::DatabaseClock> && weir::EventClock<weir::SystemClock> && !weir::EventClock<Paid>);
static_assert(weir::RecordCodec<CounterCodec> && !weir::RecordCodec<Paid> && weir::CborCodec::depth_max >= 512);
static_assert(weir::event_type_name<Placed> == "placed");
static_assert(weir::DenseAllocator::allocate(1, 2, 2) == weir::Allocation{weir::Allocation::Verdict::granted, 3});

template <class Backend>
void codecs(const Database<Backend>& db) {
    using Events = weir::TypedCodec<Placed, Paid>;
    const weir::StreamEngine<Backend, weir::SystemClock, Events> engine{db.options()};
    const weir::Scope<Backend, Events> shop = engine.scope();
    const weir::Timestamp before = weir::SystemClock::now();
    CHECK(shop.append("order", Placed{{"tea"}, {}}).created_at >= before - std::chrono::hours{1});
    shop.append("order", Paid{450});
    const weir::Page<Events::Record> page = shop.read("order");
    CHECK(std::get<Placed>(page.entries.at(0).record).items.at(0) == "tea" && page.entries.at(1).kind == "paid");
    CHECK(std::get<Paid>(page.entries.at(1).record).cents == 450);
    CHECK(shop.template with<weir::BytesCodec>().read("order").entries.at(1).record == R"({"cents":450})");
}

template <class Codec>
bool round_trips(const typename Codec::Record& record, std::string_view encoding) {
    const weir::Encoded stored = Codec::encode(record, weir::Limits{});
    return stored.encoding == encoding && Codec::decode(stored) == record;
}

template <class Backend>
void own_policies(const Database<Backend>& db) {
    const weir::StreamEngine<Backend, StoppedClock, CounterCodec> engine{db.options(), {}, StoppedClock{}};
    const auto meters = engine.scope("meters");
    CHECK(meters.append("gas", 1204).created_at == StoppedClock::now());
    engine.backend().paused = true;
    REFUSED(read_only, meters.append("gas", 1205));
    engine.backend().paused = false;
    const auto sql = db.session();
    soci::transaction tx{*sql};
    const auto lent = meters.in(*sql);
    lent.append("gas", 1206);
    lent.commit(tx);
    const weir::Page<std::int64_t> page = meters.read("gas");
    CHECK(page.entries.at(1).record == 1206 && page.entries.at(1).kind == "reading" && engine.backend().lent_calls > 0);
}

void check_policies() {
    run<weir::Sqlite>("codecs", Dbms::sqlite, codecs);
    run<weir::Postgres>("codecs", Dbms::postgres, codecs);
    run<Pausable<weir::Sqlite>>("own_policies", Dbms::sqlite, own_policies);
    run<Pausable<weir::Postgres>>("own_policies", Dbms::postgres, own_policies);
    CHECK(round_trips<weir::JsonCodec>(nlohmann::json{{"a", 1}}, "json") &&
          round_trips<weir::JsonTextCodec>("[ 1 ]", "json"));
    CHECK(round_trips<weir::CborCodec>(weir::Json::binary({1, 2}), "cbor") &&
          round_trips<weir::BytesCodec>("\xff", "bytes"));
    REFUSED(codec_mismatch, weir::CborCodec::decode({"1", "json"}));
}

}  // namespace released
