#pragma once

#include <functional>
#include <string_view>

#include <weir/ledger/detail/port.hpp>

namespace weir::detail {

/// A port, and the application's tables behind it, for any backend.
struct TablePort {
    using Look = std::function<void(const user::Tables&)>;
    /// Its port is inside the transaction.
    using Work = std::function<void(const AnyPort&, const user::Tables&)>;

    AnyPort port;
    std::function<bool(const Look&)> look;      ///< False in a store without tables.
    std::function<void(const Work&)> transact;  ///< Throws there.
};

inline constexpr std::string_view without_tables = "capture and mirrors need SQLite or PostgreSQL";

/// bound_tables.hpp defines it.
template <class Backend>
TablePort table_port(const Port<Backend>& port);

}  // namespace weir::detail
