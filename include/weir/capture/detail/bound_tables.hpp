#pragma once

#include <weir/capture/detail/table_port.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/port_loans.hpp>

namespace weir::detail {

template <class Backend>
TablePort table_port(const Port<Backend>& port) {
    require(!port.lent, "capture and mirrors run transactions of their own: give them a scope that is in none");
    const auto transact = [port](const TablePort::Work& work) {
        const auto body = [&](const Port<Backend>& inner) {
            const UseTables use{[&](const user::Tables& tables) { work(inner.erased(), tables); }};
            require(inner.perform(use), without_tables);
        };
        port.transact(body, {.idle_timeout = port.timeout});
    };
    return {port.erased(), [port](const TablePort::Look& look) { return port.perform(UseTables{look}); }, transact};
}

}  // namespace weir::detail
