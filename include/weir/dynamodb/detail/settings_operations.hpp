#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/context.hpp>

// A table's tags and its time to live.

namespace weir::detail::dynamo {

inline TableTags tags_from_wire(const Json::array_t& given) {
    TableTags tags;
    for (const Json& element : given) {
        const Members tag{element, {"Key", "Value"}};
        if (!tags.emplace(text_of(tag.required("Key")), text_of(tag.required("Value"))).second) {
            throw invalid("Duplicate Tag Keys provided as input");
        }
    }
    return tags;
}

/// The table that the request's `ResourceArn` names.
inline Table tagged_table(const Context& context, const Members& request) {
    const std::string arn = request.text("ResourceArn").value_or("");
    const auto field = split_text(arn, ':', 6);
    const bool names_a_table =
        field.size() == 6 && field[0] == "arn" && field[5].starts_with("table/") && is_table_name(field[5].substr(6));
    if (names_a_table && field[4] != context.port.ns) throw access_denied();
    if (!names_a_table || arn != context.table_arn(field[5].substr(6))) {
        throw validation(
            fmt::format("Invalid TableArn: Invalid ResourceArn provided as input {}", cut_text(arn, 1'283)));
    }
    std::optional<Table> table = context.tables().find(context.permitted_table(arn));
    if (!table) throw not_found(fmt::format("ResourceArn: {} not found", arn));
    return std::move(*table);
}

inline Json tag_resource(const Context& context, const Json& body) {
    const Members request{body, {"ResourceArn", "Tags"}};
    const TableTags tags = tags_from_wire(list_of(request.required("Tags")));
    if (tags.empty()) throw validation("Atleast one Tag needs to be provided as Input.");
    tagged_table(context, request).change_tags(tags);
    return Json::object();
}

inline Json untag_resource(const Context& context, const Json& body) {
    const Members request{body, {"ResourceArn", "TagKeys"}};
    std::vector<std::string> names;
    for (const Json& name : list_of(request.required("TagKeys"))) names.push_back(text_of(name));
    if (names.empty()) throw validation("Atleast one Tag Key needs to be provided as Input.");
    tagged_table(context, request).change_tags({}, names);
    return Json::object();
}

/// All tags fit one page, so no `NextToken` is given out or taken.
inline Json list_tags_of_resource(const Context& context, const Json& body) {
    const TableDescription table = tagged_table(context, Members{body, {"ResourceArn"}}).describe();
    Json tags = Json::array();
    for (const auto& [name, value] : table.tags) tags.emplace_back(tagged_value("Key", name))["Value"] = value;
    return tagged_value("Tags", std::move(tags));
}

inline Json update_time_to_live(const Context& context, const Json& body) {
    const Members request{body, {"TableName", "TimeToLiveSpecification"}};
    const std::string name = context.table_name(request);
    const Json& given = request.required("TimeToLiveSpecification");
    const Members wanted{given, {"Enabled", "AttributeName"}};
    const auto enabled = wanted.boolean("Enabled");
    const auto attribute = wanted.text("AttributeName");
    Constraints constraints;
    constraints.present("timeToLiveSpecification.enabled", enabled.has_value());
    constraints.present("timeToLiveSpecification.attributeName", attribute.has_value());
    constraints.length("timeToLiveSpecification.attributeName", attribute, 1, 255);
    constraints.check();
    const Table table = context.tables().open(name);
    const std::optional<std::string> active = table.describe().time_to_live;
    if (active && active != attribute) {
        throw validation("TimeToLive is active on a different AttributeName: current AttributeName is " + *active);
    }
    if (active.has_value() == enabled) {
        throw validation(fmt::format("TimeToLive is already {}", active ? "enabled" : "disabled"));
    }
    table.set_time_to_live(active ? std::nullopt : attribute);
    return tagged_value("TimeToLiveSpecification", given);
}

inline Json describe_time_to_live(const Context& context, const Json& body) {
    const std::optional<std::string> active = context.table(Members{body, {"TableName"}}).describe().time_to_live;
    Json described = tagged_value("TimeToLiveStatus", active ? "ENABLED" : "DISABLED");
    if (active) described["AttributeName"] = *active;
    return tagged_value("TimeToLiveDescription", std::move(described));
}

}  // namespace weir::detail::dynamo
