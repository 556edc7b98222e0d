#include "either_backend.hpp"

#include <soci/transaction.h>

#include <weir/backends/mongodb/driver.hpp>
#include <weir/backends/postgres/driver.hpp>
#include <weir/backends/sqlite/driver.hpp>

#include "mongo_session.hpp"

namespace weir::test {
namespace {

/// The tests call these without their definitions.
[[gnu::used]] const std::pair emitted{&Mongo::shard, &Mongo::error_from};

/// Takes MongoDB's sessions out of SOCI's, and puts them in.
template <class Operation>
typename Operation::Result perform_on_mongo(Mongo& backend, Operation operation, Call call) {
    if (Loan* outer = call.loan; outer != nullptr && outer->session != nullptr) {
        auto& session = *static_cast<soci::session*>(outer->session);
        if (outer->backend_state == nullptr)
            outer->backend_state = std::make_shared<Loan>(Loan{&mongo_session(session)});
        call.loan = static_cast<Loan*>(outer->backend_state.get());
    }
    if constexpr (std::same_as<Operation, detail::Transact>) {
        operation.body = [body = operation.body](Loan& inner) {
            soci::session session{MongoCarrier::Factory{static_cast<Mongo::Session*>(inner.session)}, ""};
            Loan outer{&session, std::make_shared<Loan>(inner)};
            body(outer);
        };
    } else if constexpr (std::same_as<Operation, detail::CommitLoan>) {
        backend.perform(detail::CommitLoan{call.loan->session, operation.ns}, call);
        if (operation.transaction != nullptr) static_cast<soci::transaction*>(operation.transaction)->commit();
        return {};
    }
    return backend.perform(operation, call);
}

}  // namespace

EitherBackend::EitherBackend(const Options& options) {
    if (const auto* sqlite = std::get_if<SqliteOptions>(&options)) {
        backend_ = std::make_shared<Sqlite>(*sqlite);
    } else if (const auto* mongo = std::get_if<MongoOptions>(&options)) {
        backend_ = std::make_shared<Mongo>(*mongo);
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
    if (const auto* mongo = std::get_if<2>(&backend_)) return perform_on_mongo(**mongo, operation, call);
    return std::get<1>(backend_)->perform(operation, call);
}

#define WEIR_INSTANTIATE(Operation) \
    template detail::Operation::Result EitherBackend::perform(const detail::Operation&, const Call&);
WEIR_FOR_EACH_OPERATION(WEIR_INSTANTIATE)
#undef WEIR_INSTANTIATE

}  // namespace weir::test
