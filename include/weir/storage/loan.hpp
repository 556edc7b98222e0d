#pragma once

#include <memory>

#include <weir/core/detail/deadline.hpp>

namespace weir {

/// A session, lent together with its open transaction.
struct Loan {
    void* session = nullptr;                ///< The backend's `Session`. Null once the transaction has ended.
    std::shared_ptr<void> backend_state{};  ///< What the backend keeps between calls, such as prepared statements.
};

namespace detail {

/// The types in which an application lends a transaction to `Backend`. The SQL backends define them for a wrapper that
/// names none.
template <class Backend>
struct Lending;

template <class Backend>
    requires requires {
        typename Backend::Session;
        typename Backend::Transaction;
    }
struct Lending<Backend> {
    using Session = typename Backend::Session;
    using Transaction = typename Backend::Transaction;
};

}  // namespace detail
}  // namespace weir
