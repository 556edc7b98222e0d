#pragma once

/// \file
/// Tables of JSON items, and the change streams that capture their writes. Include a backend's header beside it.

#include <weir/changes/follow.hpp>
#include <weir/changes/streams.hpp>
#include <weir/changes/tables.hpp>
