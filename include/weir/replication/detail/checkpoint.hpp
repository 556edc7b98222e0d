#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/stored_format.hpp>
#include <weir/replication/detail/export_state.hpp>
#include <weir/replication/detail/watermark.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/stored_state.hpp>

// What a replica stores about its sources, each in the state of a head of its own.

namespace weir::detail {

/// How far a replica has applied one source's feed, and which feed that is.
struct SourceCheckpoint {
    Mark mark{};
    std::string ns{};
    SiteFilter sites{};

    static Address address(const std::string& source) { return {Space::source, source, "checkpoint"}; }

    static constexpr auto layout =
        stored::layout(replica_format, "a replica's checkpoint", &SourceCheckpoint::mark, &SourceCheckpoint::ns,
                       stored::member(&SourceCheckpoint::sites, stored::Custom<SiteFilter>{write_filter, read_filter}));

    /// A prefix is stored behind the namespace and a NUL, which no name holds. A release that knows no prefixes then
    /// refuses to go on.
    [[nodiscard]] std::string pack() const {
        return mark.prefix.empty() ? layout.pack(*this)
                                   : layout.pack(SourceCheckpoint{mark, ns + '\0' + mark.prefix, sites});
    }

    static SourceCheckpoint unpack(std::string_view state) {
        auto checkpoint = layout.unpack<SourceCheckpoint>(state);
        if (const std::size_t end = checkpoint.ns.find('\0');
            end != std::string::npos && end + 1 < checkpoint.ns.size()) {
            checkpoint.mark.prefix = checkpoint.ns.substr(end + 1);
            checkpoint.ns.resize(end);
        }
        return checkpoint;
    }
};

/// When a chunk of the source's was last applied, even one with nothing new.
inline Address source_contact_address(const std::string& source) { return {Space::source, source, "contact"}; }

/// So that the run of a longest name fits the smallest chunk.
inline constexpr std::size_t cut_bytes_max = 256;

/// The prefix under which nothing lies.
inline constexpr std::string_view no_name_starts_so{"\0", 1};

/// The newest that has arrived, by any route, of what one site wrote.
struct OriginMark {
    std::int64_t version = 0;
    Timestamp written_by = Timestamp::min();  ///< No entry up to that version is later.
    std::string route{};           ///< The one bootstrap that has brought all of it. Empty if there were several.
    std::int64_t cut_after = 0;    ///< The versions after this one,
    std::int64_t cut_through = 0;  ///< and up to this one, may have come without what lies outside `cut_to`.
    std::string cut_to{};

    [[nodiscard]] bool may_be_cut(std::int64_t its_version) const {
        return cut_after < its_version && its_version <= cut_through;
    }

    /// Notes that the versions after `version`, up to `through`, have come under `prefix`.
    void cut(std::int64_t through, const std::string& prefix) {
        if (prefix.empty()) return;
        if (std::exchange(cut_through, through) == 0) cut_after = version;
        if (!cut_to.starts_with(prefix)) cut_to = prefix.starts_with(cut_to) ? prefix : std::string{no_name_starts_so};
    }

    /// What an export under `prefix` must say of that origin's version, so that no replica takes it for whole.
    /// Empty if it lacks nothing there. A long prefix, or one that lies elsewhere, is not told.
    [[nodiscard]] std::string_view cut_under(std::string_view prefix, std::int64_t its_version) const {
        if (!may_be_cut(its_version) || prefix.starts_with(cut_to)) return {};
        return cut_to.starts_with(prefix) && cut_to.size() <= cut_bytes_max ? cut_to : no_name_starts_so;
    }

    static Address address(const std::string& origin) { return {Space::source, origin, "origin"}; }

    static constexpr auto layout =
        stored::layout(replica_format, "a replica's note of an origin", &OriginMark::version, &OriginMark::written_by,
                       stored::member(&OriginMark::route, stored::added(stored::plain)));

    /// Only a mark that was cut has these, behind the tag.
    static constexpr std::string_view cut_tag = "cut";
    static constexpr auto cut_form =
        stored::fields(&OriginMark::cut_after, &OriginMark::cut_through, &OriginMark::cut_to);

    [[nodiscard]] std::string pack() const {
        if (cut_through == 0) return layout.pack(*this);
        ByteWriter out;
        cut_form.write(out.raw(layout.pack(*this)).raw(cut_tag), *this);
        return out.take();
    }

    static OriginMark unpack(std::string_view state) {
        OriginMark mark;
        if (state.empty()) return mark;
        ByteReader in = layout.reader(state);
        layout.form.read(in, mark);
        if (!in.rest().starts_with(cut_tag)) return mark;
        in.raw(cut_tag.size());
        cut_form.read(in, mark);
        return mark;
    }
};

/// The source's count of removals when this replica first copied it. It is stored once that checkpoint is forgotten,
/// since the data stays, and so still needs every notice from then on.
struct FirstHorizon {
    static Address address(const std::string& source) { return {Space::source, source, "horizon"}; }

    static constexpr auto layout = stored::layout(replica_format, "a replica's first horizon", stored::plain);

    static std::string pack(std::int64_t horizon) { return layout.pack(horizon); }
    static std::int64_t unpack(std::string_view state) {
        return state.empty() ? seq_max : layout.unpack<std::int64_t>(state);
    }
};

/// The source version of which only a part has arrived. The head's entries hold that part, as sections. Their kind is
/// the prefix that the source was allowed.
struct StagedPart {
    Spot to{};
    std::int64_t content_bytes = 0;   ///< As the source's limit on a version counts them.
    std::int64_t overhead_bytes = 0;  ///< All else.

    static Address address(const std::string& source) { return {Space::staging, source, ""}; }

    static constexpr auto layout = stored::layout(replica_format, "a staged version", &StagedPart::to,
                                                  &StagedPart::content_bytes, &StagedPart::overhead_bytes);

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static StagedPart unpack(std::string_view state) { return layout.unpack<StagedPart>(state); }
};

}  // namespace weir::detail
