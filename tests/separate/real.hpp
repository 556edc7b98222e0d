#pragma once

#include <soci/soci.h>

#include <concepts>
#include <cstdlib>
#include <random>
#include <string>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "support/catch.hpp"

namespace weir::test {

/// A new database of the real type. On PostgreSQL its schema is dropped with this object.
template <class Backend>
struct Real {
    static constexpr bool is_postgres = std::same_as<Backend, Postgres>;

    Real() = default;
    Real(const Real&) = delete;
    Real& operator=(const Real&) = delete;
    ~Real() {
        if (!is_postgres) return;
        engine.transact([&](soci::session& sql, const auto&) {
            sql << "SET LOCAL client_min_messages = error; DROP SCHEMA " + schema + " CASCADE";
        });
    }

    [[nodiscard]] typename Backend::Options options() const {
        if constexpr (is_postgres) {
            const char* uri = std::getenv("WEIR_TEST_POSTGRES");
            REQUIRE(uri != nullptr);
            return {.uri = uri, .schema = schema};
        } else {
            return {.path = ":memory:"};
        }
    }

    /// The name of a table of the test's own.
    [[nodiscard]] std::string table(const std::string& name) const { return is_postgres ? schema + "." + name : name; }

    std::string schema = "weir_real_" + std::to_string(std::random_device{}());
    StreamEngine<Backend> engine{options()};
    Scope<Backend> shop = engine.scope("shop");
};

}  // namespace weir::test
