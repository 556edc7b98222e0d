#pragma once

#include <weir/storage/loan.hpp>

namespace soci {
class session;
class transaction;
}  // namespace soci

namespace weir::detail {

/// A wrapper that names no types for lending is taken to wrap a SQL backend.
template <class Backend>
struct Lending {
    using Session = soci::session;
    using Transaction = soci::transaction;
};

}  // namespace weir::detail
