#pragma once

/// \file
/// Tables of JSON items, and the change streams that capture their writes. Include a backend's header beside it.

#include <weir/changes/backend.hpp>
#include <weir/changes/follow.hpp>
#include <weir/changes/item.hpp>
#include <weir/changes/options.hpp>
#include <weir/changes/streams.hpp>
#include <weir/changes/tables.hpp>
#include <weir/changes/values.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/changes/detail/expressions.hpp>
#include <weir/changes/detail/item.hpp>
#include <weir/changes/detail/streams.hpp>
#include <weir/changes/detail/tables.hpp>
#endif
