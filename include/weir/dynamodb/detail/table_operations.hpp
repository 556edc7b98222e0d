#pragma once

#include <optional>
#include <string>
#include <utility>

#include <weir/dynamodb/detail/schemas.hpp>
#include <weir/dynamodb/detail/settings_operations.hpp>

// CreateTable, DescribeTable, ListTables and DeleteTable. Each takes effect at once.

namespace weir::detail::dynamo {

struct StreamSpecification {
    bool enabled = false;
    std::optional<StreamView> view{};
};

inline std::optional<StreamSpecification> stream_specification(const Members& request) {
    const Json* given = request.find("StreamSpecification");
    if (given == nullptr) return std::nullopt;
    const Members members{*given, {"StreamEnabled", "StreamViewType"}};
    const auto enabled = members.boolean("StreamEnabled");
    if (!enabled) throw missing_member("streamSpecification.streamEnabled");
    const auto name = members.text("StreamViewType");
    std::optional<StreamSpecification> wanted{std::in_place};
    wanted->enabled = *enabled;
    if (!name) return wanted;
    const auto view = index_in(view_names, *name);
    Constraints constraints;
    if (!view) {
        constraints.add("streamSpecification.streamViewType",
                        "satisfy enum value set: [NEW_IMAGE, OLD_IMAGE, NEW_AND_OLD_IMAGES, KEYS_ONLY]");
    }
    constraints.check();
    wanted->view = static_cast<StreamView>(view.value());
    return wanted;
}

/// Tools send these members with their defaults. Any other value would promise what is not there.
inline void require_defaults(const Members& request) {
    if (request.text("TableClass").value_or("STANDARD") != "STANDARD") throw unsupported("This value of TableClass");
    if (request.boolean("DeletionProtectionEnabled") == true) throw unsupported("DeletionProtectionEnabled");
    const Json* encryption = request.find("SSESpecification");
    if (encryption != nullptr && Members{*encryption, {"Enabled"}}.boolean("Enabled") == true) {
        throw unsupported("SSESpecification");
    }
}

inline Json create_table(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "KeySchema", "AttributeDefinitions", "LocalSecondaryIndexes",
                           "GlobalSecondaryIndexes", "StreamSpecification", "Tags", "BillingMode",
                           "ProvisionedThroughput", "DeletionProtectionEnabled", "SSESpecification", "TableClass"}};
    const std::string name = context.table_name(request);
    const auto stream = stream_specification(request);
    const AttributeTypes types = attribute_definitions(request);
    const KeySchema keys = key_schema_from_wire(request, types);
    require_defaults(request);
    TableOptions options{
        .partition_key = keys.partition, .sort_key = keys.sort, .tags = tags_from_wire(request.list("Tags"))};
    take_billing(options.metadata, request);
    for (const bool local : {true, false}) take_indexes(options, request, types, local);
    if (types_in_use(keys, options.indexes).size() != types.size()) {
        throw invalid(options.indexes.empty() ? "Number of attributes in KeySchema does not exactly match number of "
                                                "attributes defined in AttributeDefinitions"
                                              : "Some AttributeDefinitions are not used");
    }
    if (stream && stream->enabled) {
        if (!stream->view) throw invalid("Table is being created with a stream enabled, UpdateViewType is required");
        options.stream = StreamOptions{*stream->view, context.options.shards, context.options.retention};
    }
    const Table table = context.tables().create(name, options);
    return tagged_value("TableDescription", table_to_wire(context, table.describe(), {}, "ACTIVE"));
}

inline Json describe_table(const Context& context, const Json& body) {
    const Table table = context.recent_table(context.table_name(Members{body, {"TableName"}}));
    return tagged_value("Table", table_to_wire(context, table.describe(), table.size(), "ACTIVE"));
}

inline Json delete_table(const Context& context, const Json& body) {
    const Table table = context.table(Members{body, {"TableName"}});
    Json described = table_to_wire(context, table.describe(), {}, "DELETING");
    context.tables().remove(table.name());
    return tagged_value("TableDescription", std::move(described));
}

inline Json list_tables(const Context& context, const Json& body) {
    const Members request{body, {"Limit", "ExclusiveStartTableName"}};
    const std::int64_t limit = request.integer("Limit").value_or(100);
    const ListOptions options{.after = request.text("ExclusiveStartTableName"), .limit = context.page_limit(101)};
    Constraints constraints;
    constraints.positive("limit", limit);
    if (limit > 100) constraints.add("limit", "have value less than or equal to 100");
    check_table_name(constraints, "exclusiveStartTableName", options.after);
    constraints.check();
    context.authorize(context.table_arn("*"));
    Json response = tagged_value("TableNames", Json::array());
    Json& names = response["TableNames"];
    for (const TableDescription& table : context.tables().all(options)) {
        if (std::ssize(names) == limit) {
            response["LastEvaluatedTableName"] = names.back();
            break;
        }
        names.push_back(table.name);
    }
    return response;
}

}  // namespace weir::detail::dynamo
