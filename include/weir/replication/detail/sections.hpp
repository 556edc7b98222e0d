#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weir/core/detail/names.hpp>
#include <weir/replication/detail/checkpoint.hpp>
#include <weir/replication/detail/export_state.hpp>
#include <weir/replication/detail/watermark.hpp>
#include <weir/storage/workspace.hpp>

// The sections of a chunk's body, each written and read side by side. A reader ignores what follows the fields that it
// knows, so a section can grow.

namespace weir::detail {

/// The values are stored.
enum class Section : std::uint8_t { window = 1, run = 2, entry = 3, gap = 4, fragment = 5, prefix = 6 };

/// A reader skips an unknown section from this tag on, and refuses the chunk for one below it.
inline constexpr std::int64_t first_optional_section = 64;

/// A section's tag and length take this much at most.
inline constexpr std::size_t section_overhead_max = 6;

/// Bounds the memory that a chunk of tiny rows takes once it is parsed.
inline constexpr std::size_t chunk_rows_max = 65'536;

inline ByteReader chunk_reader(std::string_view bytes) { return {bytes, "the chunk", Errc::invalid_argument}; }

/// Appends a section whose bytes are `start` and then `rest`.
inline void put_section(std::string& out, Section tag, std::string_view start, std::string_view rest = {}) {
    out += ByteWriter{}.number(static_cast<std::int64_t>(tag)).count(start.size() + rest.size()).bytes();
    out.append(start).append(rest);
}

inline std::string read_name(ByteReader& in, std::string_view subject, std::size_t bytes_max) {
    const std::string_view name = in.text();
    validate_name(name, subject, bytes_max);
    return std::string{name};
}

/// Whose feed a chunk comes from, and which stretch of it the chunk covers.
struct WindowSection {
    Uuid site{};
    std::string ns{};
    SiteFilter sites{};
    Spot from{};
    Spot to{};
    Bootstrap bootstrap{};
    bool is_final = false;
    bool capped = false;
    bool abandons_value = false;  ///< The value that `from` lies in was removed before all of it was sent.
    std::string prefix{};  ///< In a section of its own, so that a reader who knows no prefixes refuses the chunk.

    /// Its size at most, less the namespace.
    static constexpr std::size_t bytes_max = 192;

    [[nodiscard]] std::string pack() const {
        ByteWriter out;
        write_filter(out.raw(site.view()).text(ns), sites);
        from.write(out);
        to.write(out);
        bootstrap.write(out);
        return out.number(is_final ? 1 : 0).number(capped ? 1 : 0).number(abandons_value ? 1 : 0).take();
    }

    static WindowSection read(ByteReader in) {
        WindowSection window{read_uuid(in),          read_name(in, "chunk's namespace", namespace_bytes_max),
                             read_filter(in),        Spot::read(in),
                             Spot::read(in),         Bootstrap::read(in),
                             read_up_to(in, 1) == 1, read_up_to(in, 1) == 1,
                             read_up_to(in, 1) == 1};
        if (window.to.order() < window.from.order() || (window.is_final && !window.to.complete)) in.fail();
        return window;
    }
};

/// The version and the head that the rows after it belong to.
struct RunSection {
    std::int64_t version = 0;
    std::int64_t stamp = 0;
    std::int64_t run = 0;
    Origin origin{};  ///< Empty when the exporting site wrote the version.
    Address address{};
    std::string cut_to{};  ///< If not empty, the version may have reached the exporting site with only this prefix.

    [[nodiscard]] std::string pack() const {
        ByteWriter out;
        out.number(version).number(stamp).number(run).number(origin.site.empty() ? 0 : origin.version);
        if (!origin.site.empty()) {
            const std::optional<Uuid> site = parse_uuid(origin.site);
            if (!site || origin.version < 1) throw Error{Errc::corrupt, "the origin of a version is malformed"};
            out.raw(site->view());
        }
        out.number(static_cast<std::int64_t>(address.space)).text(address.kind).text(address.name);
        if (!cut_to.empty()) out.raw(OriginMark::cut_tag).text(cut_to);
        return out.take();
    }

