#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/memory.hpp>

namespace weir::detail {

/// Runs the user's code before a write. What it throws becomes an Error that proves nothing was written.
template <class Function>
decltype(auto) call_user(std::string_view what, Function&& function) {
    try {
        return std::forward<Function>(function)();
    } catch (const Error& error) {
        throw error.with(Disposition::not_committed);
    } catch (const std::bad_alloc&) {
        std::throw_with_nested(out_of_memory());
    } catch (...) {
        // The cause may quote a record, so it is nested and stays out of the message.
        std::throw_with_nested(Error{Errc::callback_failed, std::string{what} + " threw; the cause is nested"});
    }
}

}  // namespace weir::detail
