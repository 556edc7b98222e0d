#pragma once

#include <weir/ledger/engine.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/storage/backend.hpp>
#include <weir/storage/operations.hpp>
#include <weir/verify/report.hpp>

namespace weir {

/// A store whose invariants can be checked.
template <class Backend>
concept VerifiableBackend = FeedBackend<Backend> && detail::VerifyOperations::performed_by<Backend>;

namespace detail {

template <class Backend>
VerifyReport verify_namespace(const Port<Backend>& port, const VerifyOptions& options);

template <class Backend>
VerifyReport verify_all(Port<Backend> port, const PagedView<std::string>& namespaces, const VerifyOptions& options);

}  // namespace detail

/// Checks every stored invariant of one namespace, in bounded memory. Writers and retention may run meanwhile.
/// It repairs nothing; like any reader of the feed, it gives waiting commits their versions. The scope's timeout
/// holds for each page. Damage is reported, not thrown, unless the database itself cannot be read.
template <class Backend, class Codec>
[[nodiscard]] VerifyReport verify(const Scope<Backend, Codec>& scope, const VerifyOptions& options = {}) {
    static_assert(detail::demand<Backend>(detail::VerifyOperations{}));
    return detail::verify_namespace(port_of(scope), options);
}

/// Checks every namespace, and that each entry belongs to one.
template <class Backend, class Clock, class Codec>
[[nodiscard]] VerifyReport verify(const StreamEngine<Backend, Clock, Codec>& engine,
                                  const VerifyOptions& options = {}) {
    static_assert(detail::demand<Backend>(detail::VerifyOperations{}));
    return detail::verify_all(port_of(engine.scope()), engine.namespaces(), options);
}

}  // namespace weir
