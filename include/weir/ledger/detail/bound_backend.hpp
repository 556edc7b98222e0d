#pragma once

#include <memory>
#include <utility>

#include <weir/ledger/detail/port_calls.hpp>

namespace weir::detail {

template <class Operation>
struct BoundOperation {
    typename Operation::Result (*perform)(void* backend, const Operation&, const Call&) = nullptr;

    /// One that the backend lacks stays null: each handle demands those that it uses.
    template <class Backend>
    static constexpr BoundOperation of() {
        if constexpr (PerformsOne<Backend, Operation>) {
            return {[](void* backend, const Operation& operation, const Call& call) {
                return static_cast<Backend*>(backend)->perform(operation, call);
            }};
        } else {
            return {};
        }
    }
};

template <class List>
struct BoundOperations;

template <class... List>
struct BoundOperations<Operations<List...>> : BoundOperation<List>... {
    template <class Backend>
    static constexpr BoundOperations of() {
        return {BoundOperation<List>::template of<Backend>()...};
    }
};

struct BoundBackend::Table : BoundOperations<Bound> {};

template <class Backend>
BoundBackend::BoundBackend(std::shared_ptr<Backend> backend) : backend_{std::move(backend)} {
    static constexpr Table table{Table::of<Backend>()};
    table_ = &table;
}

template <class Operation>
    requires BoundBackend::Bound::has<Operation>
typename Operation::Result BoundBackend::perform(const Operation& operation, const Call& call) {
    return static_cast<const BoundOperation<Operation>&>(*table_).perform(backend_.get(), operation, call);
}

template <class Backend>
AnyPort Port<Backend>::erased() const {
    static_assert(demand<Backend>(TableOperations{}));
    return {core, std::make_shared<BoundBackend>(backend), ns, timeout, stop, read_only, lent};
}

}  // namespace weir::detail
