#pragma once

#include <memory>
#include <string_view>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/deadline.hpp>

namespace weir {

/// A session or a driver's own connection, lent together with its open transaction. Both are null once that has ended.
struct Loan {
    void* session = nullptr;                ///< The backend's `Session`, unless only a handle was lent.
    std::shared_ptr<void> backend_state{};  ///< What the backend keeps between calls, such as prepared statements.
    void* handle = nullptr;                 ///< The one that was lent, or the one under a session of the engine's.
    std::string_view handle_name{};         ///< Its type's.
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

/// A backend's header names its driver's type of connection here.
template <class Handle>
inline constexpr std::string_view handle_name{};

/// A wrapper that names no handle may be lent any, and the backend inside it decides.
template <class Handle, class Backend>
concept HandleOf = !handle_name<Handle>.empty() &&
                   (!requires { Backend::handle_name; } || Backend::handle_name == handle_name<Handle>);

/// Becomes whichever handle a function of the user's asks for.
template <class Backend>
struct AnyHandle {
    const Loan& loan;

    template <HandleOf<Backend> Handle>
    operator Handle*() const {  // NOLINT(google-explicit-constructor): the parameter's type chooses
        require(loan.handle_name == handle_name<Handle>, "the function asks for a handle of another database's");
        return static_cast<Handle*>(loan.handle);
    }
};

}  // namespace detail
}  // namespace weir
