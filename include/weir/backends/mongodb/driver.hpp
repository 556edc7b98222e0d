#pragma once

#include <memory>

#include <weir/backends/mongodb/backend.hpp>
#include <weir/backends/mongodb/store.hpp>
#include <weir/core/detail/linkage.hpp>

namespace weir {

WEIR_INLINE Mongo::Mongo(const Options& options) : store_{std::make_unique<detail::mongodb::Store>(options)} {}

WEIR_INLINE Mongo::~Mongo() = default;

WEIR_INLINE BackendTraits Mongo::traits() const { return store_->traits(); }

template <class Operation>
    requires detail::is_operation<Operation>
typename Operation::Result Mongo::perform(const Operation& operation, const Call& call) {
    return store_->perform(operation, call);
}

WEIR_INLINE void Mongo::shard(const Options& options) {
    detail::mongodb::Store{options}.shard({detail::deadline_after(options.open_timeout)});
}

WEIR_INLINE Error Mongo::error_from(const bson_error_t& error, const bson_t* reply) {
    return detail::mongodb::translate(error, reply);
}

}  // namespace weir
