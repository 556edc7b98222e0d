#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <utility>

#include <weir/backends/sqlite/native.hpp>

namespace weir::detail::sqlite {

/// Files are only ever looked at by name: closing a descriptor of one would drop this process's locks on it.
inline std::optional<struct stat> status_of(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional{status} : std::nullopt;
}

/// Tells a file from every other that exists at the same time.
using FileId = std::pair<dev_t, ino_t>;

inline std::optional<FileId> id_of(const std::string& path) {
    const auto status = status_of(path);
    return status ? std::optional{FileId{status->st_dev, status->st_ino}} : std::nullopt;
}

/// The files that an engine opened, and whether their names still lead to them. SQLite itself goes on writing to a
/// file that has lost its name. Safe to use from any thread.
class DatabaseFile {
public:
    /// A folder's change time has a coarse tick, so it vouches for the folder only once it is this old.
    static constexpr std::chrono::milliseconds settling_time{100};

    explicit DatabaseFile(std::string resolved_path)
        : path_{std::move(resolved_path)}, folder_{std::filesystem::path{path_}.parent_path()} {}

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] const std::string& log_path() const { return log_path_; }
    [[nodiscard]] const std::string& index_path() const { return index_path_; }

    [[nodiscard]] bool was_opened() const {
        const std::shared_lock lock{mutex_};
        return id_.has_value();
    }

    /// Takes a handle that was just opened on the path. The first one decides which file is the engine's.
    void note_opened(sqlite3* db) {
        {
            const std::lock_guard lock{mutex_};
            if (!id_) id_ = id_of(path_);
        }
        if (has_moved(db)) loss_ = Loss::database;
        require_intact();
    }

    /// A connection has the log and its index open, so that SQLite will not remove them until `release_log`.
    void hold_log() {
        const std::lock_guard lock{mutex_};
        if (log_holders_++ > 0) return;
        log_id_ = id_of(log_path_);
        index_id_ = id_of(index_path_);
    }

    /// Comes before the connection closes.
    void release_log() {
        const std::lock_guard lock{mutex_};
        if (--log_holders_ == 0) log_id_ = index_id_ = std::nullopt;
    }

    /// Once false it stays so, as a later file may get the same id. One `stat` while the folder does not change.
    [[nodiscard]] bool intact() {
        if (loss_ != Loss::none) return false;
        const std::optional<std::int64_t> stamp = settled_folder_stamp();
        if (stamp == intact_at_.load()) return true;
        const std::shared_lock lock{mutex_};
        if (lost(path_, id_)) {
            loss_ = Loss::database;
        } else if (lost(log_path_, log_id_) || lost(index_path_, index_id_)) {
            loss_ = Loss::log;
        } else if (stamp) {
            intact_at_ = *stamp;
        }
        return loss_ == Loss::none;
    }

    void require_intact(Disposition disposition = Disposition::not_committed) {
        if (intact()) return;
        throw Error{Errc::storage,
                    loss_ == Loss::database
                        ? "the database file was deleted, renamed or replaced while it was open: close everything that "
                          "uses it, see that the -wal file beside it is its own or gone, and open it again"
                        : "the database's -wal or -shm file was deleted or replaced while it was open: close "
                          "everything that uses the database, and open it again",
                    {{"path", path_}},
                    disposition};
    }

    /// The last connection to close copies its log into the database, then deletes whatever has the log's name. That
    /// saves the commits in a log that was deleted, but must not happen to the log of another.
    [[nodiscard]] bool may_clean_up() {
        if (intact()) return true;
        const std::shared_lock lock{mutex_};
        return loss_ == Loss::log && !lost(path_, id_) && !id_of(log_path_);
    }

    /// Whether this is the main database of `db`. A hard link to it is not: it has a log of its own.
    [[nodiscard]] bool is_main_of(sqlite3* db) const {
        const char* opened = sqlite3_db_filename(db, "main");
        const std::string name = opened == nullptr ? "" : opened;
        if (name.empty() || has_moved(db)) return false;
        return name == path_ || (id_of(name) == id_of(path_) && id_of(name + "-wal") == id_of(log_path_));
    }

private:
    enum class Loss : std::uint8_t { none, database, log };

    /// A process that has given up the right to look cannot tell, and carries on.
    static bool lost(const std::string& path, const std::optional<FileId>& id) {
        if (!id) return false;
        const std::optional<FileId> found = id_of(path);
        return found ? found != id : errno == ENOENT || errno == ENOTDIR;
    }

    /// Changes whenever a name in the folder does. None if the file system's time is too coarse to promise that.
    [[nodiscard]] std::optional<std::int64_t> settled_folder_stamp() const {
        const auto settled = std::chrono::system_clock::now().time_since_epoch() - settling_time;
        const auto status = status_of(folder_);
        if (!status) return std::nullopt;
#ifdef __APPLE__
        const timespec time = status->st_ctimespec;
#else
        const timespec time = status->st_ctim;
#endif
        const auto changed = std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
        if (time.tv_nsec == 0 || changed > settled) return std::nullopt;
        // Two folders that were made in one tick may trade names.
        return changed.count() ^ static_cast<std::int64_t>(status->st_ino);
    }

    const std::string path_;
    const std::string folder_;
    const std::string log_path_ = path_ + "-wal";
    const std::string index_path_ = path_ + "-shm";
    mutable std::shared_mutex mutex_;
    std::optional<FileId> id_;
    std::optional<FileId> log_id_;
    std::optional<FileId> index_id_;
    int log_holders_ = 0;
    std::atomic<Loss> loss_ = Loss::none;
    std::atomic<std::int64_t> intact_at_ = 0;
};

}  // namespace weir::detail::sqlite
