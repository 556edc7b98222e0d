#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/numbering.hpp>
#include <weir/storage/surveys.hpp>

// Nothing that is cheap to read changes with every commit, so each survey has a mark of its own.

namespace weir::detail::mongodb {

/// One query, and another for each namespace whose backlog crowds out those after it.
inline SurveyFeeds::Result execute(Link& link, const SurveyFeeds& survey) {
    std::map<std::string, FeedState, std::less<>> states;
    for (const std::string& ns : survey.namespaces) states[ns];
    for (auto next = states.begin(); next != states.end();) {
        Array names;
        for (auto at = next; at != states.end(); ++at) names.add(at->first);
        std::size_t room = (names.count() * 2) + 16;
        Bson filter{{"ns", Bson{{"$in", names}}}, {"ticket", Bson{{"$gte", Tick{}}}}};
        link.find({"", std::move(filter), tickets_index, {{"ns", 1}, {"ticket", 1}}, room, {{"rows", 0}}},
                  [&](View found) {
                      next = states.find(found["ns"].text());
                      read_state(found, next->second);
                      --room;
                      return true;
                  });
        // The last namespace has a backlog, or is read again.
        if (room > 0) break;
        if (next->second.backlog > 0) ++next;
    }
    SurveyFeeds::Result result{random_int64()};
    for (const std::string& ns : survey.namespaces) {
        const FeedState& state = states[ns];
        result.ends.push_back({state.version, state.stamp, state.backlog > 0});
    }
    return result;
}

inline SurveyHeads::Result execute(Link& link, const SurveyHeads& survey) {
    std::map<std::string, std::vector<ListedHead>, std::less<>> shelves;
    std::set<std::string_view> namespaces;
    Array any;
    Array names;
    for (const auto& [ns, space, kind] : survey.shelves) {
        const std::string start = head_key(ns, {space, kind});
        if (shelves.try_emplace(start).second) any.add(keys_before(start, end_of_kind(ns, space, kind)));
        if (namespaces.insert(ns).second) names.add(ns);
    }
    SurveyHeads::Result result{random_int64()};
    Bson filter{{"$or", any}};
    filter.add_if(link.home().routed, "ns", Bson{{"$in", names}});
    if (any.count() > 0) {
        link.find({.filter = std::move(filter), .fields = fields_and_clock()}, [&](View head) {
            const std::string_view key = head["_id"].text();
            shelves.find(key.substr(0, key.find('\0') + 1))->second.push_back(listed_head_in(head));
            result.now = clock_in(head);
            return true;
        });
    }
    if (result.now == Timestamp{}) result.now = server_clock(link);
    for (const auto& [ns, space, kind] : survey.shelves) result.shelves.push_back(shelves[head_key(ns, {space, kind})]);
    return result;
}

}  // namespace weir::detail::mongodb
