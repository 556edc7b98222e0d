#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/pending.hpp>
#include <weir/backends/mongodb/setup.hpp>

namespace weir::detail::mongodb {

inline Query tickets_of(std::string_view ns, std::size_t limit, Tick from = {}) {
    return {ns, {{"ns", ns}, {"ticket", Bson{{"$gte", from}}}}, tickets_index, {{"ticket", 1}}, limit};
}

/// Notes what a document in the index of tickets says of the feed.
inline void read_state(View found, FeedState& state) {
    const Tick ticket = found["ticket"].tick();
    if (ticket == trims_ticket) state.trims = found["trimmed"].integer();
    if (ticket < trims_ticket) ++state.backlog;
    if (ticket != ledger_ticket) return;
    state.site = found["site"].text();
    state.version = found["version"].integer();
    state.stamp = found["stamp"].integer();
}

/// The feed's end comes last in the index. So a commit that is numbered during the look is seen there, or as waiting.
inline FeedState look_at_feed(Link& link, std::string_view ns, Tick from = {}) {
    FeedState state;
    Query query = tickets_of(ns, 2, from);
    query.fields.add("rows", 0);
    link.find(std::move(query), [&](View found) {
        read_state(found, state);
        return true;
    });
    return state;
}

/// One pass, in a transaction. The ledger is its lock. Readers stop at the ledger's version, so a commit that is too
/// large for a pass takes several: its last version is published only once it is whole.
class NumberingPass {
public:
    NumberingPass(Link& link, const NumberFeed& number)
        : link_{link}, ns_{number.ns}, room_{static_cast<std::int64_t>(number.limit)} {}

    FeedState run() && {
        link_.find(tickets_of(ns_, 2, trims_ticket), [&](View found) {
            read_state(found, state_);
            if (found["ticket"].tick() != ledger_ticket) return true;
            require_admitted(format_in(found), current_format.version, true);
            row_ = {.version = found["open_version"].integer(),
                    .run = found["open_run"].integer(),
                    .stamp = found["open_stamp"].integer()};
            begun_ = found["begun"].text();
            return true;
        });
        if (state_.site.empty()) throw Error{Errc::corrupt, "commits wait in a namespace that has lost its ledger"};
        if (const std::string begun = begun_; !begun.empty()) {
            take_commits({ns_, key_is(begun)});
            resumed_ = begun;
        }
        if (begun_.empty()) {
            // The commit that was resumed is still among them, and one more shows whether any is left.
            Query waiting = tickets_of(ns_, static_cast<std::size_t>(std::max<std::int64_t>(room_, 0)) + 2);
            waiting.batch = 200;
            take_commits(std::move(waiting));
        }
        if (done_.count() > 0) store();
        if (!state_.drained) state_.backlog = measure_backlog();
        return state_;
    }

private:
    void take_commits(Query query) {
        link_.find(std::move(query), [&](View last) {
            if (last["ticket"].tick() >= trims_ticket) return false;
            const std::string key{last["_id"].text()};
            if (key == resumed_) return true;
            if (room_ > 0 && last["first"].text() != key) take_earlier_pieces(last);
            if (room_ <= 0) {
                state_.drained = false;
                return false;
            }
            take(last);
            begun_.clear();
            publish();
            return true;
        });
    }

    void take_earlier_pieces(View last) {
        begun_ = last["_id"].text();
        Query pieces{ns_, keys_before(std::string{last["first"].text()}, begun_), "_id_", by_key()};
        pieces.batch = 200;
        link_.find(std::move(pieces), [&](View piece) {
            take(piece);
            return room_ > 0;
        });
    }

    void take(View piece) {
        for (PendingRow& pending : rows_in(piece)) {
            if (pending.starts_version) {
                publish();
                row_ = {.version = row_.version + 1, .run = -1, .stamp = static_cast<std::int64_t>(stamps_() | 1U)};
            }
            ++row_.run;
            row_.origin = std::move(pending.origin);
            row_.range = pending.range;
            row_.head.id = pending.head_id;
            rows_.push_back(run_document(ns_, row_));
            --room_;
        }
        done_.add(piece["_id"].text());
    }

    /// The seconds between the oldest ticket that is left and the newest, since a count would visit them all.
    std::int64_t measure_backlog() {
        std::int64_t span = 1;
        for (const int direction : {1, -1}) {
            const Bson waiting{{"$gte", Tick{}}, {"$lt", trims_ticket}};
            link_.find(
                {ns_, {{"ns", ns_}, {"ticket", waiting}}, tickets_index, {{"ticket", direction}}, 1, {{"ticket", 1}}},
                [&](View piece) {
                    span -= direction * std::int64_t{piece["ticket"].tick().seconds};
                    return true;
                });
        }
        return span;
    }

    void publish() {
        state_.version = row_.version;
        state_.stamp = row_.stamp;
    }

    void store() {
        const Bson end{{"version", state_.version},    {"stamp", state_.stamp}, {"begun", begun_},
                       {"open_version", row_.version}, {"open_run", row_.run},  {"open_stamp", row_.stamp}};
        Statements ledger{link_, Statements::Verb::update};
        ledger.update(ns_, key_is(key_of(Sort::ledger, ns_)), Bson{{"$set", end}});
        ledger.send();
        Statements inserts{link_, Statements::Verb::insert};
        for (const Bson& row : rows_) inserts.add(row);
        inserts.send();
        Statements removal{link_, Statements::Verb::remove};
        removal.remove(ns_, key_in(done_));
        removal.send();
    }

    Link& link_;
    std::string_view ns_;
    std::int64_t room_;
    FeedState state_;
    FeedRun row_;        // the last that has its place
    std::string begun_;  // the last piece of a commit that is partly numbered
    std::string resumed_;
    std::vector<Bson> rows_;
    Array done_;
    std::mt19937_64 stamps_{static_cast<std::uint64_t>(random_int64())};
};

/// Where the feed ends, as far as a majority has it.
inline FeedState feed_end(Link& link, std::string_view ns) {
    FeedState state = look_at_feed(link, ns, trims_ticket);
    if (state.site.empty()) state.site = require_meta(link).site;
    return state;
}

inline FeedState execute(Link& link, const NumberFeed& number) try {
    if (link.lent()) {
        // Its snapshot may lack what is numbered now, and may show what an election could take back.
        const FeedState inside = look_at_feed(link, number.ns, trims_ticket);
        Link others = link.outside();
        FeedState state = feed_end(others, number.ns);
        if (inside.version < state.version)
            std::tie(state.version, state.stamp) = std::pair{inside.version, inside.stamp};
        return state;
    }
    // Its commit waits for a majority, and so moves the time that later reads must have reached.
    if (number.proved) in_transaction_within(link, number.ns, Duration::max(), [&] { look_at_feed(link, number.ns); });
    if (number.limit == 0) return feed_end(link, number.ns);
    FeedState state = look_at_feed(link, number.ns);
    if (state.backlog == 0) {
        if (state.site.empty()) state.site = require_meta(link).site;
        return state;
    }
    if (link.home().read_only) {
        state = feed_end(link, number.ns);
        state.backlog = 1;
        return state;
    }
    Turns::Turn turn{link.home().turns, {hash_key(key_of(Sort::ledger, number.ns))}};
    if (turn.await(link.call(), Duration::max())) throw link.call().gave_up(Errc::busy, "the feed to be numbered");
    in_transaction_within(link, number.ns, Duration::max(), [&] { state = NumberingPass{link, number}.run(); });
    return state;
} catch (const Error& error) {
    throw error.with(Disposition::not_committed);  // nothing of the caller's was being written
}

}  // namespace weir::detail::mongodb
