#pragma once

#include "faults/harness.hpp"
#include "faults/model.hpp"

// The model's requests as calls of the library, and their results in the model's words.
namespace weir::test::model {

inline std::string told(const MemberReceipt& receipt) { return fmt::format(" {}", receipt.seq + receipt.version); }

inline Batch<AnyBackend, JsonCodec> batch_of(const TestScope& scope, const Request& request) {
    auto batch = scope.batch();
    for (const auto& [type, name, values, expected, fence, lease] : request.writes) {
        const WriteOptions guarded{.fence = fence, .lease = lease};
        if (type == Write::Type::create) batch.create("note", name, values[0], guarded);
        if (type == Write::Type::update) batch.update("note", name, values[0], expected.value_or(0), guarded);
        if (type == Write::Type::remove) batch.remove("note", name, {expected, fence, {}, lease});
        if (type != Write::Type::append) continue;
        batch.append(name, values[0], {.expected_seq = expected, .fence = fence, .lease = lease});
    }
    if (request.observed) batch.observe(*request.observed);
    if (request.key) batch.idempotency_key(*request.key);
    return batch;
}

/// Takes the most specific call that can express the request.
inline std::string commit(const TestScope& scope, const Request& request) {
    const auto& [type, name, values, expected, fence, lease] = request.writes.front();
    const WriteOptions guarded{.fence = fence, .lease = lease};
    std::string outcome;
    if (request.writes.size() > 1 || (request.key && type != Write::Type::append)) {
        for (const MemberReceipt& receipt : batch_of(scope, request).commit().members) outcome += told(receipt);
    } else if (type == Write::Type::append) {
        const AppendOptions options{
            .expected_seq = expected, .fence = fence, .lease = lease, .idempotency_key = request.key};
        for (const Receipt& receipt :
             scope.append_many(name, std::vector<Json>(values.begin(), values.end()), options)) {
            outcome += told({.seq = receipt.seq});
        }
    } else if (type == Write::Type::create) {
        outcome = told({.version = scope.create("note", name, values[0], guarded).version});
    } else if (type == Write::Type::update) {
        outcome = told({.version = scope.update("note", name, values[0], expected.value_or(0), guarded).version});
    } else {
        outcome = told({.version = scope.remove("note", name, {expected, fence, {}, lease}).version});
    }
    return outcome;
}

inline std::string told(const Page<Json>& page) {
    std::string text;
    for (const auto& entry : page.entries)
        text += fmt::format("{}={} ", entry.seq, entry.erased ? "-1" : entry.record.dump());
    return text +
           fmt::format("head {} next {}", page.head_seq, page.next_after.value_or(page.next_before.value_or(-1)));
}

inline std::string told(const Change& change) {
    return fmt::format("{}{} {} v{} ={}", change.stream, change.key, change.seq, change.document_version,
                       change.deleted || change.erased ? "-1" : change.bytes);
}

inline std::string told(const Namespace& state, const FeedItem& item) {
    const std::optional<int> value = item.seq == 0 ? item.value : state.streams.at(item.name).at(item.seq);
    return fmt::format("{} {} v{} ={}", item.name, item.seq, item.version, value.value_or(-1));
}

}  // namespace weir::test::model