    static RunSection read(ByteReader in) {
        RunSection section{read_up_to(in, counter_max), in.number(), read_up_to(in)};
        section.origin.version = read_up_to(in, counter_max);
        if (section.origin.version > 0) section.origin.site = to_string(read_uuid(in));
        Address& at = section.address;
        at.space = static_cast<Space>(read_up_to(in, 255));
        if (!is_published(at.space) && at.space != Space::forgotten) {
            throw Error{Errc::unsupported_format,
                        "the chunk holds a sort of data that this release does not replicate"};
        }
        at.kind = read_name(in, "kind in the chunk", at.space == Space::stream ? 0 : name_bytes_max);
        at.name = read_name(in, "name in the chunk", address_bytes_max - at.kind.size());
        if (!in.rest().starts_with(OriginMark::cut_tag)) return section;
        in.raw(OriginMark::cut_tag.size());
        section.cut_to = in.text();
        if (section.cut_to.size() > cut_bytes_max || !is_utf8(section.cut_to)) in.fail();
        return section;
    }
};

/// An entry whose content still lies in the chunk.
struct EntrySection {
    EntryHeader header{};
    std::string_view kind{};
    std::string_view encoding{};
    std::string_view attributes{};
    std::string_view vectors{};
    std::string_view payload{};

    /// All of the section but the payload's bytes, which follow it.
    static std::string pack_start(const StoredEntry& entry) {
        const auto& [header, content] = entry;
        ByteWriter out;
        out.raw(header.id.view()).number(header.seq).number(to_micros(header.created_at)).number(header.version);
        out.number(static_cast<std::int64_t>(header.state)).text(content.kind).text(content.encoding);
        return out.text(content.attributes).text(content.vectors).count(content.payload.size()).take();
    }

    static EntrySection read(ByteReader in, Space space) {
        const Uuid id = read_uuid(in);
        const std::int64_t seq = read_up_to(in);
        const std::int64_t micros = in.number();
        const EntrySection entry{
            {seq, id, from_micros(micros), read_up_to(in), static_cast<EntryState>(read_up_to(in, 2))},
            in.text(),
            in.text(),
            in.text(),
            in.text(),
            in.text()};
        const EntryState state = entry.header.state;
        if (seq < 1 || micros > counter_max || micros < -counter_max || space == Space::forgotten) in.fail();
        if (state == EntryState::deleted && space == Space::stream) in.fail();
        const bool is_versioned = space == Space::document || space == Space::item;
        if (is_versioned && entry.header.version < 1 && state != EntryState::erased) in.fail();
        if (state == EntryState::erased && entry.size() + entry.kind.size() + entry.encoding.size() > 0) in.fail();
        validate_name(entry.kind, "kind of an entry in the chunk");
        validate_name(entry.encoding, "encoding of an entry in the chunk");
        entry.check_lists();
        return entry;
    }

    /// As `Content::size`.
    [[nodiscard]] std::size_t size() const { return attributes.size() + vectors.size() + payload.size(); }

    [[nodiscard]] Content content() const {
        return {std::string{kind}, std::string{encoding}, std::string{attributes}, std::string{payload},
                std::string{vectors}};
    }

private:
    /// What a replica stores, its readers must be able to unpack.
    void check_lists() const {
        if (!attributes.empty()) {
            ByteReader in = chunk_reader(attributes);
            for (std::size_t tags = in.count(); tags > 0; --tags) in.text();
            for (std::size_t texts = 2 * in.count(); texts > 0; --texts) in.text();
        }
        for (ByteReader in = chunk_reader(vectors); !in.done();) {
            in.text();
            if (in.text().size() % sizeof(float) != 0) in.fail();
        }
    }
};

/// Entries of a run that the source no longer has.
struct GapSection {
    SeqRange gone{};
    std::int64_t through = 0;  ///< The source has nothing from `gone.first` up to here, which may lie past the run.
    std::int64_t trim = 0;     ///< The source's count of removals at the last one that hit the head.

    [[nodiscard]] std::string pack() const {
        return ByteWriter{}.number(gone.first).number(gone.last).number(through).number(trim).take();
    }

    static GapSection read(ByteReader in) {
        const GapSection gap{{read_up_to(in), read_up_to(in)}, read_up_to(in), read_up_to(in)};
        if (gap.gone.first < 1 || gap.gone.last < gap.gone.first || gap.through < gap.gone.last) in.fail();
        return gap;
    }
};

/// Some bytes of an entry section that is too large for a chunk.
struct FragmentSection {
    std::int64_t seq = 0;
    std::int64_t total = 0;
    std::int64_t offset = 0;
    std::string_view bytes{};

    /// Its size at most, less `bytes`.
    static constexpr std::size_t overhead_max = 32;

    [[nodiscard]] std::int64_t end() const { return offset + std::ssize(bytes); }

    [[nodiscard]] std::string pack_start() const {
        return ByteWriter{}.number(seq).number(total).number(offset).count(bytes.size()).take();
    }

    static FragmentSection read(ByteReader in) {
        const FragmentSection part{read_up_to(in), read_up_to(in, counter_max), read_up_to(in, counter_max), in.text()};
        if (part.seq < 1 || part.bytes.empty() || part.end() > part.total) in.fail();
        return part;
    }
};

}  // namespace weir::detail
