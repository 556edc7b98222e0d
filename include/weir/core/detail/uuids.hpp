#pragma once

#include <sys/random.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/call_user.hpp>
#include <weir/core/uuid.hpp>

namespace weir::detail {

inline Uuid uuid_from_bytes(std::string_view bytes) {
    Uuid id;
    if (bytes.size() != id.bytes.size()) throw Error{Errc::corrupt, "a stored id is not 16 bytes long"};
    std::memcpy(id.bytes.data(), bytes.data(), bytes.size());
    return id;
}

/// Asks the system each time: a generator with state would repeat itself in a forked process.
inline void fill_random(void* target, std::size_t size) {
    constexpr std::size_t call_bytes_max = 256;
    for (std::size_t at = 0; at < size; at += call_bytes_max) {
        if (getentropy(static_cast<char*>(target) + at, std::min(call_bytes_max, size - at)) != 0) {
            throw Error{Errc::unavailable, "the system gave no random bytes"};
        }
    }
}

inline std::int64_t random_int64() {
    std::int64_t value = 0;
    fill_random(&value, sizeof value);
    return value;
}

/// Random (version 4) ids.
inline std::vector<Uuid> new_uuids(std::size_t count) {
    std::vector<Uuid> ids(count);
    fill_random(ids.data(), count * sizeof(Uuid));
    for (Uuid& id : ids) {
        id.bytes[6] = static_cast<char>((id.bytes[6] & 0x0F) | 0x40);
        id.bytes[8] = static_cast<char>((id.bytes[8] & 0x3F) | 0x80);
    }
    return ids;
}

inline Uuid new_uuid() { return new_uuids(1).front(); }

}  // namespace weir::detail
