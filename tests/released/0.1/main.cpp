#include "database.hpp"

template class weir::StreamEngine<weir::Sqlite>;
template class weir::Scope<weir::Sqlite>;
template class weir::StreamEngine<weir::Postgres>;
template class weir::Scope<weir::Postgres>;

int main() {
    using namespace released;
    check_fields();
    check_values();
    check_ledger();
    check_hooks();
    check_policies();
    check_changes();
    check_consumers();
    check_replication();
    check_retention();
    check_wire();
    std::cout << checks << " checks, " << failures << " failed\n";
    return failures == 0 ? 0 : 1;
}
