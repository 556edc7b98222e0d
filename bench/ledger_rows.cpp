#include <fstream>

#include <weir/codecs.hpp>
#include <weir/simdjson.hpp>

#include "postgres_client.hpp"
#include "subject.hpp"

namespace weir::bench {
namespace {

std::size_t stored_entries(const BytesScope& scope) {
    std::size_t total = 0;
    for (const StreamInfo& stream : scope.streams())
        total += static_cast<std::size_t>(scope.stat(stream.stream, {.recount = true}).count);
    return total;
}

void measure_view(const Subject& s) {
    const Database db{s};
    const BytesScope scope = db.open();
    const auto client = std::make_shared<Client>(s.places.postgres);
    client->prepare(
        fmt::format("INSERT INTO {}.records (stream, kind, record) VALUES ($1, 'Event', $2)", db.options().schema));
    const auto call = [=](std::size_t thread, std::size_t turn) {
        client->execute({stream_name(stream_of(thread, turn)), event(turn)});
        return std::size_t{1};
    };
    s.harness.compare({.key = s.key("sql.append"), .against = "Message DB", .target = 0.8},
                      numbered(scope, {.call = call}), message_db_append(s.places, 1, 1));
}

void measure_appends(const Subject& s) {
    if (s.is_postgres && s.wants("sql.append")) measure_view(s);
    const Database db{s};
    const Database other{s};
    if (s.wants("append.1")) {
        const auto rates =
            s.harness.rates({append_load({db.open()}, 1), s.floor(FloorWork::append), append_load({other.open()}, 1, 1),
                             s.is_postgres ? message_db_append(s.places, 1, 1) : Load{},
                             s.is_postgres ? pgq_append(s.places, 1) : Load{}});
        if (s.is_postgres) s.harness.add({s.key("append.1"), rates[0], rates[3], "Message DB", 1.1});
        if (s.is_postgres) s.harness.add({s.key("append.1.pgq"), rates[0], rates[4], "PgQ"});
        s.harness.add({s.key(s.is_postgres ? "append.1.floor" : "append.1"), rates[0], rates[1], "the floor",
                       s.is_postgres ? 0 : 0.9});
        s.harness.add({s.key("append.1.hot"), rates[2], rates[0], "our 1,000 streams"});
    }
    if (!s.wants("append.32")) return;
    const Database third{s};
    const Database fourth{s};
    std::vector<BytesScope> engines;
    for (std::size_t i = 0; s.is_postgres && i < crowd; ++i) engines.push_back(fourth.open());
    const auto rates =
        s.harness.rates({append_load({db.open()}, crowd),
                         s.is_postgres ? message_db_append(s.places, crowd, 1) : redis_append(s.places, crowd),
                         append_load({other.open()}, 1), append_load({third.open()}, crowd, 1),
                         s.is_postgres ? append_load(engines, crowd) : Load{},
                         s.is_postgres ? message_db_append(s.places, crowd, crowd) : Load{},
                         s.is_postgres ? pgq_append(s.places, crowd) : Load{}});
    s.harness.add({s.key("append.32"), rates[0], rates[1],
                   s.is_postgres ? "Message DB, one category" : "Redis, 32 clients", s.is_postgres ? 7 : 1.0});
    s.harness.add({s.key("append.32.gain"), rates[0], rates[2], "our one writer", 3});
    s.harness.add({s.key("append.32.hot"), rates[3], rates[0], "our 1,000 streams"});
    if (!s.is_postgres) return;
    s.harness.add({s.key("append.32.categories"), rates[0], rates[5], "Message DB, 32 categories", 3.5});
    s.harness.add({s.key("append.32.pgq"), rates[0], rates[6], "PgQ"});
    s.harness.add({s.key("append.32conn"), rates[4], rates[1], "Message DB, one category", 2.5});
    s.harness.add({s.key("append.32conn.categories"), rates[4], rates[5], "Message DB, 32 categories", 1.2});
}

/// A row with a target against Message DB on PostgreSQL, and against the floor on SQLite.
void add_against_both(const Subject& s, const std::string& name, double ours, double floor, double message_db,
                      double target) {
    if (s.is_postgres) s.harness.add({s.key(name), ours, message_db, "Message DB", target});
    s.harness.add(
        {s.key(s.is_postgres ? name + ".floor" : name), ours, floor, "the floor", s.is_postgres ? 0 : target});
}

template <class Codec>
Load batch_of(const BytesScope& scope, std::vector<typename Codec::Record> records) {
    const auto call = [typed = scope.with<Codec>(), records = std::move(records)](std::size_t, std::size_t) {
        return typed.append_many("batch", records).size();
    };
    return numbered(scope, {.call = call});
}

std::vector<Json> parsed(const std::vector<std::string>& lines) {
    std::vector<Json> records;
    records.reserve(lines.size());
    for (const std::string& line : lines) records.push_back(Json::parse(line));
    return records;
}

Load fenced_load(const BytesScope& scope) {
    scope.create("head", "owner", 0);
    const auto heads = std::make_shared<std::vector<std::int64_t>>(stream_count);
    const auto call = [scope, heads](std::size_t, std::size_t turn) {
        auto batch = scope.batch();
        batch.fence({.kind = "head", .key = "owner", .version = 1});
        for (std::size_t i = 0; i < fenced_size; ++i) {
            const std::size_t stream = stream_of(i, turn);
            batch.append(stream_name(stream), event(i), {.expected_seq = ++(*heads)[stream]});
        }
        return batch.commit().members.size();
    };
    return numbered(scope, {.call = call});
}

void measure_batches(const Subject& s) {
    const Database db{s};
    if (s.wants("batch")) {
        const auto rates = s.harness.rates(
            {batch_load(db.open()), s.floor(FloorWork::batch), s.is_postgres ? message_db_batch(s.places) : Load{}});
        add_against_both(s, "batch", rates[0], rates[1], rates[2], s.is_postgres ? 6 : 0.8);
    }
    if (s.is_postgres && s.wants("fenced")) {
        const auto rates = s.harness.rates({fenced_load(Engine{db.options()}.scope("alone")),
                                            message_db_fenced(s.places, Statements::one),
                                            message_db_fenced(s.places, Statements::pipelined)});
        s.harness.add({s.key("fenced"), rates[0], std::max(rates[1], rates[2]), "Message DB, ten to a commit", 1.3});
    }
    if (!s.wants("write")) return;
    std::ifstream file{WEIR_SOURCE_DIR "/docs/examples/data/earthquakes.jsonl"};
    std::vector<std::string> quakes(batch_size);
    for (std::string& line : quakes) check(std::getline(file, line).good(), "the earthquakes can be read");
    const Engine engine{db.options()};
    const auto rates = s.harness.rates(
        {batch_load(engine.scope("bytes")), batch_of<JsonCodec>(engine.scope("json"), parsed(events())),
         batch_of<JsonCodec>(engine.scope("quakes"), parsed(quakes)), fenced_load(engine.scope("fenced"))});
    s.harness.add({s.key("write.json"), rates[1], rates[0], "our batch of bytes"});
    s.harness.add({s.key("write.earthquakes"), rates[2], rates[0], "our batch of bytes"});
    s.harness.add({s.key("write.fenced"), rates[3], rates[0], "our batch of bytes"});
}

Load feed_load(const BytesScope& scope) {
    const auto call = [feed = Feed{scope}, cursor = std::make_shared<FeedCursor>()](std::size_t, std::size_t) {
        const FeedPage page = feed.read(*cursor);
        check(page.changes.size() == page_size, "the feed's page is whole");
        *cursor = page.caught_up ? FeedCursor{} : page.cursor;
        return page.changes.size();
    };
    return {.call = call};
}

struct Order {
    static constexpr std::string_view type_name = "order";
    BOOST_HANA_DEFINE_STRUCT(Order, (std::int64_t, order), (bool, paid), (double, total), (std::string, field0),
                             (std::string, field1), (std::string, field2), (std::string, field3), (std::string, field4),
                             (std::string, field5), (std::string, field6), (std::string, field7), (std::string, field8),
                             (std::string, field9), (std::string, field10), (std::string, field11),
                             (std::string, field12), (std::string, field13), (std::string, field14),
                             (std::string, field15), (std::string, note));
};

/// Reads the same pages as `read_load`, through a codec.
template <class Codec>
Load decoding_load(const BytesScope& scope) {
    const auto last = Codec::decode({events().back(), "json", std::string{Order::type_name}});
    return {
        .call = [typed = scope.with<Codec>(), bytes = Codec::encode(last, {}).bytes](std::size_t, std::size_t turn) {
            const auto page = typed.read(stream_name(0), {.after = static_cast<std::int64_t>(page_start(turn))});
            check(page.entries.size() == page_size && Codec::encode(page.entries.back().record, {}).bytes == bytes,
                  "the decoded page is whole");
            return page.entries.size();
        }};
}

void measure_decoding(const Subject& s) {
    if (!s.wants("read.typed") && !s.wants("read.json")) return;
    const Database db{s};
    const BytesScope scope = db.open();
    for (std::size_t done = 0; done < readable_entries; done += batch_size)
        scope.with<JsonTextCodec>().append_many(stream_name(0), events(), {.kind = std::string{Order::type_name}});
    const auto rates = s.harness.rates({read_load(scope), decoding_load<SimdTypedCodec<Order>>(scope),
                                        decoding_load<TypedCodec<Order>>(scope), decoding_load<SimdJsonCodec>(scope),
                                        decoding_load<JsonCodec>(scope)});
    s.harness.add({s.key("read.typed"), rates[1], rates[0], "our page read", 0.45});
    s.harness.add({s.key("read.typed.default"), rates[2], rates[0], "our page read"});
    s.harness.add({s.key("read.json.simd"), rates[3], rates[0], "our page read"});
    s.harness.add({s.key("read.json"), rates[4], rates[0], "our page read"});
}

void measure_reads(const Subject& s) {
    if (!s.wants("read") && !s.wants("feed")) return;
    const Database db{s};
    const Engine engine{db.options()};
    const BytesScope scope = engine.scope();
    fill(scope, readable_entries, 1);
    if (s.wants("read")) {
        // Each peer on PostgreSQL counts with the faster way to take its rows.
        const auto rates =
            s.harness.rates({read_load(scope), s.floor(FloorWork::read),
                             s.is_postgres ? postgres_floor(s.places, FloorWork::read, Rows::as_they_arrive) : Load{},
                             s.is_postgres ? message_db_read(s.places, Rows::all_at_once) : Load{},
                             s.is_postgres ? message_db_read(s.places, Rows::as_they_arrive) : Load{}});
        add_against_both(s, "read", rates[0], std::max(rates[1], rates[2]), std::max(rates[3], rates[4]),
                         s.is_postgres ? 3.5 : 0.7);
    }
    if (!s.wants("feed")) return;
    s.harness.compare({.key = s.key("feed"), .against = "our page read"}, feed_load(scope), read_load(scope));
}

void measure_latency(const Subject& s) {
    if (!s.wants("latency")) return;
    const Database db{s};
    const BytesScope scope = db.open();
    for (const std::size_t threads : {std::size_t{1}, crowd}) {
        std::vector<std::vector<double>> samples(threads);
        Load load = append_load({scope}, threads);
        load.call = [&samples, append = load.call](std::size_t thread, std::size_t turn) {
            const auto start = Clock::now();
            append(thread, turn);
            samples[thread].push_back(seconds_since(start));
            return std::size_t{1};
        };
        static_cast<void>(s.harness.rates({load}));
        std::vector<double> all;
        for (const auto& some : samples) all.insert(all.end(), some.begin(), some.end());
        s.harness.add_latency(s.key(fmt::format("latency.append.{}", threads)), all);
    }
}

}  // namespace

Load numbered(const BytesScope& scope, Load load) {
    load.finish = [scope, finish = load.finish] {
        if (finish) finish();
        static_cast<void>(Feed{scope}.now());
    };
    load.verify = [scope, before = stored_entries(scope)](std::size_t done) {
        check(stored_entries(scope) == before + done, "every acknowledged entry is stored");
    };
    return load;
}

Load append_load(const std::vector<BytesScope>& scopes, std::size_t threads, std::size_t streams) {
    const auto call = [scopes, streams](std::size_t thread, std::size_t turn) {
        scopes[thread % scopes.size()].append(stream_name(stream_of(thread, turn) % streams), event(turn));
        return std::size_t{1};
    };
    return numbered(scopes.front(), {.threads = threads, .call = call});
}

Load batch_load(const BytesScope& scope) { return batch_of<BytesCodec>(scope, events()); }

Load read_load(const BytesScope& scope) {
    return {.call = [scope](std::size_t, std::size_t turn) {
        const auto after = static_cast<std::int64_t>(page_start(turn));
        const auto page = scope.read(stream_name(0), {.after = after});
        check(page.entries.size() == page_size && page.entries[0].seq == after + 1 &&
                  page.entries.back().record == events().back(),
              "the page is whole");
        return page.entries.size();
    }};
}

void measure_ledger(const Subject& subject) {
    measure_appends(subject);
    measure_batches(subject);
    measure_reads(subject);
    measure_decoding(subject);
    measure_latency(subject);
}

}  // namespace weir::bench
