#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/sql/user_tables.hpp>

namespace weir::detail::sqlite {

/// A staged row's `tag` is its shape times this, plus its Op.
inline constexpr std::int64_t tags_per_shape = 16;

constexpr std::int64_t tag_of(std::int64_t shape, user::Op op) {
    return (shape * tags_per_shape) + static_cast<std::int64_t>(op);
}

inline constexpr auto trigger_suffixes =
    std::to_array<std::string_view>({"insert", "update", "delete", "before_insert", "before_update"});

/// The SQL of one tap. Values go into columns without a type, which changes none, and no constraint can refuse them.
/// A new image is read from the table, because another trigger may have changed the row already.
class TriggerText {
public:
    /// `name` and `staging` have our prefix.
    TriggerText(const user::Tap& tap, std::string name, std::string staging)
        : tap_{tap}, name_{std::move(name)}, staging_{std::move(staging)} {}

    /// Stages the rows of the table, as `t`, that a WHERE to follow chooses.
    [[nodiscard]] std::string stage_rows(user::Op op) const {
        return fmt::format("{} SELECT {}, {} FROM {} t", into_staging(), tag_of(tap_.shape, op),
                           image("t", tap_.image->new_image), tap_.table->sql_name);
    }

    /// `collisions` are conditions on the table for the rows that NEW may replace.
    [[nodiscard]] std::vector<std::string> definitions(const std::vector<std::string>& collisions) const {
        const std::string stage_old =
            fmt::format("{} VALUES (CASE WHEN {} THEN {} ELSE {} END, {});", into_staging(), exists("OLD"),
                        tag_of(tap_.shape, user::Op::before), tag_of(tap_.shape, user::Op::remove),
                        image("OLD", tap_.image->old_image));
        const auto stage_new = [&](user::Op op) {
            return fmt::format("{} WHERE {} LIMIT 1;", stage_rows(op), same_key("t", "NEW", false));
        };
        std::vector<std::string> statements;
        std::string on_insert, on_update, on_delete;
        if (!collisions.empty()) {
            statements.push_back(fmt::format("CREATE TABLE {0} ({0}_n INTEGER PRIMARY KEY, {1})", rivals(),
                                             sql::names_of(tap_.image->columns)));
            statements.push_back(trigger("before_insert", "BEFORE INSERT", note_rivals(collisions, "1")));
            statements.push_back(trigger("before_update", "BEFORE UPDATE",
                                         note_rivals(collisions, "NOT " + same_key(tap_.table->sql_name, "OLD"))));
            on_insert = forget_rivals(same_key(rivals(), "NEW")) + stage_replaced();
            on_update = follow_rival() + stage_replaced();
            on_delete = forget_rivals(same_key(rivals(), "OLD"));
        }
        statements.push_back(trigger("insert", "AFTER INSERT", on_insert + stage_new(user::Op::insert)));
        statements.push_back(trigger("update", "AFTER UPDATE", on_update + stage_old + stage_new(user::Op::update)));
        statements.push_back(trigger("delete", "AFTER DELETE", on_delete + stage_old));
        return statements;
    }

private:
    [[nodiscard]] std::string rivals() const { return name_ + "_rivals"; }

    [[nodiscard]] std::string trigger(std::string_view suffix, std::string_view event, const std::string& body) const {
        return fmt::format("CREATE TRIGGER {}_{} {} ON {} BEGIN {} END", name_, suffix, event, tap_.table->sql_name,
                           body);
    }

    [[nodiscard]] std::string into_staging() const {
        const auto place = [](const user::Column&, std::size_t at) { return fmt::format("c{}", at); };
        return fmt::format("INSERT INTO {} (tag, {})", staging_, sql::joined(tap_.image->columns, ", ", place));
    }

    [[nodiscard]] std::string image(const std::string& row, bool is_whole) const {
        return sql::joined(tap_.image->columns, ", ", [&](const user::Column& column, std::size_t) {
            return is_whole || column.key != 0 ? row + '.' + sql::enclosed(column.name) : "NULL";
        });
    }

    /// An index takes 'a' for 'A', or 1 for 1.0, and a mirror may not. So a key that is gone must be gone `exactly`.
    [[nodiscard]] std::string same_key(const std::string& left, const std::string& right, bool exactly = true) const {
        const auto same = [&](const user::Column& column, std::size_t) {
            const std::string a = left + '.' + sql::enclosed(column.name);
            const std::string b = right + '.' + sql::enclosed(column.name);
            const std::string by_index = fmt::format("{} IS {} {}", a, b, column.comparison);
            if (!exactly) return by_index;
            return fmt::format("{0} AND +{1} IS {2} COLLATE BINARY AND typeof({1}) = typeof({2})", by_index, a, b);
        };
        return '(' + sql::joined(sql::key_of(tap_.table->columns), " AND ", same) + ')';
    }

    [[nodiscard]] std::string exists(const std::string& row) const {
        return fmt::format("EXISTS (SELECT 1 FROM {} t WHERE {})", tap_.table->sql_name, same_key("t", row));
    }

    [[nodiscard]] std::string forget_rivals(const std::string& condition) const {
        return fmt::format("DELETE FROM {} WHERE {};", rivals(), condition);
    }

    /// Notes the table's rows that meet the condition.
    [[nodiscard]] std::string add_rivals(const std::string& condition) const {
        const std::string& table = tap_.table->sql_name;
        return fmt::format("INSERT INTO {} SELECT NULL, {} FROM {} WHERE {};", rivals(),
                           image(table, tap_.image->old_image), table, condition);
    }

    [[nodiscard]] std::string keep_newest_notes() const {
        return forget_rivals(fmt::format("EXISTS (SELECT 1 FROM {0} later WHERE later.{0}_n > {0}.{0}_n AND {1})",
                                         rivals(), same_key("later", rivals())));
    }

    /// They are only suspects, since the statement may be OR IGNORE. The last few stay, because a trigger or a cascade
    /// may be writing inside the statement that noted them.
    [[nodiscard]] std::string note_rivals(const std::vector<std::string>& collisions, const std::string& only) const {
        std::string body = forget_rivals(fmt::format("{0}_n <= (SELECT max({0}_n) FROM {0}) - {1} AND {2}", rivals(),
                                                     2 * collisions.size(), exists(rivals())));
        for (const std::string& collision : collisions) body += add_rivals(fmt::format("{} AND {}", collision, only));
        return body + keep_newest_notes();
    }

    /// A suspect that is updated is noted again, as it is now.
    [[nodiscard]] std::string follow_rival() const {
        const std::string is_noted = fmt::format("EXISTS (SELECT 1 FROM {} r WHERE {} OR {})", rivals(),
                                                 same_key("r", "OLD"), same_key("r", "NEW"));
        return add_rivals(fmt::format("{} AND {}", is_noted, same_key(tap_.table->sql_name, "NEW"))) +
               keep_newest_notes() +
               forget_rivals(fmt::format("{} AND NOT {}", same_key(rivals(), "OLD"), exists("OLD")));
    }

    [[nodiscard]] std::string stage_replaced() const {
        return fmt::format("{} SELECT {}, {} FROM {} r WHERE NOT {};", into_staging(),
                           tag_of(tap_.shape, user::Op::remove), image("r", true), rivals(), exists("r")) +
               forget_rivals("NOT " + exists(rivals()));
    }

    const user::Tap& tap_;
    std::string name_;
    std::string staging_;
};

}  // namespace weir::detail::sqlite
