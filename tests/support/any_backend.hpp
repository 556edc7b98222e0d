#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "support/either_backend.hpp"

namespace weir::test {

enum class Dbms : std::uint8_t { sqlite, postgres, mongodb };

/// The backend under test, from WEIR_TEST_BACKEND.
Dbms dbms();

inline bool has_savepoints() { return dbms() != Dbms::mongodb; }

/// The backend under test, with a way in for faults.
class AnyBackend : public EitherBackend {
public:
    /// Runs around each operation, given its name. It calls `proceed` to let the operation happen.
    using Intercept = std::function<void(std::string_view operation, const std::function<void()>& proceed)>;

    struct Options {
        Dbms dbms = Dbms::sqlite;
        std::string location{};  ///< A path or a URI.
        std::string schema{};    ///< On PostgreSQL; on MongoDB, the collection.
        std::size_t connections = 8;
        Intercept intercept{};
        bool read_only = false;  ///< Only MongoDB heeds it.
    };

    using Compiled = AnyBackend;  ///< In compiled_engine.cpp.

    explicit AnyBackend(const Options& options);

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const Call& call) {
        if (!intercept_) return EitherBackend::perform(operation, call);
        typename Operation::Result result{};
        intercept_(Operation::name, [&] { result = EitherBackend::perform(operation, call); });
        return result;
    }

private:
    Intercept intercept_;
};

}  // namespace weir::test
