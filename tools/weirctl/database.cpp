#include "database.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

namespace weirctl {
namespace {

/// Refuses what is plainly meant for a server, rather than creating a SQLite file of that name.
bool is_postgres(const std::string& db) {
    if (db.starts_with("postgresql://") || db.starts_with("postgres://")) return true;
    if (access(db.c_str(), F_OK) == 0) return false;
    if (db.empty() || db.find("://") != std::string::npos || db.starts_with("host=") || db.starts_with("dbname=")) {
        throw std::runtime_error{"a database is the path of a SQLite file, or a URI that starts with postgresql://"};
    }
    return false;
}

[[noreturn]] void refuse_backend(const Location& location) {
    throw std::runtime_error{std::string{"this weirctl was built without "} +
                             (is_postgres(location.db) ? "PostgreSQL" : "SQLite")};
}

#ifdef WEIR_WITH_SQLITE
weir::Sqlite::Options sqlite_options(const Location& location) {
    weir::Sqlite::Options options{.path = location.db, .open_timeout = location.open_timeout};
    if (location.schema) options.prefix = *location.schema;
    options.create = location.access == Access::create;
    return options;
}
#endif

#ifdef WEIR_WITH_POSTGRES
weir::Postgres::Options postgres_options(const Location& location) {
    weir::Postgres::Options options{.uri = location.db, .open_timeout = location.open_timeout};
    if (location.schema) options.schema = *location.schema;
    options.create = location.access == Access::create;
    return options;
}
#endif

/// A reader asks for the right to write too, because reading the feed on PostgreSQL numbers its pending commits.
template <class Backend>
std::unique_ptr<Backend> open_backend(typename Backend::Options options, Access access) {
    try {
        return std::make_unique<Backend>(options);
    } catch (const weir::Error& error) {
        const bool is_readable = error.code() == weir::Errc::read_only ||
                                 error.code() == weir::Errc::permission_denied ||
                                 error.details().contains("empty_table");
        if (access != Access::read || !is_readable) throw;
    }
    options.read_only = true;
    return std::make_unique<Backend>(options);
}

#ifdef WEIR_WITH_SQLITE
/// Another user's file is read without the right to write, even if we have it: a log of ours could lock its owner out.
std::unique_ptr<weir::Sqlite> open_sqlite(const Location& location) {
    weir::Sqlite::Options options = sqlite_options(location);
    struct stat status{};
    options.read_only =
        location.access == Access::read && stat(location.db.c_str(), &status) == 0 && status.st_uid != geteuid();
    return open_backend<weir::Sqlite>(options, location.access);
}
#endif

}  // namespace

AnyBackend::AnyBackend(const Location& location) {
#ifdef WEIR_WITH_SQLITE
    if (!is_postgres(location.db)) {
        sqlite_ = open_sqlite(location);
        traits_ = sqlite_->traits();
        return;
    }
#endif
#ifdef WEIR_WITH_POSTGRES
    if (is_postgres(location.db)) {
        postgres_ = open_backend<weir::Postgres>(postgres_options(location), location.access);
        traits_ = postgres_->traits();
        return;
    }
#endif
    refuse_backend(location);
}

std::string AnyBackend::schema_script(const Location& location) {
#ifdef WEIR_WITH_SQLITE
    if (!is_postgres(location.db)) return weir::Sqlite::schema_script(sqlite_options(location).prefix);
#endif
#ifdef WEIR_WITH_POSTGRES
    if (is_postgres(location.db)) return weir::Postgres::schema_script(postgres_options(location).schema);
#endif
    refuse_backend(location);
}

}  // namespace weirctl
