#pragma once

#include <cstdint>
#include <functional>

#include <weir/feed/wait_options.hpp>
#include <weir/ledger/detail/port.hpp>

namespace weir::detail {

/// What one look at the database found.
enum class Look : std::uint8_t { found, nothing, look_again };

/// Looks, and sleeps until the next commit between looks, until something is found (true) or the wait is over (false).
template <class Backend>
bool look_until_found(const Port<Backend>& port, const WaitOptions& wait, const std::function<Look()>& look);

}  // namespace weir::detail
