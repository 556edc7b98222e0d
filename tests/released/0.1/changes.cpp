// Tables and their change streams.

#include <chrono>

#include <weir/changes.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

template <class Backend>
void tables(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::Tables all{shop};
    const weir::Table orders = all.create("orders", {.partition_key = {"id"},
                                                     .sort_key = weir::KeyAttribute{"n", weir::KeyType::number},
                                                     .item_bytes_max = 4096,
                                                     .metadata = 1});
    const weir::Json key{{"id", "a"}, {"n", 1}};
    const weir::Json other{{"id", "b"}, {"n", 1}};
    weir::Json item = key;
    item.update({{"total", weir::exact_number("40")},
                 {"blob", weir::binary_value("x")},
                 {"tags", weir::string_set({"p", "q"})}});
    const weir::ItemOptions if_new{.condition = {.absent = {"id"}}};
    CHECK(orders.put(item, if_new).version == 1 && !orders.put(item).changed);
    REFUSED(condition_failed, orders.put(item, if_new));
    REFUSED(already_exists, all.create("orders"));
    const weir::ItemUpdate update{.set = {{"paid", true}},
                                  .set_if_absent = {{"by", "ann"}},
                                  .add = {{"total", 2}},
                                  .discard = {{"tags", weir::string_set({"p"})}},
                                  .remove = {"blob"}};
    const weir::ItemReceipt receipt = orders.update(key, update,
                                                    {.condition = {.present = {"blob"}, .equals = {{"total", 40}}},
                                                     .idempotency_key = "once",
                                                     .return_items = true});
    CHECK(receipt.old_item == item && receipt.new_item == orders.get(key).value() && !receipt.replayed);
    CHECK(receipt.new_item.at("total") == 42 && receipt.new_item.at("tags") == weir::string_set({"q"}));
    CHECK(receipt.new_item.at("by") == "ann" && !receipt.new_item.contains("blob"));

    const weir::BatchMember put = orders.putting(other);
    weir::Batch<Backend, weir::JsonCodec> batch = shop.batch();
    batch.add(put).add(orders.checking(key, {{"paid"}})).commit();
    CHECK(count(orders.items({.limit = 1})) == 2 && orders.scan({.max_bytes = 4096}).items.size() == 2);
    shop.batch().add(orders.removing(other)).add(orders.updating(key, {.add = {{"total", 1}}})).commit();
    CHECK(!orders.get(other) && orders.in(shop.with_timeout(1min)).remove(key).changed);

    orders.set_metadata(2);
    const weir::TableDescription description = all.open("orders").describe();
    CHECK(description.name == orders.name() && description.keys == orders.keys() && description.metadata == 2);
    CHECK(count(all.all({.prefix = "ord"})) == 1 && all.find("orders"));
    all.remove("orders");
    REFUSED(not_found, all.open("orders"));
}

template <class Backend>
void change_streams(const Database<Backend>& db) {
    const weir::ManualClock clock;
    const weir::Scope<Backend> shop = db.open(clock);
    const weir::Table orders = weir::Tables{shop}.create("orders");
    const weir::StreamId id = orders.enable_stream({weir::StreamView::new_and_old_images, 1, 48h});
    orders.put({{"id", "a"}, {"total", 1}});
    orders.put({{"id", "a"}, {"total", 2}});
    orders.remove({{"id", "a"}});

    const weir::ChangeStreams reader{shop, {.iterator_lifetime = 1min}};
    CHECK(reader.list({.table = "orders", .limit = 10}).streams == std::vector{id} && id.account == "shop");
    const weir::StreamDescription description = reader.describe(id);
    CHECK(description.enabled && description.retention == 48h && description.shards.size() == 1);
    const std::string shard = description.shards.at(0).id;
    const auto from = [&](const weir::ShardStart& start) {
        return reader.read(reader.iterator(id, shard, start)).records.size();
    };
    CHECK(from(weir::ShardStart::trim_horizon()) == 3 && from(weir::ShardStart::latest()) == 0);
    CHECK(from(weir::ShardStart::at(2)) == 2 && from(weir::ShardStart::after(2)) == 1);
    CHECK(from(weir::ShardStart::at_time(clock.now())) == 3);

    const weir::ShardIterator start = reader.iterator(id, shard);
    const weir::RecordPage page = reader.read(start, {.limit = 2, .max_bytes = 4096, .accept_loss = false});
    const weir::ChangeRecord& record = page.records.at(1);
    CHECK(page.head_seq == 3 && record.seq == 2 && record.event == weir::ItemEvent::modify && record.shard == shard);
    CHECK(record.old_image.at("total") == 1 && record.new_image.at("total") == 2 && record.keys.at("id") == "a");
    CHECK(weir::follow(shop, page.next.value(), {}, {.timeout = 1min}).records.at(0).event == weir::ItemEvent::remove);
    CHECK(start == weir::ShardIterator{start} && description.shards == reader.describe(id).shards);
    clock.advance(2min);
    REFUSED(iterator_expired, reader.read(start));

    const std::string child = orders.roll_over(shard);
    CHECK(orders.split_shard(child).size() == 2 && reader.describe(id).shards.at(1).parent == shard);
    CHECK(orders.disable_stream() == id && count(reader.records(id)) == 3);
}

void check_changes() {
    EVERYWHERE(tables);
    EVERYWHERE(change_streams);
}

}  // namespace released
