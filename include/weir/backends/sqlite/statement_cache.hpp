#pragma once

#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weir/backends/sql/connection.hpp>
#include <weir/backends/sqlite/native.hpp>

namespace weir::detail::sqlite {

struct Finalize {
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Prepared = std::unique_ptr<sqlite3_stmt, Finalize>;

/// The statements that one connection has prepared on its handle.
struct StatementCache {
    std::unordered_map<const sql::Statement*, Prepared> statements{};
    bool closed = false;  ///< The application closed the handle. Another may have its address by now.
};

/// Empties the caches on a lent handle when the application closes it. A statement left over would keep the handle
/// open, with its transaction and its locks. SQLite announces a close to virtual tables, so each handle gets one,
/// which is in no schema and is never read.
class CloseWatch {
public:
    /// The handle must have loaded its schema. If it admits no virtual table, the cache keeps it open as long as it
    /// lives.
    static void add(sqlite3* db, const std::shared_ptr<StatementCache>& cache) {
        CloseWatch& watch = instance();
        {
            const std::lock_guard lock{watch.mutex_};
            if (const auto found = watch.caches_.find(db); found != watch.caches_.end()) {
                std::erase_if(found->second, [](const auto& other) { return other.expired(); });
                return found->second.push_back(cache);
            }
        }
        // Each copy of weir in the process has a table of its own.
        const std::string name = fmt::format("weir_close_watch_{}", fmt::ptr(&watch));
        sqlite3_stmt* statement = nullptr;
        sqlite3_create_module(db, name.c_str(), &watch.module_, nullptr);
        sqlite3_prepare_v2(db, ("SELECT 1 FROM " + name).c_str(), -1, &statement, nullptr);
        if (Prepared{statement} == nullptr) return;
        const std::lock_guard lock{watch.mutex_};
        watch.caches_[db].push_back(cache);
    }

private:
    struct Table : sqlite3_vtab {
        sqlite3* db = nullptr;
    };

    CloseWatch() {
        module_.xConnect = &connect;
        module_.xDisconnect = &disconnect;
        module_.xBestIndex = [](sqlite3_vtab*, sqlite3_index_info*) { return SQLITE_OK; };
        module_.xOpen = [](sqlite3_vtab*, sqlite3_vtab_cursor**) { return SQLITE_ERROR; };
    }

    /// Never destroyed, since a session with static storage may close after it would be.
    static CloseWatch& instance() {
        static auto* const watch = new CloseWatch;
        return *watch;
    }

    static int connect(sqlite3* db, void* /*context*/, int /*count*/, const char* const* /*arguments*/,
                       sqlite3_vtab** table, char** /*message*/) {
        if (const int code = sqlite3_declare_vtab(db, "CREATE TABLE x (unused)"); code != SQLITE_OK) return code;
        *table = new (std::nothrow) Table{{}, db};
        return *table == nullptr ? SQLITE_NOMEM : SQLITE_OK;
    }

    static int disconnect(sqlite3_vtab* base) {
        const std::unique_ptr<Table> table{static_cast<Table*>(base)};
        std::unique_lock lock{instance().mutex_};
        const auto entry = instance().caches_.extract(table->db);
        lock.unlock();
        if (entry.empty()) return SQLITE_OK;
        for (const std::weak_ptr<StatementCache>& watched : entry.mapped()) {
            if (const auto cache = watched.lock()) {
                cache->statements.clear();
                cache->closed = true;
            }
        }
        return SQLITE_OK;
    }

    sqlite3_module module_{};
    std::mutex mutex_;
    std::unordered_map<sqlite3*, std::vector<std::weak_ptr<StatementCache>>> caches_;
};

}  // namespace weir::detail::sqlite
