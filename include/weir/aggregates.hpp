#pragma once

/// \file
/// Aggregates: a state that is rebuilt from a stream's events, and commands that it turns into new ones. Include a
/// backend's header beside it, unless you only test them with `given`.

#include <weir/aggregates/aggregates.hpp>
#include <weir/aggregates/given.hpp>
#include <weir/aggregates/model.hpp>
#include <weir/events.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/aggregates/detail/store.hpp>
#endif
