#pragma once

#include <soci/soci.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include <weir/sqlite.hpp>

#include "support/database.hpp"

namespace weir::test {

using SqliteEngine = StreamEngine<Sqlite>;

inline std::filesystem::path folder_of(const Database& db) {
    return std::filesystem::path{db.options().location}.parent_path();
}

/// The names in a folder, in order, with a space after each.
inline std::string names_in(const std::filesystem::path& folder) {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator{folder}) names.insert(entry.path().filename());
    std::string text;
    for (const auto& name : names) text += name + " ";
    return text;
}

inline std::unique_ptr<soci::session> session_on(const std::string& path) {
    return std::make_unique<soci::session>(*soci::factory_sqlite3(), fmt::format("db=\"{}\"", path));
}

/// Another process, which runs `work` each time it is asked. Create it before this process opens the database or
/// starts a thread.
class OtherProcess {
public:
    explicit OtherProcess(const std::function<void()>& work) {
        std::array<int, 2> ends{};
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
        id_ = fork();
        REQUIRE(id_ >= 0);
        socket_ = ends[id_ == 0 ? 1 : 0];
        close(ends[id_ == 0 ? 0 : 1]);
        if (id_ != 0) return;
        try {
            for (char byte = 0; recv(socket_, &byte, 1, 0) == 1; send(socket_, &byte, 1, MSG_NOSIGNAL)) work();
        } catch (const std::exception& error) {
            fmt::print(stderr, "the other process failed: {}\n", error.what());
        }
        _exit(0);
    }
    OtherProcess(const OtherProcess&) = delete;
    OtherProcess& operator=(const OtherProcess&) = delete;
    ~OtherProcess() {
        shutdown(socket_, SHUT_RDWR);
        waitpid(id_, nullptr, 0);
        close(socket_);
    }

    /// Whether the work was done.
    [[nodiscard]] bool run() const {
        char byte = 0;
        return send(socket_, &byte, 1, MSG_NOSIGNAL) == 1 && recv(socket_, &byte, 1, 0) == 1;
    }

private:
    pid_t id_ = 0;
    int socket_ = -1;
};

}  // namespace weir::test
