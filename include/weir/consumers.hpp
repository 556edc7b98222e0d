#pragma once

/// \file
/// Consumer groups with leases, checkpoints and retries, over the feed or a change stream.

#include <weir/changes.hpp>
#include <weir/consumers/backend.hpp>
#include <weir/consumers/consumer.hpp>
#include <weir/consumers/groups.hpp>
#include <weir/consumers/values.hpp>

#ifndef WEIR_SEPARATE
#include <weir/consumers/detail/consumer.hpp>
#include <weir/consumers/detail/groups.hpp>
#endif
