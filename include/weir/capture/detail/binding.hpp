#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/checkup.hpp>
#include <weir/capture/detail/mirror_state.hpp>
#include <weir/capture/detail/records.hpp>
#include <weir/capture/mirror.hpp>

namespace weir::detail::user {

/// A table on a mirror's list, during one step.
struct Target {
    MirrorTable listed{};  ///< Its `into` is not empty.
    std::string id{};
    std::optional<Table> table{};
    MirrorState state{};
    std::map<std::string, SourceState> sources{};  ///< Those that the step has met, by stream.
};

/// How one source's columns go into a table.
struct Binding {
    Table table{};
    Places columns{};                 ///< Those that are written.
    std::vector<std::string> left{};  ///< The source's columns that the table lacks.
    /// The source's name for each of `columns`, and for each of the key's. None stands for the source column.
    std::vector<std::optional<std::string>> row_from{};
    std::vector<std::optional<std::string>> key_from{};

    static Values values(const std::vector<std::optional<std::string>>& from, const Json& image,
                         const std::string& stream) {
        Values values;
        values.reserve(from.size());
        for (const auto& name : from) values.push_back(name ? value_in(image, *name) : Value{stream});
        return values;
    }
};

/// The source's columns, behind the source column if there is one.
inline std::vector<Column> wanted_columns(const MirrorTable& listed, std::vector<Column> columns) {
    if (listed.source_column.empty()) return columns;
    for (Column& column : columns) {
        require(column.name != listed.source_column, "the source has a column with the name of the source column");
        if (column.key != 0) ++column.key;
    }
    columns.insert(columns.begin(), {listed.source_column, Type::text, "text", 1});
    return columns;
}

/// A column of the table that has the source's former type, which could change the new values without an error.
inline const Column* outgrown_column(const Tables& tables, const Table& table, const SourceState& was,
                                     const SourceState& now) {
    for (const Column& before : was.columns) {
        const auto after = std::find_if(now.columns.begin(), now.columns.end(),
                                        [&](const Column& column) { return column.name == before.name; });
        const Column* here = find_column(table, before.name);
        if (here == nullptr || after == now.columns.end() || after->native == before.native) continue;
        if (here->type == Type::text || (here->type == Type::integer && after->type == Type::integer)) continue;
        const auto has_type_for = [&](const Column& column) {
            return boost::iequals(here->native, tables.targets.type_for(column, now.database), std::locale::classic());
        };
        if (has_type_for(before) && !has_type_for(*after)) return here;
    }
    return nullptr;
}

/// Creates the table or its columns if need be. Throws `invalid_argument` if it cannot take that source's rows.
inline Binding bind(const Tables& tables, const Target& target, const SourceState& source, bool add_columns) {
    const std::vector<Column> wanted = wanted_columns(target.listed, source.columns);
    const auto describe = [&] { return tables.catalogue.describe(target.id, ""); };
    std::optional<Table> found = describe();
    if (!found) tables.targets.create(target.listed.into, wanted, source.database);
    Binding binding{found ? std::move(*found) : describe().value_or(Table{.unusable = "it could not be created"})};
    Table& table = binding.table;
    require(table.unusable.empty(), table.unusable);
    constexpr std::string_view other_key =
        "its primary key is not the source's, with the source column if there is one";
    require(key_places(table.columns).size() == key_places(wanted).size(), other_key);
    binding.key_from.resize(key_places(wanted).size());
    std::vector<const Column*> used;
    for (const Column& column : wanted) {
        if (add_columns && column.key == 0 && find_column(table, column.name) == nullptr) {
            tables.targets.add_column(table, column, source.database);
            table = describe().value_or(Table{});
        }
    }
    for (const Column& column : wanted) {
        const Column* here = find_column(table, column.name);
        require((here != nullptr && here->key != 0) == (column.key != 0), other_key);
        if (here == nullptr) {
            binding.left.push_back(column.name);
            continue;
        }
        require(std::find(used.begin(), used.end(), here) == used.end(),
                fmt::format("two columns would be written to '{}'", here->name));
        used.push_back(here);
        const bool is_source = &column == wanted.data() && !target.listed.source_column.empty();
        const std::optional<std::string> from = is_source ? std::nullopt : std::optional{column.name};
        if (here->key != 0) binding.key_from[here->key - 1] = from;
        if (here->generated) continue;
        binding.columns.push_back(place_of(table, *here));
        binding.row_from.push_back(from);
    }
    return binding;
}

}  // namespace weir::detail::user
