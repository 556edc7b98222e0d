#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <weir/core/time.hpp>

namespace weir {

/// Where the handler says it is, and what the streams that it enables are like.
struct DynamoDbOptions {
    std::string region = "us-east-1";
    std::string partition = "aws";
    std::size_t shards = 4;
    Duration retention = std::chrono::hours{24};
    Duration iterator_lifetime = std::chrono::minutes{15};
};

/// Says whether the caller may run an operation, such as "GetRecords", on the resource with this ARN.
using DynamoDbAuthorizer = std::function<bool(std::string_view operation, std::string_view arn)>;

}  // namespace weir
