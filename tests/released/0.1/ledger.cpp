// Streams, documents, batches, leases, lent transactions and the feed.

#include <chrono>
#include <stop_token>
#include <vector>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

template <class Backend>
void streams(const Database<Backend>& db) {
    const weir::StreamEngine<Backend> engine{db.options()};
    const typename weir::StreamEngine<Backend>::Scope shop = engine.scope("shop");
    const weir::AppendOptions options{
        .expected_seq = 1, .kind = "placed", .tags = {"new"}, .headers = {{"by", "ann"}}, .idempotency_key = "once"};
    const weir::Receipt first = shop.append("order", {{"total", 42}}, options);
    CHECK(first.seq == 1 && shop.append("order", {{"total", 42}}, options) == first);
    REFUSED(idempotency_conflict, shop.append("order", 0, options));
    REFUSED(seq_conflict, shop.append("order", 0, {1}));
    const std::vector<typename weir::Scope<Backend>::Record> steps{"packed", "shipped"};
    CHECK(shop.append_many("order", steps).at(1).seq == 3);
    engine.scope().append("other", 1);

    const weir::Page<weir::Json> page = shop.read("order", {.limit = 2, .max_bytes = 4096});
    const weir::Entry<weir::Json>& entry = page.entries.at(0);
    CHECK(page.head_seq == 3 && page.floor_seq == 1 && page.next_after == 2 && !page.loss);
    CHECK(entry.id == first.id && entry.created_at == first.created_at && entry.record.at("total") == 42);
    CHECK(entry.kind == "placed" && entry.encoding == "json" && entry.tags == options.tags && !entry.erased);
    CHECK(entry.headers == options.headers && page.entries.at(1).kind == "observation");
    CHECK(shop.read_backwards("order", {.before = 3, .limit = 1}).next_before == 2);
    CHECK(count(shop.entries("order", {1, 1})) == 2 && shop.entries_backwards("order").begin()->seq == 3);
    CHECK(shop.stat("order", {.recount = true}) == shop.stat("order") && shop.stat("order").count == 3);
    CHECK(shop.list_streams({.prefix = "ord"}).streams.at(0).head_seq == 3 && count(shop.streams({"", "order"})) == 0);
    CHECK(shop.annotate("order", 1, "seen", 0) == 1 && shop.annotation("order", 1).value == "seen");
    CHECK(weir::follow(shop, "order", {.after = 2}).entries.size() == 1);
    CHECK(weir::follow(shop, "order", {.after = 3}, {.timeout = 1ms, .poll_interval = 1ms}).entries.empty());
    CHECK(shop.name() == "shop" && *engine.namespaces().begin() == "local" && count(engine.namespaces()) == 2);
    CHECK(engine.backend().traits().single_writer == (db.dbms == Dbms::sqlite));

    const std::stop_source stop;
    CHECK(shop.with_stop(stop.get_token()).with_timeout(weir::Duration::max()).stat("order").head_seq == 3);
    std::stop_source{stop}.request_stop();
    REFUSED(cancelled, shop.with_stop(stop.get_token()).append("order", 0));
    REFUSED(read_only, shop.read_only().append("order", 0));
    REFUSED(invalid_argument, engine.scope("no spaces"));
}

