#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/stored_format.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/stored_state.hpp>

// A cursor is proved by its version's stamp, so the stamp outlives the version's rows in the feed.

namespace weir::detail {

/// Eight bytes, the lowest first.
inline constexpr stored::Custom<std::int64_t> stamp_form{
    [](ByteWriter& out, const std::int64_t& stamp) {
        for (unsigned shift = 0; shift < 64; shift += 8) {
            const auto byte = static_cast<char>(static_cast<std::uint64_t>(stamp) >> shift);
            out.raw({&byte, 1});
        }
    },
    [](ByteReader& in) {
        std::uint64_t stamp = 0;
        for (unsigned shift = 0; shift < 64; shift += 8) {
            stamp |= std::uint64_t{static_cast<unsigned char>(in.raw(1).front())} << shift;
        }
        return static_cast<std::int64_t>(stamp);
    }};

/// The stamps of swept versions, for one block of consecutive versions.
struct StampBlock {
    static constexpr std::int64_t versions = 500;  ///< A full block fits in one of SQLite's pages.
    static constexpr std::string_view kind = "stamps";

    std::int64_t first = 0;
    Timestamp written_by{};              ///< When a version of it was last swept.
    std::vector<std::int64_t> stamps{};  ///< From `first` on. 0 for a version that has none here.

    static std::int64_t first_of(std::int64_t version) { return version - (version % versions); }
    static Address address(std::int64_t version) {
        return {Space::trims, std::string{kind}, fmt::format("{:019}", first_of(version))};
    }

    [[nodiscard]] std::int64_t last() const { return first + std::ssize(stamps) - 1; }

    [[nodiscard]] std::optional<std::int64_t> find(std::int64_t version) const {
        if (version < first || version > last()) return std::nullopt;
        const std::int64_t stamp = stamps[static_cast<std::size_t>(version - first)];
        return stamp == 0 ? std::nullopt : std::optional{stamp};
    }

    void add(std::int64_t version, std::int64_t stamp, Timestamp now) {
        const auto place = static_cast<std::size_t>(version - first);
        if (place >= stamps.size()) stamps.resize(place + 1);
        written_by = now;
        stamps[place] = stamp;
    }

    static constexpr auto layout = stored::layout(
        stamps_format, "a block of swept stamps", &StampBlock::first, &StampBlock::written_by,
        stored::member(&StampBlock::stamps, stored::to_end(stamp_form)), stored::check([](const auto& block) {
            return block.first >= 0 && block.first % versions == 0 && std::ssize(block.stamps) <= versions;
        }));

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static StampBlock unpack(std::string_view state) { return layout.unpack<StampBlock>(state); }
};

/// Its state is the newest version whose stamp may have been given up.
inline Address lapsed_stamps_address() { return {Space::trims, "lapsed", ""}; }

inline constexpr auto lapsed_stamps_layout =
    stored::layout(stamps_format, "the bound of the lapsed stamps", stored::plain);

inline std::int64_t stamps_lapsed_through(const Head& head) {
    return head.state.empty() ? 0 : lapsed_stamps_layout.unpack<std::int64_t>(head.state);
}

}  // namespace weir::detail
