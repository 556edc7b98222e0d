#include <weir/replication/detail/export_cursor.hpp>
#include <weir/replication/detail/sections.hpp>

#include "nodes.hpp"

namespace weir::test::replication::chunks {

using detail::Section;

const Uuid site = *parse_uuid("00000000-0000-4000-8000-000000000001");

/// Builds chunks by hand, with a right checksum.
struct Forged {
    std::string bytes = std::string(chunk_header_bytes, '\0');
    detail::WindowSection window{.site = site, .ns = "shop", .to = {1, 7}, .is_final = true};

    Forged& add(Section tag, std::string_view content) {
        detail::put_section(bytes, tag, content);
        return *this;
    }
    Forged& run(detail::Address address = detail::stream_address("s"), std::int64_t version = 1) {
        return add(Section::run, detail::RunSection{version, 7, 0, {}, std::move(address)}.pack());
    }
    Forged& entry(detail::StoredEntry stored = {{.seq = 1}, {"k", "json", "", "42"}}, std::string_view more = {}) {
        return add(Section::entry,
                   detail::EntrySection::pack_start(stored) + stored.content.payload + std::string{more});
    }
    Forged& fragment(std::int64_t total, std::int64_t offset, std::string_view part) {
        return add(Section::fragment, detail::FragmentSection{1, total, offset, part}.pack_start() + std::string{part});
    }
    [[nodiscard]] std::string seal(Compression compression = Compression::none) const {
        return detail::seal_chunk(Forged{*this}.add(Section::window, window.pack()).bytes, compression);
    }
};

Errc refusal(const std::string& chunk) { return ERROR_OF(inspect_chunk(chunk)).code(); }

TEST_CASE("a chunk of format 1 is written and read as documented") {
    const std::string body = *detail::from_hex(
        "02"
        "08"
        "0107000017000173"
        "03"
        "20"
        "00000000000000000000000000000000"
        "01000000016b046a736f6e0000023432"
        "01"
        "23"
        "00000000000040008000000000000001"
        "0473686f700000000101070100000000010000");
    const std::string chunk = Forged{}.run().entry().seal();
    CHECK(detail::to_hex(chunk.substr(0, 16)) == "77656972010000005100000051000000");
    CHECK(detail::little_endian_at(chunk, 16, 8) ==
          XXH3_64bits_withSeed(body.data(), body.size(), XXH3_64bits(chunk.data(), 16)));
    CHECK(detail::to_hex(chunk.substr(24)) == detail::to_hex(body));
    const Node target;
    CHECK(Replica{target.json, site}.apply(chunk).rows == 1);
    CHECK(target.json.read("s").entries.at(0).record == 42);
}

TEST_CASE("optional sections and further fields are skipped, and an unknown required section is not") {
    const detail::StoredEntry stored{{.seq = 1}, {.payload = "x"}};
    CHECK(inspect_chunk(Forged{}.run().add(Section{64}, "news").entry(stored, "more").seal()).rows == 1);
    CHECK(refusal(Forged{}.run().add(Section{63}, "news").entry().seal()) == Errc::unsupported_format);
}

TEST_CASE("every cut and every altered byte of a chunk is refused") {
    for (const Compression compression : {Compression::none, has_zstd ? Compression::zstd : Compression::none}) {
        const std::string chunk =
            Forged{}.run().entry({{.seq = 1}, {.payload = std::string(99, 'x')}}).seal(compression);
        for (std::size_t at = 0; at < chunk.size(); ++at) {
            REQUIRE(refusal(chunk.substr(0, at)) == Errc::invalid_argument);
            std::string altered = chunk;
            altered[at] = static_cast<char>(altered[at] ^ (1 << (at % 8)));
            REQUIRE(refusal(altered) == (at == 4 ? Errc::unsupported_format : Errc::invalid_argument));
        }
        CHECK(refusal(chunk + "x") == Errc::invalid_argument);
    }
    CHECK_THAT(ERROR_OF(chunk_size("{\"json\": true}")).what(), Catch::Matchers::ContainsSubstring("not a chunk"));
}

TEST_CASE("a body that was altered and sealed again is refused or applied, and never breaks the replica") {
    const std::string chunk = Forged{}.run().entry().seal();
    const Node target;
    int refused = 0;
    for (std::size_t at = chunk_header_bytes; at < chunk.size(); ++at) {
        std::string altered = chunk;
        altered[at] = static_cast<char>(at % 2 == 0 ? 0xFF : altered[at] + 1);
        const auto scope = target.engine.scope("try-" + std::to_string(at)).with<BytesCodec>();
        try {
            Replica{scope, site}.apply(detail::seal_chunk(altered, Compression::none));
        } catch (const Error& error) {
            REQUIRE((error.code() != Errc::storage && error.code() != Errc::corrupt));
            ++refused;
        }
        REQUIRE_NOTHROW(Feed{scope}.read({}, {.accept_loss = true}));
    }
    CHECK(refused > 30);
}

TEST_CASE("sizes that lie are refused before anything is allocated") {
    std::string huge = Forged{}.seal();
    detail::put_little_endian(huge, 8, 4, 0xFFFF'FFFF);
    CHECK(ERROR_OF(chunk_size(huge)).details().contains("limit"));

    Forged lying;
    lying.bytes += detail::ByteWriter{}.number(3).number(std::int64_t{1} << 40U).take();
    CHECK(refusal(lying.seal()) == Errc::invalid_argument);

    Forged endless;
    endless.window = {.site = site, .ns = "shop", .to = {1, 7, false, 0, 0, 1}};
    const Node target;
    const std::string start = endless.run().fragment(std::int64_t{1} << 50U, 0, "x").seal();
    CHECK(ERROR_OF(Replica{target.json, site}.apply(start)).details().contains("limit"));
    CHECK(target.footprint() == 0);
}

#ifdef WEIR_WITH_ZSTD
TEST_CASE("a compression bomb is refused, and data that packs as well still travels") {
    const std::string zeros(std::size_t{8} << 20U, '\0');
    std::string bomb(4'096, '\0');
    bomb.resize(chunk_header_bytes + ZSTD_compress(&bomb[chunk_header_bytes], 4'000, zeros.data(), zeros.size(), 1));
    detail::write_chunk_header(bomb, Compression::zstd, zeros.size());
    CHECK(ERROR_OF(inspect_chunk(bomb)).details().contains("limit"));
    detail::write_chunk_header(bomb, Compression::zstd, 1'000);
    CHECK_THAT(ERROR_OF(inspect_chunk(bomb)).what(), Catch::Matchers::ContainsSubstring("size that it states"));

    const Node source;
    const Node target;
    source.bytes.append("s", zeros.substr(0, 600'000));
    const std::vector<Chunk> chunks = source.window({.chunk_bytes = 262'144, .compression = Compression::zstd});
    CHECK((chunks.size() == 3 && chunks[0].bytes.size() < 1'100));
    apply_all(target.replica_of(source), chunks);
    CHECK(target.contents() == source.contents());
}
#endif

TEST_CASE("rows that no source would write are refused") {
    using detail::EntryState;
    using detail::Space;
    CHECK(refusal(Forged{}.run({Space::lease, "", "s"}).entry().seal()) == Errc::unsupported_format);
    Forged beyond;
    beyond.run(detail::stream_address("s"), 2).entry();
    for (const Forged& forged :
         {Forged{}.entry(), Forged{}.run().entry().entry(), beyond,
          Forged{}.run(detail::stream_address("\xFF")).entry(), Forged{}.run({Space::stream, "kind", "s"}).entry(),
          Forged{}.run({Space::forgotten, "23", ""}).entry(), Forged{}.run().entry({{.seq = 0}}),
          Forged{}.run().entry({{.seq = 1, .state = EntryState::deleted}}),
          Forged{}.run().entry({{.seq = 1, .state = EntryState::erased}, {.payload = "x"}}),
          Forged{}.run().entry({{.seq = 1}, {.attributes = "\x05"}}),
          Forged{}.run().entry({{.seq = 1}, {.vectors = "\x01m\x01x"}}), Forged{}.run().fragment(10, 0, "start"),
          Forged{}.run().fragment(10, 5, "later"), Forged{}.run().fragment(2, 0, "too long")}) {
        CHECK(refusal(forged.seal()) == Errc::invalid_argument);
    }
}

TEST_CASE("a cursor or watermark that is cut, altered or foreign is refused") {
    Node source;
    source.write("s", 3, 3'000);
    const ExportCursor cursor = *source.exporter.first({.chunk_bytes = 4'096}).next;
    const std::string text = cursor.to_string();
    CHECK(ExportCursor::parse(text) == cursor);
    for (std::size_t at = 0; at < text.size(); ++at) {
        std::string altered = text;
        altered[at] = altered[at] == '0' ? '1' : '0';
        REQUIRE(ERROR_OF(ExportCursor::parse(altered)).code() == Errc::invalid_argument);
        REQUIRE(ERROR_OF(ExportCursor::parse(text.substr(0, at))).code() == Errc::invalid_argument);
    }
    CHECK(ERROR_OF(Watermark::parse(text)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(Exporter{source.engine.scope("other")}.next(cursor)).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(Node{}.exporter.next(cursor)).code() == Errc::history_changed);

    for (const std::int64_t chunk_bytes : {std::int64_t{10}, std::int64_t{1} << 40U}) {
        detail::ExportState forged = detail::ExportCursorGate::state(cursor);
        forged.chunk_bytes = chunk_bytes;
        CHECK(ERROR_OF(ExportCursor::parse(detail::ExportCursorGate::cursor(forged).to_string())).code() ==
              Errc::invalid_argument);
    }
}

}  // namespace weir::test::replication::chunks
