#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include <weir/dynamodb/detail/context.hpp>

// CreateTable, DescribeTable, ListTables, UpdateTable and DeleteTable. Each takes effect at once.

namespace weir::detail::dynamo {

/// Billing means nothing here. It is kept under this name in a table's metadata, to be echoed.
inline constexpr const char* billing_key = "dynamodb_billing";

inline bool has_billing(const Members& request) {
    return request.has("BillingMode") || request.has("ProvisionedThroughput");
}

/// The metadata, with the request's billing members as a description shows them.
inline Json with_billing(Json metadata, const Members& request) {
    if (!has_billing(request)) return metadata;
    if (!metadata.is_null() && !metadata.is_object()) throw unsupported("Billing on a table with such metadata");
    Json billing = Json::object();
    billing["BillingModeSummary"]["BillingMode"] = request.choice("BillingMode", {"PROVISIONED", "PAY_PER_REQUEST"});
    Json& echoed = billing["ProvisionedThroughput"];
    const Json none = Json::object();
    const Json* given = request.find("ProvisionedThroughput");
    const Members throughput{given == nullptr ? none : *given, {"ReadCapacityUnits", "WriteCapacityUnits"}};
    echoed["NumberOfDecreasesToday"] = 0;
    for (const char* name : {"ReadCapacityUnits", "WriteCapacityUnits"})
        echoed[name] = throughput.integer(name).value_or(0);
    metadata[billing_key] = std::move(billing);
    return metadata;
}

inline Json table_to_wire(const Context& context, const TableDescription& table, const char* status) {
    const auto billing = table.metadata.find(billing_key);
    Json out = billing != table.metadata.end() && billing->is_object() ? *billing : Json::object();
    out["TableName"] = table.name;
    out["TableArn"] = context.table_arn(table.name);
    out["TableId"] = to_string(table.id);
    out["TableStatus"] = status;
    out["CreationDateTime"] = seconds_of(table.created_at);
    out["KeySchema"] = key_schema_to_wire(table.keys);
    Json definitions = Json::array();
    for (const KeyAttribute& key : key_attributes(table.keys)) {
        definitions.push_back(tagged_value("AttributeName", key.name));
        definitions.back()["AttributeType"] = std::string{key_type_names.at(static_cast<std::size_t>(key.type))};
    }
    out["AttributeDefinitions"] = std::move(definitions);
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
    if (!name) return StreamSpecification{*enabled};
    const auto view = index_in(view_names, *name);
    Constraints constraints;
    if (!view) {
        constraints.add("streamSpecification.streamViewType",
                        "satisfy enum value set: [NEW_IMAGE, OLD_IMAGE, NEW_AND_OLD_IMAGES, KEYS_ONLY]");
    }
    constraints.check();
    return StreamSpecification{*enabled, static_cast<StreamView>(view.value())};
}

inline std::map<std::string, KeyType> attribute_definitions(const Members& request) {
    std::map<std::string, KeyType> types;
    const Json* list = request.find("AttributeDefinitions");
    if (list == nullptr) return types;
    for (const Json& element : list_of(*list)) {
        const Members definition{element, {"AttributeName", "AttributeType"}};
        const auto type = index_in(key_type_names, text_of(definition.required("AttributeType")));
        if (!type) throw invalid("An AttributeType must be S, N or B");
        if (!types.emplace(text_of(definition.required("AttributeName")), static_cast<KeyType>(*type)).second) {
            throw invalid("AttributeDefinitions names an attribute twice");
        }
    }
    return types;
}

inline KeySchema key_schema_from_wire(const Members& request) {
    const Json::array_t& schema = list_of(request.required("KeySchema"));
    const std::map<std::string, KeyType> types = attribute_definitions(request);
    const auto key = [&](std::size_t at, std::string_view role) {
        const Members element{schema[at], {"AttributeName", "KeyType"}};
        if (element.text("KeyType") != role) throw invalid("A KeySchema is a HASH key, then at most one RANGE key");
        const auto found = types.find(text_of(element.required("AttributeName")));
        if (found == types.end()) throw invalid("Some index key attributes are not defined in AttributeDefinitions");
        return KeyAttribute{found->first, found->second};
    };
    if (schema.empty() || schema.size() > 2) throw invalid("A KeySchema is a HASH key, then at most one RANGE key");
    KeySchema keys{key(0, "HASH")};
    if (schema.size() == 2) keys.sort = key(1, "RANGE");
    if (types.size() != schema.size()) {
        throw invalid(
            "Number of attributes in KeySchema does not exactly match number of attributes defined in "
            "AttributeDefinitions");
    }
    return keys;
}

inline void refuse_deletion_protection(const Members& request) {
    if (request.boolean("DeletionProtectionEnabled") == true) throw unsupported("DeletionProtectionEnabled");
}

inline Json create_table(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "KeySchema", "AttributeDefinitions", "StreamSpecification", "BillingMode",
                           "ProvisionedThroughput", "DeletionProtectionEnabled"}};
    const std::string name = context.table_name(request);
    const auto stream = stream_specification(request);
    const KeySchema keys = key_schema_from_wire(request);
    refuse_deletion_protection(request);
    TableOptions options{
        .partition_key = keys.partition, .sort_key = keys.sort, .metadata = with_billing(nullptr, request)};
    if (stream && stream->enabled) {
        if (!stream->view) throw invalid("Table is being created with a stream enabled, UpdateViewType is required");
        options.stream = StreamOptions{*stream->view, context.options.shards, context.options.retention};
    }
    const Table table = context.tables().create(name, options);
    return tagged_value("TableDescription", table_to_wire(context, table.describe(), "ACTIVE"));
}

