#pragma once

#include <utility>

#include <weir/asio/handle.hpp>
#include <weir/asio/options.hpp>

namespace weir {

/// One namespace for an Asio event loop. It owns an AsyncWriter with its threads, unless the scope is read-only, and
/// starts further threads for reads and waits as they are needed. Like a socket, it and its handles must not outlive
/// the executor's context. The context's destruction ends the calls of one that a suspended coroutine owns.
template <class Backend, class Codec = JsonCodec>
class AsioScope : public AsioHandle<Backend, Codec> {
public:
    /// Its calls get the scope's timeout and stop token. The scope must not be in a transaction. Touches no database.
    AsioScope(boost::asio::any_io_executor executor, const Scope<Backend, Codec>& scope,
              const AsioOptions& options = {})
        : AsioHandle<Backend, Codec>{std::move(executor), scope, options} {}

    AsioScope(const AsioScope&) = delete;
    AsioScope& operator=(const AsioScope&) = delete;

    /// Cancels every call but the writes, and returns once all handlers are posted. It waits for the database, to end
    /// the writes and let consumers leave, and never for the loop. Later calls on its handles give `cancelled`.
    ~AsioScope() { this->close(); }
};

}  // namespace weir
