#include "subject.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace weir::bench {
namespace {

test::EitherBackend::Options native_options(const EitherBackend::Options& options) {
    if (options.schema.empty()) return SqliteOptions{.path = options.location};
    if (options.location.starts_with("mongodb"))
        return MongoOptions{.uri = options.location, .collection = options.schema};
    return PostgresOptions{.uri = options.location, .schema = options.schema};
}

}  // namespace

EitherBackend::EitherBackend(const Options& options) : test::EitherBackend{native_options(options)} {}

Database::Database(const Subject& subject) : places_{subject.places} {
    const std::string name = "bench_" + detail::to_hex(detail::new_uuid().view().substr(0, 6));
    options_ = {subject.is_postgres ? places_.postgres : (places_.folder / name).string(),
                subject.is_postgres ? name : ""};
}

Database::~Database() {
    try {
        if (!options_.schema.empty())
            postgres_value(places_, fmt::format("DROP SCHEMA IF EXISTS {} CASCADE", options_.schema));
        if (options_.schema.empty()) std::filesystem::remove(options_.location);
    } catch (const std::exception& error) {
        fmt::print(stderr, "a database was left behind: {}\n", error.what());
    }
}

double Database::stored_bytes() const {
    if (options_.schema.empty()) return static_cast<double>(std::filesystem::file_size(options_.location));
    return std::stod(postgres_value(places_, fmt::format("SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE "
                                                         "relkind = 'r' AND relnamespace = '{}'::regnamespace",
                                                         options_.schema)));
}

void fill(const BytesScope& scope, std::size_t entries, std::size_t streams) {
    // Several writers share commits, which shortens the wait.
    constexpr std::size_t writers = 8;
    std::vector<std::future<void>> workers;
    for (std::size_t writer = 0; writer < writers; ++writer) {
        workers.push_back(std::async(std::launch::async, [=] {
            for (std::size_t batch = writer; batch < entries / batch_size; batch += writers)
                scope.append_many(stream_name(batch % streams), events());
        }));
    }
    for (auto& worker : workers) worker.get();
    static_cast<void>(Feed{scope}.now());
}

std::string run_child(const std::string& verb, const EitherBackend::Options& database, std::size_t count) {
    std::array<std::string, 5> words{"weir-bench", verb, database.location, database.schema, std::to_string(count)};
    std::array<char*, 6> arguments{};
    std::transform(words.begin(), words.end(), arguments.begin(), [](std::string& word) { return word.data(); });
    std::array<int, 2> ends{};
    check(pipe(ends.data()) == 0, "a pipe opens");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    const int failure = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string output;
    std::array<char, 256> buffer{};
    for (ssize_t size = 0; (size = read(ends[0], buffer.data(), buffer.size())) > 0;)
        output.append(buffer.data(), static_cast<std::size_t>(size));
    close(ends[0]);
    int status = 1;
    check(failure == 0 && waitpid(child, &status, 0) == child && status == 0, "the child process succeeds");
    return output;
}

}  // namespace weir::bench
