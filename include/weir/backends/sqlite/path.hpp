#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <weir/core/detail/call_user.hpp>

namespace weir::detail::sqlite {

/// Whether `name` is a URI or a connection string, as other tools take them. One that starts like a path never is.
inline bool is_connection_string(std::string name) {
    constexpr auto schemes = std::to_array<std::string_view>(
        {"file", "jdbc", "mysql", "pgsql", "postgres", "postgresql", "sqlite", "sqlite3"});
    constexpr auto keys = std::to_array<std::string_view>(
        {"application_name", "connect_timeout", "database", "datasource", "db", "dbname", "dsn", "filename", "host",
         "hostaddr", "options", "passfile", "password", "port", "server", "service", "sslmode", "uri", "user"});
    if (name.starts_with('/') || name.starts_with("./") || name.starts_with("../")) return false;
    if (name.find("://") != std::string::npos) return true;
    const std::size_t assigned = name.find('=');
    const bool has_query = assigned != std::string::npos && name.find('?') < assigned;
    const bool has_pairs = name.find('=', name.find_first_of(" \t\n;", assigned)) != std::string::npos;
    if (has_query || has_pairs) return true;
    std::erase(name, ' ');
    for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    const auto starts_with_one_of = [&](const auto& words, char then) {
        return std::ranges::any_of(words,
                                   [&](std::string_view word) { return name.starts_with(std::string{word} + then); });
    };
    return starts_with_one_of(schemes, ':') || starts_with_one_of(keys, '=');
}

/// The absolute path, free of links, that `name` stands for now. The file need not exist.
inline std::string resolve_path(const std::string& name) {
    namespace fs = std::filesystem;
    std::error_code failure;
    if (is_connection_string(name) && !fs::exists(name, failure)) {
        // The name may hold a password, so the error does not repeat it.
        throw Error{Errc::invalid_argument,
                    "a SQLite database is named by the path of its file, not by a URI or a connection string: give "
                    "the path alone, or put ./ before it if the file is to have that very name"};
    }
    fs::path path = fs::absolute(name, failure);
    if (failure) throw Error{Errc::unavailable, "the working folder is gone: give the database's absolute path"};
    // A link to a file that is yet to be created is not followed by weakly_canonical.
    for (int links = 0; links < 40 && fs::is_symlink(path, failure); ++links)
        path = path.parent_path() / fs::read_symlink(path, failure);
    const fs::path resolved = fs::weakly_canonical(path, failure);
    return failure ? path : resolved;
}

}  // namespace weir::detail::sqlite