template <class Backend>
void documents(const Database<Backend>& db) {
    const weir::ManualClock clock;
    const weir::Scope<Backend> shop = db.open(clock);
    const weir::DocumentReceipt made =
        shop.create("stock", "tea", {{"until", "2030-01-01T00:01:00Z"}}, {.tags = weir::Tags{"dry"}});
    const weir::Document tea = shop.get("stock", "tea").value();
    CHECK(made == weir::DocumentReceipt{tea.id, 1, clock.now()} && tea.tags == weir::Tags{"dry"});
    REFUSED(key_conflict, shop.create("stock", "tea", 0));
    REFUSED(version_conflict, shop.update("stock", "tea", 0, 2));
    REFUSED(stream_write_not_found, shop.remove("stock", "cup"));

    const weir::Fence live{.kind = "stock", .key = "tea", .version = 1, .id = tea.id, .live_until = "until"};
    const weir::Fence gone{"stock", "tea", weir::absent};
    CHECK(shop.append("log", 1, {.fence = live}).seq == 1);
    REFUSED(fence_conflict, shop.append("log", 2, {.fences = std::vector{gone}}));
    REFUSED(identity_conflict,
            shop.create("stock", "cup", 0, {.fence = weir::Fence{"stock", "tea", 1, shop.append("log", 2).id}}));

    const weir::Lease lease = shop.acquire("job", "ann", 30s);
    REFUSED(lease_held, shop.acquire("job", "bob", 30s));
    CHECK(shop.renew(lease, 40s).expires_at == clock.now() + 40s && lease.holder == "ann" && lease.name == "job");
    CHECK(shop.create("price", "tea", 450, {.lease = lease}).version == 1);
    REFUSED(key_ambiguous, shop.find("tea"));
    clock.advance(2min);
    REFUSED(expired, shop.append("log", 3, {.fence = live}));
    const weir::Lease next = shop.acquire("job", "bob", 30s);
    REFUSED(lease_lost, shop.append("log", 3, {.lease = lease}));
    CHECK(next.token > lease.token && shop.release(next) && !shop.release(lease));

    CHECK(shop.update("stock", "tea", 9, 1).version == 2);
    shop.remove("price", "tea", {.expected_version = 1});
    CHECK(shop.find("tea").value().doc == 9 && !shop.get("price", "tea"));
    CHECK(shop.list_documents("stock").documents.at(0).key == "tea" && count(shop.documents("stock", {"t"})) == 1);
}

template <class Backend>
void batches(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::Lease lease = shop.acquire("job", "ann", 1h);
    shop.batch().create("k", "a", 1).create("k", "b", 1).commit();
    weir::Batch<Backend, weir::JsonCodec> batch = shop.batch();
    batch.append("log", 1).create("k", "c", 1).update("k", "a", 2, 1).remove("k", "b");
    batch.fence({"k", "a", 1}).observe({"k", "z", weir::absent}).under(lease).idempotency_key("once");
    const weir::BatchReceipt first = batch.commit();
    CHECK(!first.replayed && first.members.at(0).seq == 1 && first.members.at(2).version == 2);
    const weir::Outcome<weir::BatchReceipt> again = shop.batch()
                                                        .append("log", 1)
                                                        .create("k", "c", 1)
                                                        .update("k", "a", 2, 1)
                                                        .remove("k", "b")
                                                        .fence({"k", "a", 1})
                                                        .observe({"k", "z", weir::absent})
                                                        .under(lease)
                                                        .idempotency_key("once")
                                                        .try_commit();
    CHECK(again && again->replayed && (*again).members == first.members && again.value().replayed);

    const weir::Error refused = shop.batch().append("log", 2).create("k", "c", 1).try_commit().error();
    CHECK(refused.code() == weir::Errc::key_conflict && refused.details().at("member") == "1");
    CHECK(refused.disposition() == weir::Disposition::not_committed && !refused.retryable());
    const std::vector<weir::Outcome<weir::MemberReceipt>> each =
        shop.batch().create("k", "c", 1).append("log", 2).commit_each();
    CHECK(each.at(0).error().code() == weir::Errc::key_conflict && each.at(1)->seq == 2);
    REFUSED(key_conflict, each.at(0).value());
}

template <class Backend>
void lent_sessions(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const auto session = db.session();
    soci::session& sql = *session;
    sql << "create table " + db.own_table + " (n integer)";
    REFUSED(no_transaction, shop.in(sql).append("outbox", 0));
    for (const int n : {1, 2, 4}) {
        soci::transaction tx{sql};
        sql << "insert into " + db.own_table + " values (:n)", soci::use(n);
        const weir::LentScope<Backend> lent = shop.in(sql);
        lent.append("outbox", n);
        const weir::Scope<Backend>& plain = lent;
        CHECK(plain.read_backwards("outbox").entries.at(0).record == n);
        if (n == 1) lent.with_timeout(30s).with_stop({}).template with<weir::BytesCodec>().commit(tx);
        if (n == 2) tx.rollback();
        if (n == 4) tx.commit();
    }
    int sum = 0;
    sql << "select sum(n) from " + db.own_table, soci::into(sum);
    CHECK(sum == 5 && shop.stat("outbox").head_seq == 2);
}

