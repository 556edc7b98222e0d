#pragma once

/// \file
/// Consumer groups with leases, checkpoints and retries, over the feed or a change stream.

#include <weir/changes/follow.hpp>
#include <weir/consumers/consumer.hpp>
#include <weir/consumers/groups.hpp>
