#pragma once

/// \file
/// AsioScope: writes, reads, following and consumers with Boost.Asio's completion tokens. It needs Boost 1.74, and
/// 1.77 for cancellation slots. Include a backend's header beside it.

#include <weir/asio/handle.hpp>
#include <weir/asio/options.hpp>
#include <weir/asio/scope.hpp>
#include <weir/async.hpp>
#include <weir/consumers.hpp>
