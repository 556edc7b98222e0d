#pragma once

// Reads the files in tests/fixtures, and makes databases of them.

#include <libpq-fe.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "support/database.hpp"

namespace weir::test::released_fixtures {

inline std::string backend_name() {
    return dbms() == Dbms::sqlite ? "sqlite" : dbms() == Dbms::postgres ? "postgres" : "mongodb";
}

inline std::string contents(int format, const std::string& name) {
    std::ifstream file{fmt::format("{}/tests/fixtures/format-{}/{}", WEIR_SOURCE_DIR, format, name), std::ios::binary};
    REQUIRE(file.is_open());
    return (std::ostringstream{} << file.rdbuf()).str();
}

inline std::string replaced(std::string text, std::string_view part, std::string_view by) {
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += by.size())
        text.replace(at, part.size(), by);
    return text;
}

/// As a simple query: SOCI would take each colon for a parameter.
inline void run_dump(const std::string& uri, const std::string& dump) {
    const std::unique_ptr<PGconn, decltype(&PQfinish)> server{PQconnectdb(uri.c_str()), &PQfinish};
    PQclear(PQexec(server.get(), dump.c_str()));
    REQUIRE(std::string{PQerrorMessage(server.get())} == "");
}

inline void restore_format_1(const Database& db) {
    if (dbms() == Dbms::sqlite) {
        std::ofstream{db.options().location, std::ios::binary} << contents(1, "sqlite.db");
    } else {
        run_dump(db.options().location, replaced(contents(1, "postgres.sql"), "weir_fixture", db.options().schema));
    }
}

}  // namespace weir::test::released_fixtures