inline TableDescription described_table(const Context& context, const std::string& name) {
    auto found = find_table(context.port, name, context.port.call());
    if (!found) throw no_table(name);
    return std::move(found->description);
}

inline Json describe_table(const Context& context, const Json& body) {
    const std::string name = context.table_name(Members{body, {"TableName"}});
    return tagged_value("Table", table_to_wire(context, described_table(context, name), "ACTIVE"));
}

inline Json delete_table(const Context& context, const Json& body) {
    const TableDescription table = described_table(context, context.table_name(Members{body, {"TableName"}}));
    context.tables().remove(table.name);
    return tagged_value("TableDescription", table_to_wire(context, table, "DELETING"));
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

/// Indexes are not kept, but a stream change beside one is refused in the service's words.
inline Fault index_with_stream_change(const Members& request) {
    const auto defined = attribute_definitions(request);
    for (const Json& change : list_of(request.required("GlobalSecondaryIndexUpdates"))) {
        const Json* creation = Members{change, {"Create", "Update", "Delete"}}.find("Create");
        if (creation == nullptr) continue;
        const Members index{*creation, {"IndexName", "KeySchema", "Projection", "ProvisionedThroughput"}};
        for (const Json& key : list_of(index.required("KeySchema"))) {
            if (defined.contains(text_of(Members{key, {"AttributeName", "KeyType"}}.required("AttributeName"))))
                continue;
            return invalid("AttributeDefinitions is not specified for index: " + text_of(index.required("IndexName")));
        }
    }
    return invalid("You cannot create or delete index while changing stream status");
}

inline void change_stream(const Context& context, const Table& table, const StreamSpecification& wanted,
                          const Members& request) {
    const auto already_so = [&] {
        const char* state = wanted.enabled ? "already has an enabled stream" : "has no stream to disable";
        return validation(fmt::format("Table {}: TableName: {}", state, table.name()));
    };
    if (request.has("DeletionProtectionEnabled")) {
        throw invalid("DeletionProtection modification must be the only operation in the request");
    }
    if (request.has("GlobalSecondaryIndexUpdates")) throw index_with_stream_change(request);
    if (has_billing(request)) {
        if (table.describe().view.has_value() == wanted.enabled) throw already_so();
        throw invalid("You cannot modify stream status while updating table IOPS");
    }
    try {
        if (wanted.enabled) {
            table.enable_stream({wanted.view.value(), context.options.shards, context.options.retention});
        } else {
            table.disable_stream();
        }
    } catch (const Error& error) {
        if (error.code() == Errc::already_exists || detail_of(error, "missing") == "stream") throw already_so();
        throw;
    }
}

inline Json update_table(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "StreamSpecification", "BillingMode", "ProvisionedThroughput",
                           "AttributeDefinitions", "GlobalSecondaryIndexUpdates", "DeletionProtectionEnabled"}};
    const auto stream = stream_specification(request);
    if (stream && stream->enabled && !stream->view)
        throw invalid("If stream is being enabled then UpdateViewType is required");
    if (stream && !stream->enabled && stream->view) {
        throw invalid("If stream is being disabled, then UpdateViewType must not be specified");
    }
    const Table table = context.table(request);
    if (stream) {
        change_stream(context, table, *stream, request);
    } else {
        if (request.has("GlobalSecondaryIndexUpdates"))
            throw unsupported("The request member GlobalSecondaryIndexUpdates");
        refuse_deletion_protection(request);
        if (has_billing(request)) {
            table.set_metadata(with_billing(table.describe().metadata, request));
        } else if (!request.has("DeletionProtectionEnabled")) {
            throw validation("At least one of BillingMode, ProvisionedThroughput or StreamSpecification is required");
        }
    }
    return tagged_value("TableDescription", table_to_wire(context, table.describe(), "UPDATING"));
}

}  // namespace weir::detail::dynamo
