#pragma once

#include <memory>
#include <string>

#include <weir/ledger.hpp>

#include "peers.hpp"
#include "support/either_backend.hpp"
#include "workload.hpp"

namespace weir::bench {

/// Any backend, so that the benchmark is compiled once for all.
class EitherBackend : public test::EitherBackend {
public:
    struct Options {
        std::string location{};
        std::string schema{};  ///< Empty for SQLite.
    };

    explicit EitherBackend(const Options& options);
};

using Engine = StreamEngine<EitherBackend, DatabaseClock, BytesCodec>;
using BytesScope = Scope<EitherBackend, BytesCodec>;

/// The backend that a group of rows measures.
struct Subject {
    Harness& harness;
    const Places& places;
    bool is_postgres = false;

    [[nodiscard]] std::string key(std::string_view name) const {
        return fmt::format("{}.{}", is_postgres ? "pg" : "sqlite", name);
    }
    [[nodiscard]] bool wants(std::string_view name) const { return harness.wants(key(name)); }
    [[nodiscard]] Load floor(FloorWork work) const {
        return is_postgres ? postgres_floor(places, work) : sqlite_floor(places, work);
    }
};

/// A new file or schema, removed with this object.
class Database {
public:
    explicit Database(const Subject& subject);
    Database(const Database&) = delete;
    Database& operator=(const Database&) = delete;
    ~Database();

    [[nodiscard]] const EitherBackend::Options& options() const { return options_; }

    /// On an engine of its own.
    [[nodiscard]] BytesScope open() const { return Engine{options_}.scope(); }

    /// What its tables and indexes take on disk. No engine may be open.
    [[nodiscard]] double stored_bytes() const;

private:
    const Places& places_;
    EitherBackend::Options options_;
};

inline std::string stream_name(std::size_t stream) { return "order-" + std::to_string(stream); }

/// Appends `entries` in batches, spread evenly over `streams`, and numbers them.
void fill(const BytesScope& scope, std::size_t entries, std::size_t streams);

/// Adds what every write load shares: the feed is numbered within the time, and the entries are counted after it.
Load numbered(const BytesScope& scope, Load load);

/// Our side of the rows that others are measured against.
Load append_load(const std::vector<BytesScope>& scopes, std::size_t threads, std::size_t streams = stream_count);
Load batch_load(const BytesScope& scope);
Load read_load(const BytesScope& scope);
Load submit_load(const BytesScope& scope);

void measure_ledger(const Subject& subject);
void measure_async(const Subject& subject);
void measure_changes(const Subject& subject);
void measure_query(const Subject& subject);
void measure_replication(const Subject& subject);
void measure_sync(const Subject& subject);
void measure_consumers(const Subject& subject);
void measure_capture(const Subject& subject);
void measure_sourcing(const Subject& subject);
void measure_soci(const Subject& subject);
void measure_scale(const Subject& subject);
void measure_mongodb(Harness& harness, const std::string& uri);

/// The work of a child process, named by its arguments.
int run_drain(const EitherBackend::Options& database);
int run_mirror(const EitherBackend::Options& database, std::size_t rows);
int run_pinger(const EitherBackend::Options& database, std::size_t pings);

/// The most memory that this process has held.
double peak_megabytes();

/// Runs this program again with a verb and a database, and gives what it prints.
std::string run_child(const std::string& verb, const EitherBackend::Options& database, std::size_t count);

}  // namespace weir::bench
