#pragma once

/// \file
/// Appends that land at a later time: timeouts and reminders. Include a backend's header beside it.

#include <weir/ledger.hpp>
#include <weir/schedule/schedule.hpp>

#ifndef WEIR_SEPARATE
#include <weir/schedule/detail/schedule.hpp>
#endif
