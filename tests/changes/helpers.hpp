#pragma once

#include <cstdint>
#include <string>
#include <vector>
#include <weir/changes.hpp>
#include <weir/changes/detail/item_values.hpp>
#include <weir/ledger/detail/bound_backend.hpp>

#include "support/database.hpp"

namespace weir::test::changes {

using Numbers = std::vector<std::int64_t>;

inline Json json(const char* text) { return Json::parse(text); }

inline Json key(const std::string& id) { return detail::tagged_value("id", id); }

inline Json item(const std::string& id, const Json& value) {
    Json made = key(id);
    made["v"] = value;
    return made;
}

inline Numbers seqs_of(const std::vector<ChangeRecord>& records) {
    Numbers seqs;
    for (const ChangeRecord& record : records) seqs.push_back(record.seq);
    return seqs;
}

inline Numbers from_to(std::int64_t first, std::int64_t last) {
    Numbers numbers;
    for (; first <= last; ++first) numbers.push_back(first);
    return numbers;
}

template <class Value>
std::vector<Value> all_of(const PagedView<Value>& view) {
    std::vector<Value> values;
    for (Value& value : view) values.push_back(std::move(value));
    return values;
}

/// The table "orders" in the namespace "shop", with a stream of one shard, under a clock that stands still.
struct Shop {
    Database db;
    ManualClock clock;
    ManualEngine engine = db.open(clock);
    TestScope scope = engine.scope("shop");
    Tables tables{scope};
    ChangeStreams streams{scope};
    Table orders = tables.create("orders", {.stream = StreamOptions{.shards = 1}});
    StreamId stream = orders.describe().latest_stream.value();
    std::string shard = streams.describe(stream).shards.at(0).id;

    [[nodiscard]] std::vector<ChangeRecord> records() const { return all_of(streams.records(stream)); }
    [[nodiscard]] ShardIterator at(const ShardStart& start = {}) const {
        return streams.iterator(stream, shard, start);
    }
    [[nodiscard]] detail::AnyPort port() const { return port_of(scope).erased(); }

    /// Puts the items "k1" to "kN" in one batch.
    void fill(int count, const Json& value = 0) const {
        auto batch = scope.batch();
        for (int i = 1; i <= count; ++i) batch.add(orders.putting(item("k" + std::to_string(i), value)));
        batch.commit();
    }
};

}  // namespace weir::test::changes
