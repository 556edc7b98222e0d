#include <netinet/in.h>
#include <soci/soci.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include <weir/postgres.hpp>
#include <weir/sqlite.hpp>

#include "support/database.hpp"

namespace weir::test::opening {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) { return (std::ostringstream{} << std::ifstream{path}.rdbuf()).str(); }

Error opening_error(const SqliteOptions& options) {
    return error_of([&] { const Sqlite backend{options}; });
}

Error opening_error(const PostgresOptions& options) {
    return error_of([&] { const Postgres backend{options}; });
}

/// Root may write any file, so this thread uses files as somebody else for a while. It does nothing for other users.
class WithoutRoot {
public:
    WithoutRoot() : before_{static_cast<uid_t>(setfsuid(65'534))} {}
    WithoutRoot(const WithoutRoot&) = delete;
    WithoutRoot& operator=(const WithoutRoot&) = delete;
    ~WithoutRoot() { setfsuid(before_); }

private:
    uid_t before_;
};

TEST_CASE("a file that is no database is named as such, and left as it is", "[sqlite]") {
    const Database db;
    const std::string text(4'000, 'x');
    std::ofstream{db.options().location} << text;
    const Error error = opening_error(SqliteOptions{.path = db.options().location});
    CHECK(error.code() == Errc::corrupt);
    CHECK_THAT(error.what(), Catch::Matchers::StartsWith("the file is not a SQLite database"));
    CHECK(contents_of(db.options().location) == text);
}

TEST_CASE("a read-only file is refused for writing, and can be opened for reading", "[sqlite]") {
    const Database db;
    const fs::path path = db.options().location;
    db.open().scope().append("s", 1);
    fs::permissions(path.parent_path(), fs::perms::all);
    fs::permissions(path, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
    const WithoutRoot user;
    CHECK(opening_error(SqliteOptions{.path = path}).code() == Errc::read_only);
    Sqlite reader{{.path = path, .read_only = true}};
    const detail::ReadEntries read{.ns = "local", .address = detail::stream_address("s")};
    CHECK(reader.perform(read, {detail::deadline_after(std::chrono::seconds{30})}).head.value().seq == 1);
}

TEST_CASE("a path that cannot be used is refused, and one with spaces is taken whole", "[sqlite]") {
    const Database db;
    const fs::path folder = fs::path{db.options().location}.parent_path();
    CHECK(opening_error(SqliteOptions{}).code() == Errc::invalid_argument);
    CHECK(opening_error(SqliteOptions{.path = folder / "a\"b"}).code() == Errc::invalid_argument);
    CHECK(opening_error(SqliteOptions{.path = folder / "a", .prefix = "x; DROP"}).code() == Errc::invalid_argument);
    CHECK(opening_error(SqliteOptions{.path = folder / "missing" / "a"}).code() == Errc::unavailable);
    CHECK(opening_error(SqliteOptions{.path = folder / "a", .create = false}).code() == Errc::not_found);
    CHECK(fs::is_empty(folder));
    const Sqlite spaced{{.path = folder / "c d.db"}};
    CHECK(fs::exists(folder / "c d.db"));
}

TEST_CASE("our own files use WAL and incremental vacuum, and the application's tables are left alone", "[sqlite]") {
    const Database ours;
    static_cast<void>(ours.open());
    CHECK(ours.integer("PRAGMA auto_vacuum") == 2);
    CHECK(ours.integer("SELECT journal_mode = 'wal' FROM pragma_journal_mode") == 1);

    const Database theirs;
    theirs.execute("CREATE TABLE orders (id integer)");
    theirs.execute("PRAGMA user_version = 7");
    theirs.open().scope().append("s", 1);
    CHECK(theirs.integer("PRAGMA user_version") == 7);
    CHECK(theirs.integer(
              "SELECT count(*) FROM sqlite_master WHERE name NOT LIKE 'weir_%' AND name NOT LIKE 'sqlite_%'") == 1);
}

TEST_CASE("a newer format is opened only as far as it admits this release", "[sql]") {
    const Database db;
    db.open().scope().append("s", 1);
    const auto open_for_reading = [&] {
        if (dbms() == Dbms::sqlite) return Sqlite{{.path = db.options().location, .read_only = true}}.traits();
        return Postgres{{.uri = db.options().location,
                         .schema = db.options().schema,
                         .read_only = true,
                         .transaction_pooling = true}}
            .traits();
    };
    db.execute("UPDATE @meta SET format = 3");
    CHECK(db.open().scope().append("s", 2).seq == 2);

    db.execute("UPDATE @meta SET oldest_writer = 3");
    CHECK(ERROR_OF(db.open()).code() == Errc::unsupported_format);
    CHECK(open_for_reading().read_only);

    db.execute("UPDATE @meta SET oldest_reader = 3");
    const std::string before = dbms() == Dbms::sqlite ? contents_of(db.options().location) : "";
    CHECK(error_of(open_for_reading).details().at("format") == "3");
    CHECK(ERROR_OF(db.open()).code() == Errc::unsupported_format);
    if (dbms() == Dbms::sqlite) CHECK(contents_of(db.options().location) == before);
    CHECK(db.integer("SELECT format FROM @meta") == 3);
}

TEST_CASE("a server that cannot be reached is named as such, without the password", "[postgres]") {
    // A port of our own, on which nothing listens.
    const int bound = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    REQUIRE(bind(bound, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(getsockname(bound, reinterpret_cast<sockaddr*>(&address), &size) == 0);
    const Error error = opening_error(
        PostgresOptions{.uri = fmt::format("postgresql://u:hunter2@127.0.0.1:{}/db", ntohs(address.sin_port))});
    close(bound);
    CHECK(error.code() == Errc::unavailable);
    CHECK(error.retryable());
    CHECK(std::string_view{error.what()}.find("hunter2") == std::string_view::npos);

    const Error malformed = opening_error(PostgresOptions{.uri = "u:hunter2"});
    CHECK(malformed.code() == Errc::invalid_argument);
    CHECK(std::string_view{malformed.what()}.find("hunter2") == std::string_view::npos);
}

TEST_CASE("a missing database or schema is not found, and nothing is created", "[postgres][direct]") {
    const Database db;
    auto parameters = detail::postgres::parse_parameters(db.options().location, false);
    parameters["dbname"] = "no such 'database'";
    CHECK(opening_error(PostgresOptions{.uri = detail::postgres::to_uri(parameters)}).code() == Errc::not_found);
    CHECK(opening_error(PostgresOptions{.uri = db.options().location, .schema = db.options().schema, .create = false})
              .code() == Errc::not_found);
    CHECK(opening_error(PostgresOptions{.uri = db.options().location, .schema = "a\".b"}).code() ==
          Errc::invalid_argument);
    CHECK(db.integer(fmt::format("SELECT count(*) FROM pg_namespace WHERE nspname = '{}'", db.options().schema)) == 0);
}

}  // namespace weir::test::opening
