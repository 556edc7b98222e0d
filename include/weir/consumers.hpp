#pragma once

/// \file
/// Blocking reads of a stream, a shard or the feed, and consumer groups with leases, checkpoints and retries.

#include <weir/consumers/consumer.hpp>
#include <weir/consumers/follow_shard.hpp>
#include <weir/consumers/groups.hpp>
#include <weir/feed/follow.hpp>
