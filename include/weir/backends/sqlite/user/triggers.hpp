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
                           image("t", tap_.image->new_row), tap_.table->sql_name);
    }

    /// `collisions` are conditions on the table for the rows that NEW may replace.
    [[nodiscard]] std::vector<std::string> definitions(const std::vector<std::string>& collisions) const {
        const std::string stage_old =
            fmt::format("{} VALUES (CASE WHEN {} THEN {} ELSE {} END, {});", into_staging(), exists("OLD"),
                        tag_of(tap_.shape, user::Op::before), tag_of(tap_.shape, user::Op::remove),
                        image("OLD", tap_.image->old_row));
        const auto stage_new = [&](user::Op op) {
            return fmt::format("{} WHERE {} LIMIT 1;", stage_rows(op), same_key("t", "NEW", false));
        };
        std::vector<std::string> statements;
        std::string forget_old, stage_replaced;
        if (!collisions.empty()) {
            statements.push_back(fmt::format("CREATE TABLE {} ({})", rivals(), sql::names_of(tap_.image->columns)));
            statements.push_back(trigger("before_insert", "BEFORE INSERT", note_rivals(collisions, "true")));
            statements.push_back(trigger("before_update", "BEFORE UPDATE",
                                         note_rivals(collisions, "NOT " + same_key(tap_.table->sql_name, "OLD"))));
            forget_old = fmt::format("DELETE FROM {} WHERE {};", rivals(), same_key(rivals(), "OLD"));
            stage_replaced = fmt::format("{0} SELECT {1}, r.* FROM {2} r WHERE NOT {3}; DELETE FROM {2} WHERE true;",
                                         into_staging(), tag_of(tap_.shape, user::Op::remove), rivals(), exists("r"));
        }
        statements.push_back(trigger("insert", "AFTER INSERT", stage_replaced + stage_new(user::Op::insert)));
        statements.push_back(
            trigger("update", "AFTER UPDATE", forget_old + stage_replaced + stage_old + stage_new(user::Op::update)));
        statements.push_back(trigger("delete", "AFTER DELETE", forget_old + stage_old));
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

    /// They are only suspects, since the statement may be OR IGNORE.
    [[nodiscard]] std::string note_rivals(const std::vector<std::string>& collisions, const std::string& only) const {
        const std::string& table = tap_.table->sql_name;
        std::string body = fmt::format("DELETE FROM {} WHERE true;", rivals());
        for (const std::string& collision : collisions) {
            const std::string is_noted =
                fmt::format("EXISTS (SELECT 1 FROM {} WHERE {})", rivals(), same_key(rivals(), table));
            body += fmt::format("INSERT INTO {} SELECT {} FROM {} WHERE {} AND {} AND NOT {};", rivals(),
                                image(table, tap_.image->old_row), table, collision, only, is_noted);
        }
        return body;
    }

    const user::Tap& tap_;
    std::string name_;
    std::string staging_;
};

}  // namespace weir::detail::sqlite
