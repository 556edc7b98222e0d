// Only compiled, to time with_weir.cpp against it.
#include <soci/soci.h>
#include <soci/sqlite3/soci-sqlite3.h>
#include <nlohmann/json.hpp>

#include <string>

int appended_and_read_by_hand() {
    soci::session sql{*soci::factory_sqlite3(), "db=:memory:"};
    sql << "CREATE TABLE events (stream TEXT, seq INTEGER, record TEXT, PRIMARY KEY (stream, seq))";
    std::string record = nlohmann::json{{"total", 42}}.dump();
    sql << "INSERT INTO events VALUES ('order-7', 1, :record)", soci::use(record);
    sql << "SELECT record FROM events WHERE stream = 'order-7' ORDER BY seq", soci::into(record);
    return nlohmann::json::parse(record).at("total").get<int>();
}
