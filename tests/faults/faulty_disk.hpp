#pragma once

#include <sqlite3.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "faults/tally.hpp"

namespace weir::test {

/// SQLite's default VFS while it lives. It passes everything to the real one, can fail any step, and knows what each
/// file would hold after a power cut. Create it before the database's files, and close all connections before it goes.
class FaultyDisk {
public:
    /// What becomes of the writes that were not synced.
    enum class Unsynced : std::uint8_t { lost, torn, kept };

    /// What a watcher is told of: a read or a write before it happens, and the release of the write lock after.
    enum class Event : std::uint8_t { reading, writing, write_lock_released };
    using Watcher = std::function<void(Event, std::string_view path)>;

    /// Under the real one's name, it is written to as the real one is.
    explicit FaultyDisk(const char* name = "unix") : real_{sqlite3_vfs_find(nullptr)}, vfs_{*real_} {
        current = this;
        vfs_.zName = name;
        vfs_.szOsFile = static_cast<int>(sizeof(File)) + real_->szOsFile;
        vfs_.xOpen = &open;
        vfs_.xDelete = [](sqlite3_vfs*, const char* path, int sync_folder) {
            const std::lock_guard lock{current->mutex_};
            if (current->step()) return SQLITE_IOERR_DELETE;
            current->images_[path] = {};
            return current->real_->xDelete(current->real_, path, sync_folder);
        };
        sqlite3_vfs_register(&vfs_, 1);
    }
    FaultyDisk(const FaultyDisk&) = delete;
    FaultyDisk& operator=(const FaultyDisk&) = delete;
    ~FaultyDisk() {
        sqlite3_vfs_unregister(&vfs_);
        sqlite3_vfs_register(real_, 1);
    }

    /// Lets so many reads, writes, syncs, truncations and deletions pass, then fails one or, if `for_good`, all.
    void fail_after(int steps, bool for_good) {
        const std::lock_guard lock{mutex_};
        fault_ = {.steps_left = steps, .for_good = for_good};
    }

    /// Files cannot grow from now on.
    void fill_up() {
        const std::lock_guard lock{mutex_};
        fault_ = {.full = true};
    }

    void fail_syncs() {
        const std::lock_guard lock{mutex_};
        fault_ = {.syncs = true};
    }

    /// How many checkpoints were tried so far.
    [[nodiscard]] int checkpoints() const { return checkpoints_; }

    /// Reports success for syncs without doing them, as a drive with a volatile cache does.
    void ignore_syncs() { lying_ = true; }

    /// The watcher may use the database, and is not told of what it does itself. Set it while no other thread runs.
    void watch(Watcher watcher) { watcher_ = std::move(watcher); }

    /// Ends the fault, and says whether it struck.
    bool repair() {
        const std::lock_guard lock{mutex_};
        return tallied(std::exchange(fault_, {}).struck);
    }

    /// Writes the database at `from`, with its journals, to `to` as a restart would find it.
    void copy_survivors(const std::string& from, const std::string& to, Unsynced fate, std::uint32_t seed = 0) {
        const std::lock_guard lock{mutex_};
        std::mt19937 random{seed};
        std::filesystem::remove(to + "-shm");
        for (const char* suffix : {"", "-wal", "-journal"}) {
            const Image& image = images_[std::filesystem::weakly_canonical(from + suffix)];
            std::string bytes = image.synced;
            for (const Write& write : image.unsynced) {
                if (fate == Unsynced::kept) apply(write, bytes);
                if (fate == Unsynced::torn) apply_some_sectors(write, bytes, random);
            }
            std::filesystem::remove(to + suffix);
            if (!bytes.empty()) std::ofstream{to + suffix, std::ios::binary} << bytes;
        }
    }

private:
    struct Write {
        std::size_t offset = 0;
        std::optional<std::string> bytes{};  // none truncates the file at `offset`
    };
    struct Image {
        std::string synced{};
        std::vector<Write> unsynced{};
    };
    struct Fault {
        int steps_left = -1;
        bool for_good = false;
        bool full = false;
        bool syncs = false;
        bool struck = false;
    };
    struct File {
        sqlite3_file base;
        const char* path;
        Image* image;  // the real VFS's file follows
    };

    static void apply(const Write& write, std::string& file) {
        if (!write.bytes) return file.resize(write.offset);
        file.resize(std::max(file.size(), write.offset + write.bytes->size()));
        file.replace(write.offset, write.bytes->size(), *write.bytes);
    }

    static void apply_some_sectors(const Write& write, std::string& file, std::mt19937& random) {
        constexpr std::size_t sector = 512;
        const bool whole = random() % 4 != 0;
        if (whole) return apply(write, file);
        for (std::size_t at = 0; write.bytes && at < write.bytes->size(); at += sector) {
            if (random() % 2 == 0) apply({write.offset + at, write.bytes->substr(at, sector)}, file);
        }
    }

