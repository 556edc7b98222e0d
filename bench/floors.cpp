#include <sqlite3.h>

#include <memory>
#include <vector>

#include "postgres_client.hpp"

namespace weir::bench {
namespace {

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
