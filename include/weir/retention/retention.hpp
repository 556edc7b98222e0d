#pragma once

#include <weir/feed/erasure.hpp>
#include <weir/feed/holds.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/retention/truncate.hpp>

namespace weir {

/// Removes data from one namespace. A cheap handle, safe to share between threads.
template <class Backend>
class Retention {
public:
    template <class Codec>
    explicit Retention(const Scope<Backend, Codec>& scope) : access_{detail::Gate::access(scope)} {}

    /// Removes the entries below `before_seq`, whatever holds there are. Numbering goes on from the head.
    Truncation truncate(std::string_view stream, std::int64_t before_seq) const {
        return detail::truncate_stream(access_, stream, before_seq);
    }

private:
    detail::Access<Backend> access_;
};

}  // namespace weir
