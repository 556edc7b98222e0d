#pragma once

#include <functional>
#include <string_view>

namespace weir::detail {

namespace user {
struct Tables;
}  // namespace user

/// Gives `body` the application's own tables, as user_tables.hpp describes them. It writes only in a lent transaction.
/// False, with `body` not run, in a store that has no such tables.
struct UseTables {
    using Result = bool;
    static constexpr std::string_view name = "use_tables";

    std::function<void(const user::Tables&)> body{};
};

}  // namespace weir::detail
