// Commands on long and short aggregates, and what the tag index costs and saves.

#include <memory>
#include <string>
#include <vector>

#include <weir/aggregates.hpp>
#include <weir/tags.hpp>

#include "subject.hpp"

namespace weir::bench::sourcing {

struct Deposited {
    static constexpr std::string_view type_name = "deposited";
    BOOST_HANA_DEFINE_STRUCT(Deposited, (std::int64_t, cents), (std::string, note));
};

struct Account {
    using Codec = EventCodec<Deposited>;
    static constexpr std::string_view snapshot_name = "account";
    static constexpr int snapshot_version = 1;
    BOOST_HANA_DEFINE_STRUCT(Account, (std::int64_t, cents));

    bool operator==(const Account&) const = default;
    void evolve(const Deposited& deposit) { cents += deposit.cents; }
    [[nodiscard]] static Codec::Events decide(const Deposited& deposit) { return {deposit}; }
};

/// One command at a time, on `accounts` in turn, each of which starts with so many events.
Load command_load(const BytesScope& scope, std::size_t accounts, std::size_t events) {
    const Deposited deposit{1, std::string(100, 'n')};
    const auto typed = scope.with<Account::Codec>();
    const std::vector<Account::Codec::Record> some(std::min<std::size_t>(events, 1'000), deposit);
    for (std::size_t first = 0; first < accounts; first += 100) {
        typed.transact([&](soci::session& /*sql*/, const auto& inside) {
            for (std::size_t at = first; at < std::min(first + 100, accounts); ++at) {
                for (std::size_t done = 0; done < events; done += some.size())
                    inside.append_many(stream_name(at), some);
            }
        });
    }
    const Aggregates<Account> all{scope};
    // The first command on a long one stores its snapshot.
    for (std::size_t at = 0; events > 10 && at < accounts; ++at) all.execute(stream_name(at), deposit);
    const auto next = std::make_shared<std::size_t>();
    return {.call = [=](std::size_t, std::size_t) {
        const auto done = all.execute(stream_name((*next)++ % accounts), deposit);
        check(done.state.cents == done.seq, "the state has every event");
        return std::size_t{1};
    }};
}

void measure_commands(const Subject& s) {
    const Database long_ones{s};
    const Database short_ones{s};
    // So many short ones that each gains only a few events in the run.
    s.harness.compare({.key = s.key("command"), .against = "the same on 10 events", .target = 0.7},
                      command_load(long_ones.open(), 20, 10'000), command_load(short_ones.open(), 20'000, 10));
}

/// Batches of 100 appends, each to another of the streams, and with `tagged` each with its stream's tag.
Load spread_batches(const BytesScope& scope, bool tagged) {
    if (tagged) TagIndex{scope}.add("of:");
    return numbered(scope, {.call = [=](std::size_t, std::size_t turn) {
                        auto batch = scope.batch();
                        for (std::size_t at = turn * 100; at < (turn + 1) * 100; ++at) {
                            const std::string stream = stream_name(at % stream_count);
                            batch.append(stream, std::string{event(at)},
                                         {.tags = tagged ? Tags{"of:" + stream} : Tags{}});
                        }
                        return batch.commit().members.size();
                    }});
}

void measure_tagged(const Subject& s) {
    const Database tagged{s};
    const Database plain{s};
    s.harness.compare({.key = s.key("tagged"), .against = "untagged", .target = 0.5},
                      spread_batches(tagged.open(), true), spread_batches(plain.open(), false));
}

/// Searches for one tag after another. Each has 20 entries, spread over the whole history.
Load find_load(const BytesScope& scope, std::size_t entries) {
    constexpr std::size_t matches = 20;
    const std::size_t tags = entries / matches;
    const TagIndex index{scope};
    index.add("of:");
    for (std::size_t at = 0; at < entries;) {
        auto batch = scope.batch();
        for (const std::size_t end = at + 500; at < end; ++at)
            batch.append(stream_name(at % 997), std::string{event(at)}, {.tags = {fmt::format("of:{}", at % tags)}});
        batch.commit();
    }
    static_cast<void>(Feed{scope}.now());
    return {.call = [=](std::size_t, std::size_t turn) {
        const FindPage page = index.find({{.tags = {fmt::format("of:{}", turn * 31 % tags)}}});
        check(page.changes.size() == matches, "a search finds all of its tag's entries");
        return matches;
    }};
}

void measure_find(const Subject& s) {
    const Database large{s};
    const Database small{s};
    s.harness.compare({.key = s.key("find.scale"), .against = "a tenth of the namespace", .target = 0.8},
                      find_load(large.open(), 200'000), find_load(small.open(), 20'000));
}

}  // namespace weir::bench::sourcing

void weir::bench::measure_sourcing(const Subject& subject) {
    if (subject.wants("command")) sourcing::measure_commands(subject);
    if (subject.wants("tagged")) sourcing::measure_tagged(subject);
    if (subject.wants("find.scale")) sourcing::measure_find(subject);
}
