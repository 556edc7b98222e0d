#include "peers.hpp"

#include <hiredis/hiredis.h>
#include <libpq-fe.h>
#include <sqlite3.h>

#include <memory>
#include <vector>

#include <weir/backends/postgres/binary.hpp>

#include "workload.hpp"

namespace weir::bench {
namespace {

std::string fresh_name() {
    static int count = 0;
    return fmt::format("peer{}", ++count);
}

/// One libpq connection with one prepared statement.
class Client {
public:
    using Result = detail::postgres::Owned<PGresult>;

    explicit Client(const std::string& uri) : connection_{PQconnectdb(uri.c_str())} {
        check(PQstatus(connection_.get()) == CONNECTION_OK, "the peer's connection opens");
        run("SET search_path = message_store, public; SET client_min_messages = warning");
    }

    Result run(const std::string& text) { return checked(PQexec(connection_.get(), text.c_str())); }
    void prepare(const std::string& text) { checked(PQprepare(connection_.get(), "", text.c_str(), 0, nullptr)); }

    /// Values and results are binary.
    Result execute(std::initializer_list<std::string_view> params) {
        send(params);
        Result result = checked(PQgetResult(connection_.get()));
        check(PQgetResult(connection_.get()) == nullptr, "the peer gives one result");
        return result;
    }

    /// Like our own reads, a peer's page ends up in strings that the caller owns.
    std::size_t read_page(std::initializer_list<std::string_view> params, int column, Rows rows) {
        std::vector<std::string> records;
        records.reserve(page_size);
        send(params);
        if (rows == Rows::as_they_arrive) PQsetSingleRowMode(connection_.get());
        while (PGresult* raw = PQgetResult(connection_.get())) {
            const Result result = checked(raw);
            for (int row = 0; row < PQntuples(raw); ++row)
                records.emplace_back(PQgetvalue(raw, row, column),
                                     static_cast<std::size_t>(PQgetlength(raw, row, column)));
        }
        check(records.size() == page_size && records.back().size() >= event_bytes, "the peer's page is whole");
        return records.size();
    }

private:
    void send(std::initializer_list<std::string_view> params) {
        std::vector<const char*> values;
        std::vector<int> lengths;
        for (const std::string_view param : params) {
            values.push_back(param.data());
            lengths.push_back(static_cast<int>(param.size()));
        }
        const std::vector<int> formats(params.size(), 1);
        check(PQsendQueryPrepared(connection_.get(), "", static_cast<int>(params.size()), values.data(), lengths.data(),
                                  formats.data(), 1) == 1,
              "the peer takes the statement");
    }

    static Result checked(PGresult* raw) {
        Result result{raw};
        const ExecStatusType status = PQresultStatus(raw);
        check(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE,
              PQresultErrorMessage(raw));
        return result;
    }

    detail::postgres::Owned<PGconn> connection_;
};

std::string int8(std::size_t value) { return {detail::postgres::big_endian<8>(value).data(), 8}; }

template <class Array>
std::string event_array() {
    Array array{batch_size * (event_bytes + 4)};
    for (const std::string& one : events()) array.add(one);
    return std::string{array.param().bytes};
}

std::function<void(std::size_t)> rows_counted(const std::string& uri, const std::string& source) {
    return [=](std::size_t done) {
        check(PQgetvalue(Client{uri}.run("SELECT count(*) FROM " + source).get(), 0, 0) == std::to_string(done),
              "the peer stored every event");
    };
}

std::shared_ptr<Client> batch_writer(const Places& places) {
    auto client = std::make_shared<Client>(places.message_db);
    client->prepare(
        "SELECT count(write_message(gen_random_uuid()::varchar, $1::varchar, 'Event', data::jsonb)) FROM "
        "unnest($2::text[]) data");
    return client;
}

/// A SQLite file with the floor's table.
class SqliteFloor {
public:
    explicit SqliteFloor(const Places& places) {
        sqlite3* db = nullptr;
        check(sqlite3_open((places.folder / fresh_name()).c_str(), &db) == SQLITE_OK, "the floor's file opens");
        db_.reset(db);
        run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (stream INTEGER, seq INTEGER, "
            "payload BLOB);"
            "CREATE UNIQUE INDEX place ON events (stream, seq)");
        insert_ = prepare("INSERT INTO events VALUES (?, ?, ?)");
        select_ = prepare("SELECT seq, payload FROM events WHERE stream = 0 AND seq > ? ORDER BY seq LIMIT 1000");
        lookup_ = prepare("SELECT seq FROM events WHERE rowid = ?");
    }

