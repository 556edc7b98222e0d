#include "database.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace weirctl {
namespace {

enum class Kind : std::uint8_t { sqlite, postgres, mongodb };

/// Refuses what is plainly meant for a server, rather than creating a SQLite file of that name.
Kind kind_of(const Location& location) {
    const std::string& db = location.db;
    if (db.starts_with("postgresql://") || db.starts_with("postgres://")) return Kind::postgres;
    if (db.starts_with("mongodb://") || db.starts_with("mongodb+srv://")) return Kind::mongodb;
    if (access(db.c_str(), F_OK) == 0) return Kind::sqlite;
    if (db.empty() || db.find("://") != std::string::npos || db.starts_with("host=") || db.starts_with("dbname=")) {
        throw std::runtime_error{
            "a database is the path of a SQLite file, or a URI that starts with postgresql:// or mongodb://"};
    }
    return Kind::sqlite;
}

[[noreturn]] void refuse_backend(const Location& location) {
    constexpr std::array names{"SQLite", "PostgreSQL", "MongoDB"};
    throw std::runtime_error{std::string{"this weirctl was built without "} +
                             names.at(static_cast<std::size_t>(kind_of(location)))};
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

#ifdef WEIR_WITH_MONGODB
weir::Mongo::Options mongodb_options(const Location& location) {
    weir::Mongo::Options options{.uri = location.db, .open_timeout = location.open_timeout};
    if (location.schema) options.collection = *location.schema;
    options.create = location.access == Access::create;
    return options;
}
#endif

/// A reader asks for the right to write too, because reading the feed on a server numbers its pending commits.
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
    if (kind_of(location) == Kind::sqlite) {
        sqlite_ = open_sqlite(location);
        traits_ = sqlite_->traits();
        return;
    }
#endif
#ifdef WEIR_WITH_POSTGRES
    if (kind_of(location) == Kind::postgres) {
        postgres_ = open_backend<weir::Postgres>(postgres_options(location), location.access);
        traits_ = postgres_->traits();
        return;
    }
#endif
#ifdef WEIR_WITH_MONGODB
    if (kind_of(location) == Kind::mongodb) {
        mongodb_ = open_backend<weir::Mongo>(mongodb_options(location), location.access);
        traits_ = mongodb_->traits();
        return;
    }
#endif
    refuse_backend(location);
}

void AnyBackend::shard(const Location& location) {
    if (kind_of(location) != Kind::mongodb) throw std::runtime_error{"only MongoDB has shards"};
#ifdef WEIR_WITH_MONGODB
    weir::Mongo::shard(mongodb_options(location));
#else
    refuse_backend(location);
#endif
}

std::string AnyBackend::schema_script(const Location& location) {
    if (kind_of(location) == Kind::mongodb)
        throw std::runtime_error{"MongoDB has no SQL: the first verb that writes creates weir's collection"};
#ifdef WEIR_WITH_SQLITE
    if (kind_of(location) == Kind::sqlite) return weir::Sqlite::schema_script(sqlite_options(location).prefix);
#endif
#ifdef WEIR_WITH_POSTGRES
    if (kind_of(location) == Kind::postgres) return weir::Postgres::schema_script(postgres_options(location).schema);
#endif
    refuse_backend(location);
}

}  // namespace weirctl