    /// Counts a step, and says whether it fails.
    bool step() {
        if (fault_.struck && fault_.for_good) return true;
        if (fault_.steps_left < 0 || fault_.steps_left-- > 0) return false;
        return fault_.struck = true;
    }

    static sqlite3_file* inner(sqlite3_file* file) { return &(reinterpret_cast<File*>(file) + 1)->base; }
    static Image* image_of(sqlite3_file* file) { return reinterpret_cast<File*>(file)->image; }

    template <auto Method, class... Arguments>
    static auto pass(sqlite3_file* file, Arguments... arguments) {
        return (inner(file)->pMethods->*Method)(inner(file), arguments...);
    }

    static void tell(Event event, sqlite3_file* file) {
        static thread_local bool telling = false;
        if (!current->watcher_ || std::exchange(telling, true)) return;
        current->watcher_(event, reinterpret_cast<File*>(file)->path);
        telling = false;
    }

    static int lock_index(sqlite3_file* file, int first, int count, int flags) {
        const int status = pass<&sqlite3_io_methods::xShmLock>(file, first, count, flags);
        constexpr int write_lock = 0;
        constexpr int checkpoint_lock = 1;
        const bool released = (flags & SQLITE_SHM_UNLOCK) != 0;
        if (released && first == checkpoint_lock) ++current->checkpoints_;
        if (released && first == write_lock) tell(Event::write_lock_released, file);
        return status;
    }

    static int read(sqlite3_file* file, void* into, int size, sqlite3_int64 offset) {
        tell(Event::reading, file);
        const std::lock_guard lock{current->mutex_};
        return current->step() ? SQLITE_IOERR_READ : pass<&sqlite3_io_methods::xRead>(file, into, size, offset);
    }

    static int write(sqlite3_file* file, const void* from, int size, sqlite3_int64 offset) {
        tell(Event::writing, file);
        const std::lock_guard lock{current->mutex_};
        if (current->step()) return SQLITE_IOERR_WRITE;
        sqlite3_int64 length = 0;
        if (current->fault_.full && pass<&sqlite3_io_methods::xFileSize>(file, &length) == SQLITE_OK &&
            offset + size > length) {
            current->fault_.struck = true;
            return SQLITE_FULL;
        }
        image_of(file)->unsynced.push_back(
            {static_cast<std::size_t>(offset),
             std::string{static_cast<const char*>(from), static_cast<std::size_t>(size)}});
        return pass<&sqlite3_io_methods::xWrite>(file, from, size, offset);
    }

    static int truncate(sqlite3_file* file, sqlite3_int64 size) {
        const std::lock_guard lock{current->mutex_};
        if (current->step()) return SQLITE_IOERR_TRUNCATE;
        image_of(file)->unsynced.push_back({static_cast<std::size_t>(size)});
        return pass<&sqlite3_io_methods::xTruncate>(file, size);
    }

    /// The image stands for the platter, so the real file needs no sync.
    static int sync(sqlite3_file* file, int /*flags*/) {
        const std::lock_guard lock{current->mutex_};
        if (current->step() || current->fault_.syncs) return SQLITE_IOERR_FSYNC;
        if (current->lying_) return SQLITE_OK;
        Image& image = *image_of(file);
        for (const Write& unsynced : std::exchange(image.unsynced, {})) apply(unsynced, image.synced);
        return SQLITE_OK;
    }

    static int open(sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* out_flags) {
        using Io = sqlite3_io_methods;
        static constexpr Io methods{2,
                                    &pass<&Io::xClose>,
                                    &read,
                                    &write,
                                    &truncate,
                                    &sync,
                                    &pass<&Io::xFileSize>,
                                    &pass<&Io::xLock>,
                                    &pass<&Io::xUnlock>,
                                    &pass<&Io::xCheckReservedLock>,
                                    &pass<&Io::xFileControl>,
                                    &pass<&Io::xSectorSize>,
                                    &pass<&Io::xDeviceCharacteristics>,
                                    &pass<&Io::xShmMap>,
                                    &lock_index,
                                    &pass<&Io::xShmBarrier>,
                                    &pass<&Io::xShmUnmap>,
                                    nullptr,
                                    nullptr};
        const std::lock_guard lock{current->mutex_};
        const int status = current->real_->xOpen(current->real_, path, inner(file), flags, out_flags);
        const char* name = path == nullptr ? "" : path;
        *reinterpret_cast<File*>(file) = {{status == SQLITE_OK ? &methods : nullptr}, name, &current->images_[name]};
        return status;
    }

    static inline FaultyDisk* current = nullptr;

    sqlite3_vfs* real_;
    sqlite3_vfs vfs_;
    std::mutex mutex_;
    std::map<std::string, Image> images_;
    Fault fault_;
    Watcher watcher_;
    std::atomic<int> checkpoints_ = 0;
    bool lying_ = false;
};

}  // namespace weir::test
