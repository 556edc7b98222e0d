#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>

#include <weir/dynamodb/detail/table_operations.hpp>

// UpdateTable. It takes effect at once, except that housekeeping fills a new index.

namespace weir::detail::dynamo {

inline void require_index_attributes(const Members& index, const AttributeTypes& types) {
    if (are_defined(key_names(index), types)) return;
    throw invalid("AttributeDefinitions is not specified for index: " + index_name(index));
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
    if (request.has("GlobalSecondaryIndexUpdates")) {
        for (const Json& change : request.list("GlobalSecondaryIndexUpdates")) {
            const auto [action, content] = only_member(change, {"Create", "Update", "Delete"});
            if (action == "Create")
                require_index_attributes(index_members(*content, false), attribute_definitions(request));
        }
        throw invalid("You cannot create or delete index while changing stream status");
    }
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

/// All that one request does to a table's indexes and its billing. It is checked whole before any of it is done.
struct TableChanges {
    Json metadata = Json();
    std::optional<IndexSchema> created{};
    std::optional<std::string> deleted{};
};

inline Fault index_exists() { return invalid("Attempting to create an index which already exists"); }

inline void plan_index_change(TableChanges& changes, const TableDescription& table, const Members& request,
                              std::string_view action, const Members& given) {
    const std::string name = index_name(given);
    if (action != "Update" && (changes.created || changes.deleted)) {
        throw Fault{
            "LimitExceededException",
            "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table"};
    }
    const IndexSchema* present = index_named(table, name);
    if (action == "Create") {
        const AttributeTypes types = attribute_definitions(request);
        require_index_attributes(given, types);
        if (present != nullptr) throw index_exists();
        for (const auto& [attribute, type] : types_in_use(table.keys, index_schemas(table))) {
            if (!types.contains(attribute) || types.at(attribute) == type) continue;
            throw invalid(
                fmt::format("Attributes cannot be redefined. Existing type of {}: {}", attribute, type_name(type)));
        }
        changes.created = index_from_wire(given, types, false);
        take_index_billing(changes.metadata, name, given.find("ProvisionedThroughput"));
    } else if (present == nullptr || present->local) {
        throw not_found(fmt::format("Index {} for table {}", name, table.name));
    } else if (action == "Update") {
        take_index_billing(changes.metadata, name, &given.required("ProvisionedThroughput"));
    } else {
        changes.deleted = name;
        forget_index_billing(changes.metadata, name);
    }
}

inline void change_indexes_and_billing(const Table& table, const Members& request) {
    const TableDescription described = table.describe();
    TableChanges changes{.metadata = described.metadata};
    take_billing(changes.metadata, request);
    std::set<std::string> named;
    for (const Json& change : request.list("GlobalSecondaryIndexUpdates")) {
        const auto [action, content] = only_member(change, {"Create", "Update", "Delete"});
        const Members given = index_members(*content, false);
        if (!named.insert(index_name(given)).second) {
            throw invalid("Only one global secondary index update per index is allowed simultaneously. Index: " +
                          index_name(given));
        }
        plan_index_change(changes, described, request, action, given);
    }
    try {
        if (changes.created) table.add_index(*changes.created);
    } catch (const Error& error) {
        throw error.code() == Errc::already_exists ? index_exists() : fault_of(error);
    }
    if (changes.deleted) table.drop_index(*changes.deleted);
    if (changes.metadata != described.metadata) table.set_metadata(changes.metadata);
}

inline Json update_table(const Context& context, const Json& body) {
    const Members request{body,
                          {"TableName", "StreamSpecification", "BillingMode", "ProvisionedThroughput",
                           "AttributeDefinitions", "GlobalSecondaryIndexUpdates", "DeletionProtectionEnabled"}};
    const auto stream = stream_specification(request);
    if (stream && stream->enabled && !stream->view) {
        throw invalid("If stream is being enabled then UpdateViewType is required");
    }
    if (stream && !stream->enabled && stream->view) {
        throw invalid("If stream is being disabled, then UpdateViewType must not be specified");
    }
    const Table table = context.table(request);
    if (stream) {
        change_stream(context, table, *stream, request);
    } else if (has_billing(request) || !request.list("GlobalSecondaryIndexUpdates").empty() ||
               request.has("DeletionProtectionEnabled")) {
        require_defaults(request);
        change_indexes_and_billing(table, request);
    } else {
        throw validation(
            "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, GlobalSecondaryIndexUpdates or "
            "SSESpecification or ReplicaUpdates is required");
    }
    return tagged_value("TableDescription", table_to_wire(context, table.describe(), table.size(), "UPDATING"));
}

}  // namespace weir::detail::dynamo
