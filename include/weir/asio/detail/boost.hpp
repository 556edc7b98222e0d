#pragma once

// What weir uses of Boost.Asio.

#include <boost/version.hpp>
#include <utility>  // Boost 1.74's coroutines use std::exchange without it.

static_assert(BOOST_VERSION >= 107400, "weir: <weir/asio.hpp> needs Boost 1.74 or later");

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#if BOOST_VERSION >= 107700
#include <boost/asio/associated_cancellation_slot.hpp>
#endif