    std::size_t append(std::size_t stream, const std::string& payload) {
        sqlite3_bind_int64(insert_.get(), 1, static_cast<sqlite3_int64>(stream));
        sqlite3_bind_int64(insert_.get(), 2, ++heads_[stream]);
        sqlite3_bind_blob64(insert_.get(), 3, payload.data(), payload.size(), nullptr);
        check(sqlite3_step(insert_.get()) == SQLITE_DONE, "the floor's insert succeeds");
        sqlite3_reset(insert_.get());
        return 1;
    }

    std::size_t batch() {
        run("BEGIN IMMEDIATE");
        for (const std::string& one : events()) append(0, one);
        run("COMMIT");
        return batch_size;
    }

    std::size_t read(std::size_t after) {
        std::vector<std::pair<sqlite3_int64, std::string>> rows;
        rows.reserve(page_size);
        sqlite3_bind_int64(select_.get(), 1, static_cast<sqlite3_int64>(after));
        while (sqlite3_step(select_.get()) == SQLITE_ROW) {
            const auto* bytes = static_cast<const char*>(sqlite3_column_blob(select_.get(), 1));
            rows.emplace_back(sqlite3_column_int64(select_.get(), 0),
                              std::string{bytes, static_cast<std::size_t>(sqlite3_column_bytes(select_.get(), 1))});
        }
        sqlite3_reset(select_.get());
        check(rows.size() == page_size, "the floor's page is whole");
        return rows.size();
    }

    std::size_t lookup() {
        sqlite3_bind_int64(lookup_.get(), 1, 7);
        check(sqlite3_step(lookup_.get()) == SQLITE_ROW && sqlite3_column_int64(lookup_.get(), 0) == 7,
              "the floor finds its row");
        sqlite3_reset(lookup_.get());
        return 1;
    }

private:
    struct Close {
        void operator()(sqlite3* db) const { sqlite3_close(db); }
        void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
    };
    using Statement = std::unique_ptr<sqlite3_stmt, Close>;

    void run(const char* text) { check(sqlite3_exec(db_.get(), text, nullptr, nullptr, nullptr) == SQLITE_OK, text); }

    Statement prepare(const char* text) {
        sqlite3_stmt* statement = nullptr;
        check(sqlite3_prepare_v2(db_.get(), text, -1, &statement, nullptr) == SQLITE_OK, text);
        return Statement{statement};
    }

