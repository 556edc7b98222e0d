#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/storage/head.hpp>
#include <weir/core/ownership.hpp>
#include <weir/core/detail/stored_format.hpp>

// The starts of two states that belong to later layers. An erasure must find names in them in any program, also one
// that includes neither change streams nor consumers. Their owners write and read the rest.

namespace weir::detail {

inline void write_identity(ByteWriter& out, StreamIdentity stream) {
    out.text(stream.account).text(stream.table).text(stream.label);
}

inline StreamIdentity read_identity(ByteReader& in) { return {in.text(), in.text(), in.text()}; }

/// The start of a shard's state. It refers to the bytes that it was read from.
struct ShardStateStart {
    StreamIdentity owner{};

    [[nodiscard]] ByteWriter writer() const {
        ByteWriter out = changes_format.writer();
        write_identity(out, owner);
        return out;
    }

    /// Also gives a reader of what follows.
    static std::pair<ShardStateStart, ByteReader> read(std::string_view state) {
        ByteReader in = changes_format.reader(state, "a shard's state");
        const ShardStateStart start{read_identity(in)};
        return {start, in};
    }
};

/// In `Space::failure`, a group's generation and a slash are followed by this for a failure itself.
inline constexpr std::string_view failure_mark = "f/";

inline bool holds_failure(const Address& address) {
    return std::string_view{address.name}.substr(address.name.find('/') + 1).starts_with(failure_mark);
}

/// The start of the state of a consumer group's failure.
struct FailureStateStart {
    std::int64_t outcome = 0;
    std::int64_t partition = 0;
    Address address{};  ///< Of the entry that failed.

    [[nodiscard]] ByteWriter writer() const {
        ByteWriter out = consumers_format.writer();
        out.number(outcome).number(partition);
        out.number(static_cast<std::int64_t>(address.space)).text(address.kind).text(address.name);
        return out;
    }

    /// Also gives a reader of what follows.
    static std::pair<FailureStateStart, ByteReader> read(std::string_view state) {
        ByteReader in = consumers_format.reader(state, "a failure of a consumer group");
        const FailureStateStart start{
            in.number(), in.number(), {read_enum(in, Space::shard), std::string{in.text()}, std::string{in.text()}}};
        return {start, in};
    }
};

}  // namespace weir::detail
