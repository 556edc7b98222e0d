#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <weir/dynamodb/detail/context.hpp>

// Billing means nothing here. It is checked as the service checks it, and kept in a table's metadata to be echoed.

namespace weir::detail::dynamo {

inline constexpr const char* billing_key = "dynamodb_billing";
inline constexpr const char* index_billing_key = "dynamodb_index_billing";

inline bool has_billing(const Members& request) {
    return request.has("BillingMode") || request.has("ProvisionedThroughput");
}

/// As a description shows it. `given` is null for none.
inline Json throughput_from_wire(const Json* given) {
    constexpr std::int64_t units_max = 1'000'000'000'000;
    Json echoed = tagged_value("NumberOfDecreasesToday", 0);
    echoed["ReadCapacityUnits"] = echoed["WriteCapacityUnits"] = 0;
    if (given == nullptr) return echoed;
    const Members throughput{*given, {"ReadCapacityUnits", "WriteCapacityUnits"}};
    Constraints constraints;
    for (const char* name : {"WriteCapacityUnits", "ReadCapacityUnits"}) {
        const std::string member = "provisionedThroughput." + model_name(name);
        const auto units = throughput.integer(name);
        if (!units) constraints.add(member, "not be null", "Value null");
        constraints.range(member, units, 1);
        if (units > units_max) throw validation(fmt::format("Given value {} for {} is out of bounds", *units, name));
        echoed[name] = units.value_or(0);
    }
    constraints.check();
    return echoed;
}

/// The object of this name, or an empty one: the metadata is the application's, and may hold anything.
inline Json object_in(const Json& metadata, const std::string& name) {
    const auto found = metadata.find(name);
    return found != metadata.end() && found->is_object() ? *found : Json::object();
}

/// Null for a table that was given none.
inline Json billing_mode(const Json& metadata) {
    return object_in(object_in(metadata, billing_key), "BillingModeSummary")["BillingMode"];
}

inline void keep_in_metadata(Json& metadata, const char* name, Json value) {
    if (!metadata.is_null() && !metadata.is_object()) throw unsupported("Billing on a table with such metadata");
    metadata[name] = std::move(value);
}

inline void take_billing(Json& metadata, const Members& request) {
    if (!has_billing(request)) return;
    const Json* throughput = request.find("ProvisionedThroughput");
    const std::string mode = request.choice("BillingMode", {"PROVISIONED", "PAY_PER_REQUEST"}, "PROVISIONED");
    Json billing = tagged_value("ProvisionedThroughput", throughput_from_wire(throughput));
    if (mode == "PAY_PER_REQUEST" && throughput != nullptr) {
        throw invalid(
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST");
    }
    if (mode == "PROVISIONED" && throughput == nullptr) {
        throw invalid(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED");
    }
    billing["BillingModeSummary"]["BillingMode"] = mode;
    keep_in_metadata(metadata, billing_key, std::move(billing));
    if (mode == "PAY_PER_REQUEST") metadata.erase(index_billing_key);
}

/// For a global index that is made or changed. `throughput` is null for none.
inline void take_index_billing(Json& metadata, const std::string& index, const Json* throughput) {
    const Json mode = billing_mode(metadata);
    if (throughput == nullptr) {
        if (mode == "PROVISIONED") throw invalid("ProvisionedThroughput must be specified for index: " + index);
        return;
    }
    Json all = object_in(metadata, index_billing_key);
    all[index] = throughput_from_wire(throughput);
    if (mode == "PAY_PER_REQUEST") {
        throw invalid(fmt::format(
            "ProvisionedThroughput should not be specified for index: {} when BillingMode is PAY_PER_REQUEST", index));
    }
    keep_in_metadata(metadata, index_billing_key, std::move(all));
}

inline void forget_index_billing(Json& metadata, const std::string& index) {
    if (object_in(metadata, index_billing_key).contains(index)) metadata[index_billing_key].erase(index);
}

inline Json index_throughput(const Json& metadata, const std::string& index) {
    return object_in(metadata, index_billing_key).value(index, throughput_from_wire(nullptr));
}

}  // namespace weir::detail::dynamo
