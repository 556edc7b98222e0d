#pragma once

/// \file
/// Retention and erasure.

#include <weir/changes.hpp>
#include <weir/consumers/values.hpp>
#include <weir/retention/retention.hpp>
#include <weir/retention/values.hpp>

#ifndef WEIR_SEPARATE
#include <weir/retention/detail/retention.hpp>
#endif
