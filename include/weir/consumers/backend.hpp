#pragma once

#include <weir/storage/backend.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// A store that can keep consumer groups.
template <class Backend>
concept ConsumerBackend = FeedBackend<Backend> && detail::FollowOperations::performed_by<Backend>;

}  // namespace weir
