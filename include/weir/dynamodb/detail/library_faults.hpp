#pragma once

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <utility>

#include <weir/dynamodb/detail/fault.hpp>

// The library's errors, in the service's words.

namespace weir::detail::dynamo {

inline Fault no_index(std::string_view index) {
    return validation(fmt::format("The table does not have the specified index: {}", index));
}

inline std::string_view detail_of(const Error& error, std::string_view name) {
    const auto found = error.details().find(name);
    return found == error.details().end() ? std::string_view{} : std::string_view{found->second};
}

/// The service's words for a refusal of the library, which its detail `rule` tells apart.
inline Fault fault_of_rule(const Error& error) {
    static constexpr auto wordings = std::to_array<std::pair<std::string_view, const char*>>({
        {"item_size", "Item size has exceeded the maximum allowed size"},
        {"nesting", "Nesting Levels have exceeded supported limits"},
        {"number_digits", "Attempting to store more than 38 significant digits in a Number"},
        {"number_overflow", "Number overflow. Attempting to store a number with magnitude larger than supported range"},
        {"number_underflow",
         "Number underflow. Attempting to store a number with magnitude smaller than supported range"},
        {"operand_missing", "The provided expression refers to an attribute that does not exist in the item"},
        {"operand_type", "An operand in the update expression has an incorrect data type"},
        {"path", "The document path provided in the update expression is invalid for update"},
        {"start_key", "The provided starting key is invalid: The provided key element does not match the schema"},
        {"start_key_partition", "The provided starting key is outside query boundaries based on provided conditions"},
        {"start_key_range", "The provided starting key does not match the range key predicate"},
    });
    const std::string_view rule = detail_of(error, "rule");
    for (const auto& [name, wording] : wordings) {
        if (name == rule) return validation(wording);
    }
    const std::string_view attribute = detail_of(error, "attribute");
    const std::string_view index = detail_of(error, "index");
    if (rule == "key_update") {
        return invalid(fmt::format("Cannot update attribute {}. This attribute is part of the key", attribute));
    }
    if (rule == "no_index") return no_index(index);
    if (rule == "index_filling")
        return validation(fmt::format("Cannot read from backfilling global secondary index: {}", index));
    if (rule == "index_key_type") {
        return invalid(fmt::format("Type mismatch for Index Key {} Expected: {} Actual: {} IndexName: {}", attribute,
                                   detail_of(error, "expected"), detail_of(error, "actual"), index));
    }
    if (rule == "index_key_size") {
        return invalid(
            fmt::format("Size limit exceeded for Index Key {} Actual Size: {} Max Size: {} bytes IndexName: {}",
                        attribute, detail_of(error, "size"), detail_of(error, "limit"), index));
    }
    if (rule == "index_key_empty") {
        return validation(fmt::format(
            "One or more parameter values are not valid. A value specified for a secondary index key is not supported. "
            "The AttributeValue for a key attribute cannot contain an empty {} value. IndexName: {}, IndexKey: {}",
            detail_of(error, "expected") == "B" ? "binary" : "string", index, attribute));
    }
    return invalid(error.what());
}

/// What a failure of the library is called on the wire, where the operation has no word of its own for it.
inline Fault fault_of(const Error& error) {
    switch (error.code()) {
        case Errc::invalid_argument:
        case Errc::secret_detected:
            return fault_of_rule(error);
        case Errc::not_found:
            return not_found(fmt::format("Table: {} not found", detail_of(error, "table")));
        case Errc::already_exists:
            return {"ResourceInUseException", fmt::format("Table already exists: {}", detail_of(error, "table"))};
        case Errc::condition_failed:
            return {"ConditionalCheckFailedException", "The conditional request failed"};
        case Errc::idempotency_conflict:
            return {"IdempotentParameterMismatchException", "The ClientRequestToken was used for another request"};
        case Errc::iterator_expired:
            return {"ExpiredIteratorException", "Shard iterator has expired"};
        case Errc::trimmed:
            return {"TrimmedDataAccessException", "The data you are trying to access has been trimmed"};
        case Errc::history_changed:
            return validation("Invalid ShardIterator");
        case Errc::read_only:
        case Errc::foreign_writer:
            return {"AccessDeniedException", error.what()};
        case Errc::quota_exceeded:
            return {"LimitExceededException", error.what()};
        default:
            return {"InternalServerError", fmt::format("{}: {}", to_string(error.code()), error.what())};
    }
}

}  // namespace weir::detail::dynamo
