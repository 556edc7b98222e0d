#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/backends/postgres/user/row_text.hpp>

namespace weir::detail::postgres {

/// A string literal, whatever `standard_conforming_strings` says.
inline std::string literal(std::string_view text) {
    std::string escaped;
    for (const char c : text) escaped.append(c == '\\' ? 2 : 1, c);
    return 'E' + sql::enclosed(escaped, '\'');
}

/// The names that belong to one staging table.
struct StagingNames {
    std::string table;
    std::string setting;  ///< Holds the transaction's number until it ends.

    /// SQL for that number. It is drawn when it is first needed, so it is below each `n` of the transaction.
    [[nodiscard]] std::string transaction() const {
        return fmt::format(
            "coalesce(nullif(current_setting('{0}', true), ''), set_config('{0}', nextval('{1}_n')::text, "
            "true))::bigint",
            setting, table);
    }
};

/// Defines the function of a tap's triggers.
///
/// The new image is read from the table, because another trigger may have changed the row already. `age` keeps that to
/// this transaction's own rows: an old snapshot can still show a former holder of the key. A change of columns makes
/// the reading fail, which must not fail the user's write. The block that catches it writes nothing, and so takes no
/// transaction id. The row is first sought by its place, which takes no predicate lock from a SERIALIZABLE writer.
inline std::string trigger_function(const user::Tap& tap, const std::string& name, const StagingNames& staging) {
    const std::vector<user::Column>& columns = tap.image->columns;
    const std::vector<user::Column> key = sql::key_of(tap.table->columns);
    const auto own_row = [&](const std::string& like) {
        const std::string same = sql::joined(key, " AND ", [&](const user::Column& column, std::size_t) {
            return fmt::format("t.{0} {1} {2}.{0}", sql::enclosed(column.name), column.comparison, like);
        });
        return fmt::format("FROM {} t WHERE {} AND age(t.xmin) <= 0", tap.table->sql_name, same);
    };
    const auto op = [](user::Op value) { return static_cast<int>(value); };
    const std::string body = fmt::format(
        R"(DECLARE weir_op smallint := {insert}; weir_old text; weir_new text;
BEGIN
  BEGIN
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
      SELECT {new_image} INTO weir_new {new_row} AND t.ctid = NEW.ctid;
      IF NOT FOUND THEN SELECT {new_image} INTO weir_new {new_row}; END IF;
    END IF;
    IF TG_OP <> 'INSERT' THEN
      IF TG_OP = 'TRUNCATE' THEN
        weir_op := CASE WHEN TG_NARGS = 0 THEN {truncate} ELSE {truncate_part} END;
      ELSE
        weir_op := {before};
        weir_old := {old_image};
        IF weir_new IS NULL OR {old_key} <> {new_key} THEN
          PERFORM {old_row} AND {stored_key} = {old_key};
          IF NOT FOUND THEN weir_op := {remove}; END IF;
        END IF;
      END IF;
    END IF;
  EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
      OR program_limit_exceeded OR feature_not_supported OR internal_error THEN
    weir_op := {missed}; weir_old := NULL; weir_new := NULL;
  END;
  INSERT INTO {staging} (txn, shape, op, was, now) VALUES ({transaction}, {shape}, weir_op, weir_old, weir_new);
  RETURN NULL;
END)",
        fmt::arg("insert", op(user::Op::insert)), fmt::arg("before", op(user::Op::before)),
        fmt::arg("remove", op(user::Op::remove)), fmt::arg("missed", op(user::Op::missed)),
        fmt::arg("truncate", op(user::Op::truncate)), fmt::arg("truncate_part", op(user::Op::truncate_part)),
        fmt::arg("new_image", row_text(columns, "t", tap.image->new_image)), fmt::arg("new_row", own_row("NEW")),
        fmt::arg("old_image", row_text(columns, "OLD", tap.image->old_image)), fmt::arg("old_row", own_row("OLD")),
        fmt::arg("old_key", row_text(key, "OLD")), fmt::arg("new_key", row_text(key, "NEW")),
        fmt::arg("stored_key", row_text(key, "t")), fmt::arg("staging", staging.table),
        fmt::arg("transaction", staging.transaction()), fmt::arg("shape", tap.shape));
    const std::string settings = sql::joined(text_settings(columns), " ", [](const TextSetting& setting, std::size_t) {
        return fmt::format("SET {} = '{}'", setting.name, setting.value);
    });
    // The look-up is planned once, perhaps while the table is still small.
    return fmt::format(
        "CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp "
        "SET enable_seqscan = off {} AS {}",
        name, settings, literal("#variable_conflict use_variable\n" + body));
}

}  // namespace weir::detail::postgres
