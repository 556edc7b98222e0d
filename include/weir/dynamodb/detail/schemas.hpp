#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/billing.hpp>

// The keys and indexes that a request defines, and a table as a description shows it.

namespace weir::detail::dynamo {

/// In the order of IndexProjection.
inline constexpr std::array<std::string_view, 3> projection_names{"ALL", "KEYS_ONLY", "INCLUDE"};

using AttributeTypes = std::map<std::string, KeyType>;

inline AttributeTypes attribute_definitions(const Members& request) {
    AttributeTypes types;
    for (const Json& element : request.list("AttributeDefinitions")) {
        const Members definition{element, {"AttributeName", "AttributeType"}};
        const auto type = index_in(key_type_names, definition.choice("AttributeType", {"B", "N", "S"}));
        if (!type) throw missing_member("attributeType");
        if (!types.emplace(text_of(definition.required("AttributeName")), static_cast<KeyType>(*type)).second) {
            throw validation("Cannot have two attributes with the same name");
        }
    }
    return types;
}

/// The key attributes of a table and of its indexes.
inline AttributeTypes types_in_use(const KeySchema& keys, const std::vector<IndexSchema>& indexes) {
    AttributeTypes types;
    for (const KeyAttribute& key : key_attributes(keys)) types.emplace(key.name, key.type);
    for (const IndexSchema& index : indexes) types.merge(types_in_use(index.keys, {}));
    return types;
}

inline std::vector<IndexSchema> index_schemas(const TableDescription& table) {
    std::vector<IndexSchema> schemas;
    schemas.reserve(table.indexes.size());
    for (const IndexDescription& index : table.indexes) schemas.push_back(index.schema);
    return schemas;
}

inline std::vector<std::string> key_names(const Members& holder) {
    const Json::array_t& schema = list_of(holder.required("KeySchema"));
    Constraints constraints;
    constraints.count("keySchema", schema.size(), 2);
    constraints.check();
    std::vector<std::string> names;
    for (const Json& given : schema) {
        const Members element{given, {"AttributeName", "KeyType"}};
        const char* role = names.empty() ? "HASH" : "RANGE";
        if (element.choice("KeyType", {"HASH", "RANGE"}) != role) {
            throw validation(fmt::format("Invalid KeySchema: The {} KeySchemaElement is not a {} key type",
                                         names.empty() ? "first" : "second", role));
        }
        names.push_back(text_of(element.required("AttributeName")));
    }
    if (names.size() == 2 && names[0] == names[1]) {
        throw validation("Both the Hash Key and the Range Key element in the KeySchema have the same name");
    }
    return names;
}

inline bool are_defined(const std::vector<std::string>& names, const AttributeTypes& types) {
    return std::all_of(names.begin(), names.end(), [&](const std::string& name) { return types.contains(name); });
}

inline KeySchema key_schema_from_wire(const Members& holder, const AttributeTypes& types) {
    const std::vector<std::string> names = key_names(holder);
    if (!are_defined(names, types)) {
        std::vector<std::string_view> defined;
        for (const auto& [name, type] : types) defined.emplace_back(name);
        throw invalid(fmt::format(
            "Some index key attributes are not defined in AttributeDefinitions. Keys: [{}], AttributeDefinitions: [{}]",
            fmt::join(names, ", "), fmt::join(defined, ", ")));
    }
    KeySchema keys{{names[0], types.at(names[0])}};
    if (names.size() == 2) keys.sort = KeyAttribute{names[1], types.at(names[1])};
    return keys;
}

inline Members index_members(const Json& given, bool local) {
    return {given, {"IndexName", "KeySchema", "Projection", local ? "IndexName" : "ProvisionedThroughput"}};
}

inline std::string index_name(const Members& index) {
    const std::string& name = text_of(index.required("IndexName"));
    Constraints constraints;
    check_table_name(constraints, "indexName", name);
    constraints.check();
    return name;
}

inline IndexSchema index_from_wire(const Members& given, const AttributeTypes& types, bool local) {
    IndexSchema index{.name = index_name(given), .keys = key_schema_from_wire(given, types), .local = local};
    const Members projection{given.required("Projection"), {"ProjectionType", "NonKeyAttributes"}};
    const std::string type = projection.choice("ProjectionType", {"ALL", "INCLUDE", "KEYS_ONLY"});
    const auto known = index_in(projection_names, type);
    if (!known) throw invalid("Unknown ProjectionType: null");
    index.projection = static_cast<IndexProjection>(*known);
    for (const Json& name : projection.list("NonKeyAttributes")) index.included.push_back(text_of(name));
    if (type == "INCLUDE" ? index.included.empty() : projection.has("NonKeyAttributes")) {
        throw invalid(fmt::format("ProjectionType is {}, but NonKeyAttributes is {}specified", type,
                                  type == "INCLUDE" ? "not " : ""));
    }
    return index;
}

inline void check_local_index(const IndexSchema& index, const KeySchema& keys) {
    if (!keys.sort) {
        throw invalid(
            "Table KeySchema does not have a range key, which is required when specifying a LocalSecondaryIndex");
    }
    if (!index.keys.sort) throw invalid("Index KeySchema does not have a range key for index: " + index.name);
    if (index.keys.partition == keys.partition) return;
    throw invalid(fmt::format(
        "Index KeySchema does not have the same leading hash key as table KeySchema for index: {}. index hash key: {}, "
        "table hash key: {}",
        index.name, index.keys.partition.name, keys.partition.name));
}

/// Adds a new table's local or global indexes to its options.
inline void take_indexes(TableOptions& table, const Members& request, const AttributeTypes& types, bool local) {
    const std::string member = local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes";
    const Json::array_t& list = request.list(member);
    if (request.has(member) && list.empty()) throw invalid(fmt::format("List of {} is empty", member));
    if (local && list.size() > 5) throw invalid("Number of LocalSecondaryIndexes exceeds per-table limit of 5");
    if (list.size() > 20) throw invalid("GlobalSecondaryIndex count exceeds the per-table limit of 20");
    for (const Json& element : list) {
        const Members given = index_members(element, local);
        IndexSchema index = index_from_wire(given, types, local);
        for (const IndexSchema& other : table.indexes) {
            if (other.name == index.name) throw invalid("Duplicate index name: " + index.name);
        }
        if (local) {
            check_local_index(index, {table.partition_key, table.sort_key});
        } else {
            take_index_billing(table.metadata, index.name, given.find("ProvisionedThroughput"));
        }
        table.indexes.push_back(std::move(index));
    }
}

inline Json index_to_wire(const Context& context, const TableDescription& table, const IndexDescription& described,
                          const TableSize& size) {
    const IndexSchema& index = described.schema;
    const ItemTotals totals = size.indexes.contains(index.name) ? size.indexes.at(index.name) : ItemTotals{};
    Json out = tagged_value("IndexName", index.name);
    out["IndexArn"] = context.index_arn(table.name, index.name);
    out["KeySchema"] = key_schema_to_wire(index.keys);
    out["Projection"]["ProjectionType"] = projection_names.at(static_cast<std::size_t>(index.projection));
    if (!index.included.empty()) out["Projection"]["NonKeyAttributes"] = index.included;
    out["ItemCount"] = totals.items;
    out["IndexSizeBytes"] = totals.bytes;
    if (index.local) return out;
    out["IndexStatus"] = described.ready ? "ACTIVE" : "CREATING";
    if (!described.ready) out["Backfilling"] = true;
    out["ProvisionedThroughput"] = index_throughput(table.metadata, index.name);
    return out;
}

inline Json table_to_wire(const Context& context, const TableDescription& table, const TableSize& size,
                          const char* status) {
    Json out = object_in(table.metadata, billing_key);
    out["TableName"] = table.name;
    out["TableArn"] = context.table_arn(table.name);
    out["TableId"] = to_string(table.id);
    out["TableStatus"] = status;
    out["CreationDateTime"] = seconds_of(table.created_at);
    out["KeySchema"] = key_schema_to_wire(table.keys);
    out["ItemCount"] = size.table.items;
    out["TableSizeBytes"] = size.table.bytes;
    AttributeTypes undefined = types_in_use(table.keys, index_schemas(table));
    const auto define = [&](const KeySchema& keys) {
        for (const KeyAttribute& key : key_attributes(keys)) {
            if (undefined.erase(key.name) == 0) continue;
            Json& definition = out["AttributeDefinitions"].emplace_back(tagged_value("AttributeName", key.name));
            definition["AttributeType"] = type_name(key.type);
        }
    };
    define(table.keys);
    for (const IndexDescription& index : table.indexes) {
        define(index.schema.keys);
        const char* member = index.schema.local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes";
        out[member].push_back(index_to_wire(context, table, index, size));
    }
    if (table.view) {
        out["StreamSpecification"] = tagged_value("StreamEnabled", true);
        out["StreamSpecification"]["StreamViewType"] = view_name(*table.view);
    }
    if (table.latest_stream) {
        out["LatestStreamArn"] = context.arn_of(*table.latest_stream).text();
        out["LatestStreamLabel"] = table.latest_stream->label;
    }
    return out;
}

}  // namespace weir::detail::dynamo
