#pragma once

#include <weir/core/rules.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// A store that can keep tables and their change streams.
template <class Backend>
concept ChangeStreamBackend =
    OwnershipPredicate<typename Backend::Ownership> && detail::TableOperations::performed_by<Backend>;

}  // namespace weir