    std::unique_ptr<sqlite3, Close> db_;
    Statement insert_;
    Statement select_;
    Statement lookup_;
    std::vector<sqlite3_int64> heads_ = std::vector<sqlite3_int64>(stream_count);
};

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
    return {.threads = threads,
            .call = call,
            .verify = rows_counted(places.message_db, fmt::format("messages WHERE stream_name LIKE '{}%'", name))};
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

Load redis_append(const Places& places, std::size_t threads) {
    if (places.redis_port.empty()) return {};
    using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;
    std::vector<std::shared_ptr<redisContext>> clients;
    for (std::size_t i = 0; i < threads; ++i) {
        clients.emplace_back(redisConnect("127.0.0.1", std::stoi(places.redis_port)), &redisFree);
        check(clients.back() != nullptr && clients.back()->err == 0, "Redis takes the connection");
    }
    const std::string name = fresh_name();
    const auto call = [=](std::size_t thread, std::size_t turn) {
        const std::string stream = fmt::format("{}-{}", name, stream_of(thread, turn));
        const Reply reply{static_cast<redisReply*>(redisCommand(clients[thread].get(), "XADD %s * data %b",
                                                                stream.c_str(), event(turn).data(), event_bytes)),
                          &freeReplyObject};
        check(reply != nullptr && reply->type == REDIS_REPLY_STRING, "Redis takes the event");
        return std::size_t{1};
    };
    const auto verify = [=](std::size_t done) {
        for (std::size_t i = 0; i < stream_count; ++i) {
            const Reply reply{static_cast<redisReply*>(
                                  redisCommand(clients[0].get(), "XLEN %s", fmt::format("{}-{}", name, i).c_str())),
                              &freeReplyObject};
            done -= static_cast<std::size_t>(reply->integer);
        }
        check(done == 0, "Redis stored every event");
    };
    return {.threads = threads, .call = call, .verify = verify};
}

Load sqlite_floor(const Places& places, FloorWork work) {
    const auto floor = std::make_shared<SqliteFloor>(places);
    if (work == FloorWork::append) {
        return {.call = [=](std::size_t thread, std::size_t turn) {
            return floor->append(stream_of(thread, turn), event(turn));
        }};
    }
    if (work == FloorWork::batch) return {.call = [=](std::size_t, std::size_t) { return floor->batch(); }};
    for (std::size_t i = 0; i < readable_entries; i += batch_size) floor->batch();
    if (work == FloorWork::lookup) return {.call = [=](std::size_t, std::size_t) { return floor->lookup(); }};
    return {.call = [=](std::size_t, std::size_t turn) { return floor->read(page_start(turn)); }};
}

Load postgres_floor(const Places& places, FloorWork work, Rows rows) {
    const std::string table = fresh_name();
    const auto client = std::make_shared<Client>(places.postgres);
    client->run(
        fmt::format("DROP TABLE IF EXISTS {0}; CREATE TABLE {0} (stream bigint, seq bigint GENERATED ALWAYS AS "
                    "IDENTITY, payload bytea, "
                    "PRIMARY KEY (stream, seq))",
                    table));
    if (work == FloorWork::append) {
        client->prepare(fmt::format("INSERT INTO {} (stream, payload) VALUES ($1, $2)", table));
        const auto call = [=](std::size_t thread, std::size_t turn) {
            client->execute({int8(stream_of(thread, turn)), event(turn)});
            return std::size_t{1};
        };
        return {.call = call, .verify = rows_counted(places.postgres, table)};
    }
    client->prepare(fmt::format("INSERT INTO {} (stream, payload) SELECT 0, unnest($1::bytea[])", table));
    const auto batch = [=](std::size_t, std::size_t) {
        client->execute({event_array<detail::postgres::Blobs>()});
        return batch_size;
    };
    if (work == FloorWork::batch) return {.call = batch, .verify = rows_counted(places.postgres, table)};
    for (std::size_t i = 0; i < readable_entries; i += batch_size) batch(0, 0);
    client->run("ANALYZE " + table);
    if (work == FloorWork::lookup) {
        client->prepare(fmt::format("SELECT seq FROM {} WHERE stream = 0 AND seq = $1", table));
        return {.call = [=](std::size_t, std::size_t) {
            return static_cast<std::size_t>(PQntuples(client->execute({int8(7)}).get()));
        }};
    }
    client->prepare(
        fmt::format("SELECT seq, payload FROM {} WHERE stream = 0 AND seq > $1 ORDER BY seq LIMIT 1000", table));
    return {
        .call = [=](std::size_t, std::size_t turn) { return client->read_page({int8(page_start(turn))}, 1, rows); }};
}

std::string postgres_value(const Places& places, const std::string& statement) {
    const Client::Result result = Client{places.postgres}.run(statement);
    return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
}

}  // namespace weir::bench
