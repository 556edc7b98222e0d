#pragma once

#include <cstddef>

#include <weir/backends/sql/connection.hpp>
#include <weir/backends/sql/rows.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::sql {

template <Connection C>
SurveyFeeds::Result execute(C& connection, const SurveyFeeds& survey) {
    return connection.survey_feeds(survey);
}

template <Connection C>
SurveyHeads::Result execute(C& connection, const SurveyHeads& survey) {
    SurveyHeads::Result result;
    result.mark = connection.change_mark(result.now);
    if (result.mark == survey.seen) return result;
    result.shelves.resize(survey.shelves.size());
    connection.read_shelves(survey, [&](const auto& row) {
        const auto at = static_cast<std::size_t>(row.integer(0));
        const SurveyHeads::Shelf& shelf = survey.shelves.at(at);
        result.shelves[at].push_back({{shelf.space, shelf.kind, row.text(1)}, head_at(row, 2)});
        return true;
    });
    return result;
}

}  // namespace weir::detail::sql
