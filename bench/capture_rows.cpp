// What capture costs the application's own writes, and how fast a mirror applies them.

#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <weir/backends/sqlite/statement_cache.hpp>
#include <weir/capture.hpp>

#include "postgres_client.hpp"
#include "subject.hpp"

namespace weir::bench::capturing {

using namespace detail::sqlite;

/// A plain client of the database, with one table of its own.
class Application {
public:
    Application(const Database& db, const std::string& name) {
        const auto& [location, schema] = db.options();
        table_ = schema.empty() ? name : schema + '.' + name;
        if (schema.empty()) {
            session_ = open_session(location, SQLITE_OPEN_READWRITE);
            run("PRAGMA synchronous = FULL");
        } else {
            client_ = std::make_unique<Client>(location);
        }
        run(fmt::format("CREATE TABLE {} (id {} PRIMARY KEY, customer bigint, note text)", table_,
                        client_ ? "bigint" : "INTEGER"));
    }

    [[nodiscard]] const std::string& table() const { return table_; }

    void run(const std::string& text) {
        if (client_) return void(client_->run(text));
        check(sqlite3_exec(native_handle(*session_), text.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK, text);
    }

    /// The trigger that people write by hand: the operation and the row as JSON, into a table with a serial key.
    void audit() {
        const char* text =
            client_ ? "CREATE TABLE {0}_log (n bigserial PRIMARY KEY, op text, was jsonb, now jsonb); "
                      "CREATE FUNCTION {0}_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO {0}_log "
                      "(op, was, now) VALUES (TG_OP, to_jsonb(OLD), to_jsonb(NEW)); RETURN NULL; END $$; "
                      "CREATE TRIGGER audit AFTER INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION {0}_audit()"
                    : "CREATE TABLE {0}_log (n INTEGER PRIMARY KEY, op TEXT, now TEXT); CREATE TRIGGER audit AFTER "
                      "INSERT ON {0} BEGIN INSERT INTO {0}_log (op, now) VALUES ('INSERT', json_object('id', NEW.id, "
                      "'customer', NEW.customer, 'note', NEW.note)); END";
        run(fmt::format(fmt::runtime(text), table_));
    }

    void prepare(std::string_view end = "") {
        const std::string text = fmt::format("INSERT INTO {} VALUES ($1, $2, $3) {}", table_, end);
        if (client_) return client_->prepare(text);
        sqlite3_stmt* statement = nullptr;
        sqlite3_prepare_v2(native_handle(*session_), text.c_str(), -1, &statement, nullptr);
        statement_.reset(statement);
    }

    /// One transaction, with a statement for each row.
    std::size_t insert(std::size_t count) {
        run("BEGIN");
        for (const std::size_t end = rows_ + count; rows_ < end; ++rows_) {
            const std::string_view note = event(rows_);
            if (client_) {
                client_->execute({int8(rows_), int8(rows_ % 1'000), note});
                continue;
            }
            sqlite3_bind_int64(statement_.get(), 1, static_cast<std::int64_t>(rows_));
            sqlite3_bind_int64(statement_.get(), 2, static_cast<std::int64_t>(rows_ % 1'000));
            sqlite3_bind_text(statement_.get(), 3, note.data(), static_cast<int>(note.size()), nullptr);
            check(sqlite3_step(statement_.get()) == SQLITE_DONE, "the application's insert succeeds");
            sqlite3_reset(statement_.get());
        }
        run("COMMIT");
        return count;
    }

private:
    std::string table_;
    std::unique_ptr<Client> client_;
    std::unique_ptr<soci::session> session_;
    Prepared statement_;
    std::size_t rows_ = 0;
};

void measure_writes(const Subject& s) {
    const Database db{s};
    const Database other{s};
    const Capture capture{db.open()};
    static_cast<void>(other.open());
    Application ours{db, "orders"};
    Application theirs{other, "orders"};
    capture.start(ours.table());
    capture.drain();
    theirs.audit();
    ours.prepare();
    theirs.prepare();
    const auto drained = [&](std::size_t done) {
        const auto start = Clock::now();
        check(capture.drain().entries == static_cast<std::int64_t>(done), "every insert becomes an entry");
        s.harness.add({s.key("capture.drain"), static_cast<double>(done) / seconds_since(start)});
    };
    s.harness.compare({.key = s.key("capture"), .against = "an audit trigger", .target = 0.9},
                      {.call = [&](std::size_t, std::size_t) { return ours.insert(100); }, .verify = drained},
                      {.call = [&](std::size_t, std::size_t) { return theirs.insert(100); }});
}

void measure_mirror(const Subject& s) {
    constexpr std::size_t rows = 50'000;
    constexpr std::size_t step = 5'000;  // as in one of the mirror's transactions
    const Database db{s};
    const BytesScope scope = db.open();
    Application source{db, "orders"};
    Capture{scope}.start(source.table());
    source.prepare();
    for (std::size_t done = 0; done < rows; done += 100) {
        source.insert(100);
        if (done % step == 0) Capture{scope}.drain();
    }
    Capture{scope}.drain();
    std::vector<double> ours, theirs;
    for (std::size_t round = 0; round < s.harness.rounds(); ++round) {
        const Application target{db, fmt::format("mirrored{}", round)};
        auto start = Clock::now();
        const MirrorReport report = Mirror{scope, {{source.table(), target.table()}}}.catch_up();
        ours.push_back(rows / seconds_since(start));
        check(report.changes >= static_cast<std::int64_t>(rows) && report.incomplete.empty(), "the mirror is whole");
        Application by_hand{db, fmt::format("upserted{}", round)};
        by_hand.prepare("ON CONFLICT (id) DO UPDATE SET customer = excluded.customer, note = excluded.note");
        start = Clock::now();
        for (std::size_t done = 0; done < rows; done += step) by_hand.insert(step);
        theirs.push_back(rows / seconds_since(start));
    }
    s.harness.add({s.key("mirror"), quantile(ours, 0.5), quantile(theirs, 0.5), "prepared upserts", 0.5});
}

/// Of a process that copies a table, stores one transaction that inserts as many rows again, and mirrors both.
double peak_megabytes_for(const Subject& s, std::size_t rows) {
    const Database db{s};
    const Capture capture{db.open()};
    Application source{db, "orders"};
    source.prepare();
    source.insert(rows);
    capture.start(source.table());
    source.run(fmt::format("INSERT INTO {0} SELECT id + {1}, customer, note FROM {0}", source.table(), rows));
    return std::stod(run_child("mirror", db.options(), rows * 2));
}

}  // namespace weir::bench::capturing

namespace weir::bench {

int run_mirror(const EitherBackend::Options& database, std::size_t rows) {
    const BytesScope scope = Engine{database}.scope();
    const std::string table = database.schema.empty() ? "orders" : database.schema + ".orders";
    Capture{scope}.drain();
    check(Mirror{scope, {{table, table + "_mirrored"}}}.catch_up().changes == static_cast<std::int64_t>(rows),
          "every row is mirrored");
    fmt::print("{}\n", peak_megabytes());
    return 0;
}

void measure_capture(const Subject& s) {
    if (s.wants("capture")) capturing::measure_writes(s);
    if (!s.wants("mirror")) return;
    capturing::measure_mirror(s);
    if (!s.harness.has_time()) return;
    s.harness.add({s.key("mirror.memory"), capturing::peak_megabytes_for(s, 200'000),
                   capturing::peak_megabytes_for(s, 20'000), "a tenth of the rows", 0, "megabytes"});
}

}  // namespace weir::bench
