// The floor's work through SOCI, against the same through the C API: what a hot path would pay for not being native.

#include <soci/soci.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weir/backends/postgres/connect.hpp>
#include <weir/backends/sqlite/native.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

/// Prepared statements and bulk operations, which is SOCI at its best. The payload is text, since SOCI binds no bytes
/// on PostgreSQL.
class SociFloor {
public:
    explicit SociFloor(const Subject& subject) {
        if (subject.is_postgres) {
            using namespace detail::postgres;
            sql_.open(*soci::factory_postgresql(), to_uri(parse_parameters(subject.places.postgres, false)));
        } else {
            sql_.open(*soci::factory_sqlite3(), "db=" + (subject.places.folder / "soci.db").string());
            sql_ << "PRAGMA journal_mode = WAL";
            sql_ << "PRAGMA synchronous = FULL";
        }
        sql_ << "CREATE TABLE soci_events (stream bigint, seq bigint, payload text, PRIMARY KEY (stream, seq))";
        select_ = (sql_.prepare << "SELECT seq, payload FROM soci_events WHERE stream = 0 AND seq > :after "
                                   "ORDER BY seq LIMIT 1000",
                   soci::use(after_), soci::into(page_seqs_), soci::into(page_));
        while (head_ < static_cast<long long>(readable_entries)) batch();
        sql_ << "ANALYZE";
    }

    std::size_t batch() {
        for (long long& seq : batch_seqs_) seq = ++head_;
        soci::transaction transaction{sql_};
        // Prepared for each batch: on PostgreSQL, SOCI 4.0 sends a bulk statement's first values again.
        sql_ << "INSERT INTO soci_events VALUES (0, :seq, :payload)", soci::use(batch_seqs_), soci::use(payloads_);
        transaction.commit();
        return batch_size;
    }

    std::size_t read(std::size_t after) {
        after_ = static_cast<long long>(after);
        select_->execute(true);
        check(page_.size() == page_size && page_seqs_.front() == after_ + 1, "SOCI's page is whole");
        return page_size;
    }

private:
    soci::session sql_;
    long long head_ = 0;
    long long after_ = 0;
    std::vector<long long> batch_seqs_ = std::vector<long long>(batch_size);
    std::vector<std::string> payloads_ = events();
    std::vector<long long> page_seqs_ = std::vector<long long>(page_size);
    std::vector<std::string> page_ = std::vector<std::string>(page_size);
    std::optional<soci::statement> select_;
};

}  // namespace

void measure_soci(const Subject& s) {
    if (!s.wants("soci")) return;
    const auto soci = std::make_shared<SociFloor>(s);
    s.harness.compare({.key = s.key("soci.read"), .against = "the floor"},
                      {.call = [soci](std::size_t, std::size_t turn) { return soci->read(page_start(turn)); }},
                      s.floor(FloorWork::read));
    s.harness.compare({.key = s.key("soci.batch"), .against = "the floor"},
                      {.call = [soci](std::size_t, std::size_t) { return soci->batch(); }}, s.floor(FloorWork::batch));
}

}  // namespace weir::bench
