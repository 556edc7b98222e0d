#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <weir/changes/tables.hpp>

namespace weir::detail::dynamo {

/// The tables that requests have opened, which spares each request a read. A handle may be stale: the library then
/// refuses it, and the handler asks again with a fresh one. Safe to share between threads.
class TableCache {
public:
    using Name = std::pair<std::string, std::string>;  ///< The account, and the table.

    [[nodiscard]] std::optional<Table> find(const Name& name) {
        const std::lock_guard lock{mutex_};
        const auto found = tables_.find(name);
        return found == tables_.end() ? std::nullopt : std::optional{found->second};
    }

    void keep(Name name, const Table& table) {
        const std::lock_guard lock{mutex_};
        if (tables_.size() >= tables_max) tables_.clear();
        tables_.insert_or_assign(std::move(name), table);
    }

private:
    static constexpr std::size_t tables_max = 1'024;

    std::mutex mutex_;
    std::map<Name, Table> tables_;
};

}  // namespace weir::detail::dynamo
