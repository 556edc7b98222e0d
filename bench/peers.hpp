#pragma once

#include <filesystem>
#include <string>

#include "harness.hpp"

namespace weir::bench {

/// Where the benchmark may put its data, and the peers that `bench/run` has started. An empty one is absent.
struct Places {
    std::filesystem::path folder{};
    std::string postgres{};
    std::string message_db{};  ///< The URI of a database on the same server.
    std::string pgq{};         ///< Likewise.
    std::string redis_port{};
};

/// For a peer's stream, table or file.
inline std::string fresh_name() {
    static int count = 0;
    return fmt::format("peer{}", ++count);
}

/// How a peer's client takes a page from libpq.
enum class Rows : unsigned char { all_at_once, as_they_arrive };

/// Message DB through prepared statements, a connection for each thread. A batch is one statement.
Load message_db_append(const Places& places, std::size_t threads, std::size_t categories);
Load message_db_batch(const Places& places);
Load message_db_read(const Places& places, Rows rows);

/// How a peer's client sends the writes of one transaction.
enum class Statements : unsigned char { one, pipelined };

/// Transactions over as many streams as they have events: `batch_size`, or `fenced_size` with expected versions.
Load message_db_submit(const Places& places, Statements statements);
Load message_db_fenced(const Places& places, Statements statements);

/// PgQ. Its consumer reads the same backlog again and again, in batches of `page_size`, and finishes each.
Load pgq_append(const Places& places, std::size_t threads);
Load pgq_batch(const Places& places);
Load pgq_consume(const Places& places);

/// XADD with `appendfsync always`, a connection for each thread.
Load redis_append(const Places& places, std::size_t threads);
/// The same from one thread, with `batch_size` commands in flight over so many connections.
Load redis_submit(const Places& places, std::size_t connections);

/// The DynamoDB protocol, from two servers on loopback. dynalite's port is empty if it is absent.
void measure_dynamodb(Harness& harness, const std::string& our_port, const std::string& dynalite_port);

/// The floor: a plain table with an index on (stream, seq), through the C API, at full durability.
enum class FloorWork : unsigned char { append, batch, read, lookup };
Load sqlite_floor(const Places& places, FloorWork work);
Load postgres_floor(const Places& places, FloorWork work, Rows rows = Rows::all_at_once);

/// Runs one statement on the server and gives its first value, if any.
std::string postgres_value(const Places& places, const std::string& statement);

}  // namespace weir::bench
