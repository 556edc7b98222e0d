#pragma once

#include <memory>
#include <utility>

#include <weir/backends/sqlite/backend.hpp>
#include <weir/backends/sqlite/connection.hpp>

namespace weir::detail::sqlite {

/// `file` is null for a database in memory.
inline std::unique_ptr<Connection> connect(const SqliteOptions& options, const std::shared_ptr<DatabaseFile>& file,
                                           const Call& call) {
    Opened opened;
    if (file == nullptr) {
        opened.session = open_session(":memory:", options.read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    } else if ((!options.create || options.read_only) && !file->was_opened() && !status_of(file->path()) &&
               errno != EACCES) {
        throw Error{Errc::not_found, "the database file does not exist", {{"path", options.path}}};
    } else {
        opened = options.read_only ? open_reader(*file) : open_writer(*file, options.create);
    }
    sqlite3* db = native_handle(*opened.session);
    auto connection = std::make_unique<Connection>(std::move(opened.session), db, options.prefix);
    if (file != nullptr) connection->attach(file, opened.view);
    connection->serve(call);
    return connection;
}

}  // namespace weir::detail::sqlite
