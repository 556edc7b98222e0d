#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weir/backends/sqlite/native.hpp>

namespace weir::detail::sqlite {

/// While it lives, which is for one COMMIT, consecutive writes to the log reach the system as one. SQLite makes two for
/// each page. The same bytes land in the same places, and all of them before the commit's last page is reported as
/// written, so before any sync and before any reader learns of them. What is left at the end belongs to a commit that
/// failed, and is dropped.
class GatheredLog {
public:
    /// SQLite's own VFS writes less than 128 KiB at a time.
    static constexpr std::size_t bytes_max = std::size_t{127} << 10U;

    /// Another VFS, such as one that encrypts, may rely on getting whole pages.
    static bool suits(sqlite3* db) {
        sqlite3_vfs* vfs = nullptr;
        sqlite3_file_control(db, "main", SQLITE_FCNTL_VFS_POINTER, static_cast<void*>(&vfs));
        return vfs != nullptr && std::string_view{vfs->zName} == "unix";
    }

    /// `db` must be in WAL mode. With no room it does nothing.
    GatheredLog(sqlite3* db, std::span<char> room) : room_{room}, file_{room.empty() ? nullptr : log_file(db)} {
        if (file_ == nullptr || file_->pMethods == nullptr) return;
        real_ = file_->pMethods;
        methods_ = *real_;
        methods_.xWrite = [](sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
            return of(file).write({static_cast<const char*>(bytes), static_cast<std::size_t>(size)}, offset);
        };
        methods_.xRead = &after_flush<&sqlite3_io_methods::xRead>;
        methods_.xSync = &after_flush<&sqlite3_io_methods::xSync>;
        methods_.xTruncate = &after_flush<&sqlite3_io_methods::xTruncate>;
        methods_.xFileSize = &after_flush<&sqlite3_io_methods::xFileSize>;
        file_->pMethods = &methods_;
    }
    GatheredLog(const GatheredLog&) = delete;
    GatheredLog& operator=(const GatheredLog&) = delete;
    ~GatheredLog() {
        if (real_ != nullptr) file_->pMethods = real_;
    }

private:
    static GatheredLog& of(sqlite3_file* file) {
        static_assert(std::is_standard_layout_v<GatheredLog>);
        return *reinterpret_cast<GatheredLog*>(const_cast<sqlite3_io_methods*>(file->pMethods));
    }

    template <auto Method, class... Arguments>
    static int after_flush(sqlite3_file* file, Arguments... arguments) {
        GatheredLog& self = of(file);
        const int code = self.flush();
        return code == SQLITE_OK ? (self.real_->*Method)(file, arguments...) : code;
    }

    /// In the log's format, the header of a commit's last frame gives the database's size, and the others 0.
    static bool heads_last_frame(std::string_view bytes) {
        constexpr std::size_t frame_header_bytes = 24;
        return bytes.size() == frame_header_bytes && bytes.substr(4, 4) != std::string_view{"\0\0\0\0", 4};
    }

    int write(std::string_view bytes, sqlite3_int64 offset) {
        if (offset != start_ + static_cast<sqlite3_int64>(used_) || bytes.size() > room_.size() - used_) {
            if (const int code = flush(); code != SQLITE_OK) return code;
            start_ = offset;
        }
        std::memcpy(&room_[used_], bytes.data(), bytes.size());
        used_ += bytes.size();
        if (is_ending_) return flush();
        is_ending_ = heads_last_frame(bytes);
        return SQLITE_OK;
    }

    int flush() {
        const auto size = static_cast<int>(std::exchange(used_, 0));
        return size == 0 ? SQLITE_OK : real_->xWrite(file_, room_.data(), size, std::exchange(start_, start_ + size));
    }

    sqlite3_io_methods methods_{};  // first, so that the file leads here
    std::span<char> room_;
    sqlite3_file* file_;
    const sqlite3_io_methods* real_ = nullptr;
    sqlite3_int64 start_ = 0;
    std::size_t used_ = 0;
    bool is_ending_ = false;
};

}  // namespace weir::detail::sqlite
