#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include <weir/changes/detail/tables.hpp>
#include <weir/dynamodb/detail/identifiers.hpp>
#include <weir/dynamodb/detail/members.hpp>
#include <weir/dynamodb/detail/table_cache.hpp>
#include <weir/dynamodb/options.hpp>

namespace weir::detail::dynamo {

/// In the order of StreamView and of KeyType.
inline constexpr std::array<std::string_view, 4> view_names{"KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE",
                                                            "NEW_AND_OLD_IMAGES"};
inline constexpr std::array<std::string_view, 3> key_type_names{"S", "N", "B"};

inline std::string view_name(StreamView view) { return std::string{view_names.at(static_cast<std::size_t>(view))}; }

inline std::string_view type_name(KeyType type) { return key_type_names.at(static_cast<std::size_t>(type)); }

inline void check_table_name(Constraints& constraints, std::string_view member,
                             const std::optional<std::string>& name) {
    constraints.length(member, name, 3, 255);
    if (name && name->size() >= 3 && name->size() <= 255 && !is_table_name(*name)) {
        constraints.add(member, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
    }
}

inline Json key_schema_to_wire(const KeySchema& keys) {
    Json schema = Json::array();
    for (const KeyAttribute& key : key_attributes(keys)) {
        Json element = tagged_value("AttributeName", key.name);
        element["KeyType"] = schema.empty() ? "HASH" : "RANGE";
        schema.push_back(std::move(element));
    }
    return schema;
}

inline const IndexSchema* index_named(const TableDescription& table, std::string_view name) {
    for (const IndexDescription& index : table.indexes) {
        if (index.schema.name == name) return &index.schema;
    }
    return nullptr;
}

/// One request's caller and surroundings.
struct Context {
    AnyPort port;
    std::string_view operation;
    const DynamoDbOptions& options;
    const DynamoDbAuthorizer& authorizer;
    TableCache& cache;
    mutable bool trusts_cache = true;
    mutable bool used_cache = false;

    [[nodiscard]] StreamArn arn_of(const StreamId& stream) const {
        return {options.partition, "dynamodb", options.region, stream};
    }

    [[nodiscard]] std::string table_arn(std::string_view table) const {
        return fmt::format("arn:{}:dynamodb:{}:{}:table/{}", options.partition, options.region, port.ns, table);
    }

    [[nodiscard]] std::string index_arn(std::string_view table, std::string_view index) const {
        return fmt::format("{}/index/{}", table_arn(table), index);
    }

    [[nodiscard]] bool is_local(const StreamArn& arn) const { return arn == arn_of(arn.stream); }

    void authorize(const std::string& arn) const {
        if (authorizer && !call_user("authorize", [&] { return authorizer(operation, arn); })) throw access_denied();
    }

    /// A table's name, once it is known to be well formed and permitted. Its ARN may stand for it.
    [[nodiscard]] std::string permitted_table(std::string name) const {
        if (name.starts_with("arn:") && name.starts_with(table_arn(""))) name.erase(0, table_arn("").size());
        Constraints constraints;
        check_table_name(constraints, "tableName", name);
        constraints.check();
        if (authorizer) authorize(table_arn(name));
        return name;
    }

    [[nodiscard]] std::string table_name(const Members& request) const {
        return permitted_table(text_of(request.required("TableName")));
    }

    [[nodiscard]] Tables tables() const { return Tables{port}; }
    [[nodiscard]] Table table(const Members& request) const { return tables().open(table_name(request)); }

    /// Takes a permitted name. The handle may be stale.
    [[nodiscard]] Table recent_table(const std::string& name) const {
        if (std::optional<Table> kept = trusts_cache ? cache.find({port.ns, name}) : std::nullopt) {
            used_cache = true;
            return std::move(*kept);
        }
        Table table = tables().open(name);
        cache.keep({port.ns, name}, table);
        return table;
    }

    /// The largest page that the engine allows, up to `wanted`.
    [[nodiscard]] std::int64_t page_limit(std::int64_t wanted) const {
        return static_cast<std::int64_t>(std::min(static_cast<std::size_t>(wanted), port.limits().page_entries));
    }
};

}  // namespace weir::detail::dynamo
