#include <memory>
#include <vector>

#include "postgres_client.hpp"

namespace weir::bench {
namespace {

std::shared_ptr<Client> batch_writer(const Places& places) {
    auto client = std::make_shared<Client>(places.message_db);
    client->prepare(
        "SELECT count(write_message(gen_random_uuid()::varchar, $1::varchar, 'Event', data::jsonb)) FROM "
        "unnest($2::text[]) data");
    return client;
}

std::function<void(std::size_t)> messages_counted(const Places& places, const std::string& prefix) {
    return rows_counted(places.message_db, fmt::format("messages WHERE stream_name LIKE '{}%'", prefix));
}

/// Writes `count` events to as many streams in each transaction, with their expected versions or without.
Load scattered(const Places& places, std::size_t count, bool expects, Statements statements) {
    if (places.message_db.empty()) return {};
    const std::string name = fresh_name() + "x";
    const auto client = std::make_shared<Client>(places.message_db);
    const std::string write =
        fmt::format("write_message(gen_random_uuid()::varchar, stream, 'Event', data::jsonb, NULL, {})",
                    expects ? "version" : "NULL");
    client->prepare(
        statements == Statements::one
            ? fmt::format("SELECT count({}) FROM unnest($1::text[], $2::text[], $3::bigint[]) e(stream, data, version)",
                          write)
            : fmt::format("SELECT {} FROM (SELECT $1::text, $2::text, $3::bigint) e(stream, data, version)", write));
    const auto versions = std::make_shared<std::vector<std::int64_t>>(stream_count, -1);
    const auto call = [=, payloads = event_array<detail::postgres::Texts>(count)](std::size_t, std::size_t turn) {
        const auto stream = [&](std::size_t i) { return fmt::format("{}-{}", name, stream_of(i, turn)); };
        const auto version = [&](std::size_t i) { return (*versions)[stream_of(i, turn)]++; };
        if (statements == Statements::pipelined) {
            client->pipeline(count, [&](std::size_t i) {
                client->send({stream(i), event(i), int8(static_cast<std::size_t>(version(i)))});
            });
            return count;
        }
        detail::postgres::Texts streams;
        detail::postgres::Integers expected;
        for (std::size_t i = 0; i < count; ++i) {
            streams.add(stream(i));
            expected.add(version(i));
        }
        client->execute({streams.param().bytes, payloads, expected.param().bytes});
        return count;
    };
    return {.call = call, .verify = messages_counted(places, name)};
}

}  // namespace

Load message_db_append(const Places& places, std::size_t threads, std::size_t categories) {
    if (places.message_db.empty()) return {};
    const std::string name = fresh_name() + "x";
    auto clients = std::make_shared<std::vector<Client>>();
    for (std::size_t i = 0; i < threads; ++i) {
        clients->emplace_back(places.message_db)
            .prepare("SELECT write_message(gen_random_uuid()::varchar, $1::varchar, 'Event', $2::text::jsonb)");
    }
    const auto call = [=](std::size_t thread, std::size_t turn) {
        (*clients)[thread].execute(
            {fmt::format("{}{}-{}", name, thread % categories, stream_of(thread, turn) / categories), event(turn)});
        return std::size_t{1};
    };
    return {.threads = threads, .call = call, .verify = messages_counted(places, name)};
}

Load message_db_batch(const Places& places) {
    if (places.message_db.empty()) return {};
    const std::string stream = fresh_name() + "-1";
    const auto call = [=, client = batch_writer(places)](std::size_t, std::size_t) {
        client->execute({stream, event_array<detail::postgres::Texts>()});
        return batch_size;
    };
    return {.call = call,
            .verify = rows_counted(places.message_db, fmt::format("messages WHERE stream_name = '{}'", stream))};
}

Load message_db_read(const Places& places, Rows rows) {
    if (places.message_db.empty()) return {};
    const std::string stream = fresh_name() + "-1";
    const auto client = batch_writer(places);
    for (std::size_t i = 0; i < readable_entries; i += batch_size)
        client->execute({stream, event_array<detail::postgres::Texts>()});
    client->run("ANALYZE messages");
    client->prepare("SELECT * FROM get_stream_messages($1::varchar, $2::bigint, 1000)");
    return {.call = [=](std::size_t, std::size_t turn) {
        return client->read_page({stream, int8(page_start(turn))}, 5, rows);
    }};
}

Load message_db_submit(const Places& places, Statements statements) {
    return scattered(places, batch_size, false, statements);
}

Load message_db_fenced(const Places& places, Statements statements) {
    return scattered(places, fenced_size, true, statements);
}

}  // namespace weir::bench
