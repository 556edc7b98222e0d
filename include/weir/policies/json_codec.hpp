#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include <weir/core/limits.hpp>
#include <weir/policies/codec.hpp>

namespace weir {

/// The type of JSON records and of documents.
using Json = nlohmann::json;

/// Stores any JSON value, `null` included, as compact text.
struct JsonCodec {
    using Record = Json;

    static Encoded encode(const Record& record, const Limits& limits);
    static Record decode(const Encoded& stored);
};

/// Stores JSON text as it was typed, once it is known to be well formed. JsonCodec reads what this writes.
struct JsonTextCodec {
    using Record = std::string;

    static Encoded encode(const Record& record, const Limits& limits);
    static Record decode(Encoded stored);
};

}  // namespace weir
