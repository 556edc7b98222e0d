#pragma once

#include <atomic>
#include <barrier>
#include <future>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <weir/aggregates.hpp>
#include <weir/schedule.hpp>
#include <weir/storage/draft.hpp>
#include <weir/tags.hpp>

#include "retention/fixture.hpp"

namespace weir::test::sourcing {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;
using Places = std::vector<std::string>;

struct Deposited {
    static constexpr std::string_view type_name = "deposited";
    BOOST_HANA_DEFINE_STRUCT(Deposited, (std::int64_t, cents), (std::string, note));
};

struct Withdrawn {
    static constexpr std::string_view type_name = "withdrawn";
    BOOST_HANA_DEFINE_STRUCT(Withdrawn, (std::int64_t, cents));
};

struct Deposit {
    std::int64_t cents = 1;
    int times = 1;
    std::string note{};
};

struct Withdraw {
    std::int64_t cents = 1;
};

template <int Version = 1>
struct AccountOf {
    using Codec = EventCodec<Deposited, Withdrawn>;
    static constexpr std::string_view snapshot_name = "account";
    static constexpr int snapshot_version = Version;
    static inline std::atomic<int> evolved = 0;

    BOOST_HANA_DEFINE_STRUCT(AccountOf, (std::int64_t, cents), (std::string, notes));
    bool operator==(const AccountOf&) const = default;

    void evolve(const Deposited& event) {
        ++evolved;
        cents += event.cents * Version;
        notes += event.note;
    }
    void evolve(const Withdrawn& event) { cents -= event.cents; }
    void evolve(ErasedEntry /*gone*/) {}

    [[nodiscard]] Codec::Events decide(const Deposit& command) const {
        return Codec::Events(static_cast<std::size_t>(command.times), Deposited{command.cents, command.note});
    }
    [[nodiscard]] Codec::Events decide(const Withdraw& command) const {
        if (command.cents > cents) throw std::domain_error{"not enough money"};
        return {Withdrawn{command.cents}};
    }
};
using Account = AccountOf<>;

inline std::string place_of(const Change& change) { return fmt::format("{}/{}", change.stream, change.seq); }

template <class Changes>
Places places_of(const Changes& changes) {
    Places places;
    for (const Change& change : changes) places.push_back(place_of(change));
    return places;
}

inline Patterns tagged(const std::string& tag) { return {Pattern{.tags = {tag}}}; }

/// Runs `racer(number)` on so many threads that start together, and counts those that give true.
template <class Racer>
int winners_of(int racers, Racer racer) {
    std::barrier start{racers};
    std::vector<std::future<bool>> runs;
    runs.reserve(static_cast<std::size_t>(racers));
    for (int number = 0; number < racers; ++number) {
        runs.push_back(std::async(std::launch::async, [&, number] {
            start.arrive_and_wait();
            return racer(number);
        }));
    }
    int winners = 0;
    for (std::future<bool>& run : runs) winners += run.get() ? 1 : 0;
    return winners;
}

struct Shop : retention::Node {
    using Node::Node;

    TagIndex<AnyBackend> index{shop};
    Schedule<> later{shop};
    Aggregates<Account> accounts{shop, {.snapshot_every = 5}};
    ManualEngine rival_engine = db.open(clock);
    TestScope rival = rival_engine.scope("shop");  ///< On connections of its own, and never intercepted.

    void tag(std::string_view stream, Tags tags, std::string kind = "") const {
        rival.append(stream, 1, {.kind = std::move(kind), .tags = std::move(tags)});
    }

    [[nodiscard]] Places found(const Patterns& patterns, const FindOptions& options = {}) const {
        return places_of(index.entries(patterns, options));
    }

    /// Runs `act` just before the operation's next turn, or a later one.
    void before(std::string_view name, std::function<void()> act, int turn = 1) {
        intercept = [name, act = std::move(act), turn](std::string_view operation, const auto& proceed) mutable {
            if (operation == name && --turn == 0) act();
            proceed();
        };
    }

    /// How often the work performs each operation.
    template <class Work>
    std::map<std::string, int> operations_of(Work work) {
        std::map<std::string, int> counts;
        intercept = [&](std::string_view operation, const auto& proceed) {
            ++counts[std::string{operation}];
            proceed();
        };
        work();
        intercept = {};
        return counts;
    }

    [[nodiscard]] std::vector<detail::ListedHead> heads_in(detail::Space space) const {
        const auto& port = port_of(rival);
        return port.list({.space = space, .page = port.page(10'000)}, port.call()).heads;
    }

    /// Damages the database through the commit path.
    void damage(const detail::Address& address, const std::function<void(detail::Draft&)>& edit) const {
        detail::Plan plan{.locks = {{address}}, .decide = edit, .solo = true};
        port_of(rival).commit(plan);
    }

    [[nodiscard]] std::vector<Damage> damages() const {
        std::vector<Damage> all;
        for (const Problem& problem : verify(engine).problems) all.push_back(problem.damage);
        return all;
    }
};

}  // namespace weir::test::sourcing
