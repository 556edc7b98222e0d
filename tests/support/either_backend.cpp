#include "either_backend.hpp"

#include <weir/backends/postgres/driver.hpp>
#include <weir/backends/sqlite/driver.hpp>

namespace weir::test {

EitherBackend::EitherBackend(const Options& options) {
    if (const auto* sqlite = std::get_if<SqliteOptions>(&options)) {
        backend_ = std::make_shared<Sqlite>(*sqlite);
    } else {
        backend_ = std::make_shared<Postgres>(std::get<PostgresOptions>(options));
    }
}

BackendTraits EitherBackend::traits() const {
    return std::visit([](const auto& backend) { return backend->traits(); }, backend_);
}

template <class Operation>
    requires detail::is_operation<Operation>
typename Operation::Result EitherBackend::perform(const Operation& operation, const Call& call) {
    if (const auto* sqlite = std::get_if<0>(&backend_)) return (*sqlite)->perform(operation, call);
    return std::get<1>(backend_)->perform(operation, call);
}

#define WEIR_INSTANTIATE(Operation) \
    template detail::Operation::Result EitherBackend::perform(const detail::Operation&, const Call&);
WEIR_FOR_EACH_OPERATION(WEIR_INSTANTIATE)
#undef WEIR_INSTANTIATE

}  // namespace weir::test