template <class Backend>
void feeds(const Database<Backend>& db) {
    const weir::Scope<Backend> shop = db.open();
    const weir::Feed feed{shop};
    shop.batch().append("a", 1).append("a", 2, {.kind = "paid"}).commit();
    shop.create("k", "b", 3);
    const weir::FeedPage page = feed.read(feed.oldest(), {.limit = 10, .max_bytes = 4096, .accept_loss = true});
    CHECK(page.caught_up && page.losses.empty() && page.cursor.version() == 2 && page.cursor.version_complete());
    const weir::Change& entry = page.changes.at(0);
    CHECK(entry.type == weir::ChangeType::entry && entry.version == 1 && !entry.ends_version && entry.stream == "a");
    CHECK(entry.record() == 1 && entry.record<weir::JsonTextCodec>() == "1" && entry.bytes == "1");
    CHECK(page.changes.at(2).key == "b" && page.changes.at(2).document_version == 1);
    CHECK(count(feed.changes()) == 3 && count(feed.changes(entry.cursor)) == 2 &&
          count(feed.changes(feed.after(1))) == 1);
    CHECK(count(feed.changes({}, {.filter = {"a", {"paid"}, {weir::ChangeType::entry}}})) == 1);
    CHECK(weir::follow(feed, weir::FeedCursor{}).changes.size() == 3);
    CHECK(weir::follow(feed, feed.now(), {}, {1ms}).changes.empty() && feed.read().changes.size() == 3);
    const std::string text = page.cursor.to_string();
    CHECK(weir::FeedCursor::parse(text) == page.cursor && weir::to_string(page.cursor) == text);
    CHECK(prints(page.cursor, text));
    const Database<Backend> other{db.dbms};
    REFUSED(history_changed, weir::Feed<Backend>{other.open()}.read(page.cursor));
}

void opening(const Database<weir::Sqlite>& file) {
    const Place server{Dbms::postgres};
    weir::Sqlite::Options sqlite{file.sqlite().path, "own_", false, false, 2, weir::Durability::relaxed, 30s};
    weir::Postgres::Options postgres{server.postgres().uri,     server.name, false, false, 2,
                                     weir::Durability::relaxed, true,        30s};
    REFUSED(not_found, weir::Sqlite{sqlite});
    REFUSED(not_found, weir::Postgres{postgres});
    sqlite.create = postgres.create = true;
    const weir::StreamEngine<weir::Sqlite> on_file{sqlite};
    const weir::StreamEngine<weir::Postgres> on_server{postgres};
    CHECK(on_file.scope().append("a", 1).seq == 1 && on_server.scope().append("a", 1).seq == 1);
    sqlite.read_only = postgres.read_only = true;
    CHECK(weir::Sqlite{sqlite}.traits().read_only && weir::Postgres{postgres}.traits().read_only);
    CHECK(weir::StreamEngine<weir::Sqlite>{{.path = ":memory:"}}.scope().append("a", 1).seq == 1);
    CHECK(contains(weir::Sqlite::schema_script(), "weir_entries") && contains(weir::Sqlite::schema_script("x_"), "x_"));
    CHECK(contains(weir::Postgres::schema_script(), "weir") && contains(weir::Postgres::schema_script("own"), "own"));
}

void check_ledger() {
    EVERYWHERE(streams);
    EVERYWHERE(documents);
    EVERYWHERE(batches);
    EVERYWHERE(lent_sessions);
    EVERYWHERE(feeds);
    run<weir::Sqlite>("opening", Dbms::sqlite, opening);
}

}  // namespace released
