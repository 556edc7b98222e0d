#pragma once

#include <boost/uuid/name_generator_sha1.hpp>

#include <string>
#include <string_view>

namespace weir::detail {

/// Sixteen bytes that stand for `bytes`, the same in every release: its version 5 UUID in the nil namespace.
inline std::string digest(std::string_view bytes) {
    const boost::uuids::uuid id = boost::uuids::name_generator_sha1{boost::uuids::uuid{}}(bytes.data(), bytes.size());
    return {id.begin(), id.end()};
}

}  // namespace weir::detail
