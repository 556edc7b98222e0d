#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/backends/sqlite/transactions.hpp>
#include <weir/storage/surveys.hpp>

namespace weir::detail::sqlite {

/// Reads for many namespaces or groups in one statement.
class Surveys : public Transactions {
public:
    using Transactions::Transactions;

    /// The data version belongs to one connection, and leaves out that connection's own changes.
    std::int64_t change_mark(Timestamp& now) {
        static constexpr sql::Statement data_version{"PRAGMA data_version"};
        const auto others = static_cast<std::uint64_t>(integer(data_version).value_or(0));
        const auto own = static_cast<std::uint32_t>(sqlite3_total_changes(native()));
        now = system_now();
        return identity_ ^ static_cast<std::int64_t>((others << 32U) | own);
    }

    SurveyFeeds::Result survey_feeds(const SurveyFeeds& survey) {
        static const std::string text = over_list(
            "SELECT place, f.version, f.stamp FROM listed CROSS JOIN @feed f ON f.ns = item AND "
            "(f.version, f.run) = (SELECT version, run FROM @feed WHERE ns = item "
            "ORDER BY version DESC, run DESC LIMIT 1)");
        static const sql::Statement ends{text};
        Timestamp now;
        SurveyFeeds::Result result{change_mark(now)};
        if (result.mark == survey.seen) return result;
        std::string list;
        for (const std::string& ns : survey.namespaces) add_to_list(list, ns);
        result.ends.resize(survey.namespaces.size());
        run(ends, {sql::Bytes{list}}, [&](const Row& row) {
            result.ends.at(static_cast<std::size_t>(row.integer(0))) = {row.integer(1), row.integer(2)};
            return true;
        });
        return result;
    }

    void read_shelves(const SurveyHeads& survey, const OnRow& on_row) {
        // An item is a space in three digits, a namespace, a slash and a kind. No namespace holds a slash.
        static const std::string text = over_list(
            "SELECT place, h.name, @{head h} FROM listed CROSS JOIN @heads h ON "
            "h.ns = substr(item, 4, instr(item, '/') - 4) AND h.space = CAST(substr(item, 1, 3) AS INTEGER) AND "
            "h.kind = substr(item, instr(item, '/') + 1)");
        static const sql::Statement heads{text};
        std::string list;
        for (const auto& [ns, space, kind] : survey.shelves)
            add_to_list(list, fmt::format("{:03}{}/{}", static_cast<int>(space), ns, kind));
        run(heads, {sql::Bytes{list}}, on_row);
    }

private:
    /// SQLite binds no arrays, so a list is one value in which each item follows its length.
    static void add_to_list(std::string& list, std::string_view item) {
        list += fmt::format("{:04}{}", item.size(), item);
    }

    /// Gives a query the table `listed(place, item)`, from the list in $1.
    static std::string over_list(std::string_view query) {
        return fmt::format(
            "WITH RECURSIVE listed(place, next, item) AS (SELECT -1, 1, NULL UNION ALL SELECT place + 1, "
            "next + 4 + {0}, CAST(substr($1, next + 4, {0}) AS TEXT) FROM listed WHERE next <= length($1)) {1}",
            "CAST(substr($1, next, 4) AS INTEGER)", query);
    }

    std::int64_t identity_ = lent() ? 0 : random_int64();
};

}  // namespace weir::detail::sqlite
