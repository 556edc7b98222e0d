#pragma once

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include <weir/ledger/detail/port_calls.hpp>
#include <weir/replication.hpp>
#include <weir/replication/detail/frame.hpp>
#include <weir/replication/detail/sections.hpp>

#include "support/database.hpp"
#include "support/fixtures/mongodb.hpp"

namespace weir::test::replication {

/// Bytes that no compression shrinks.
inline std::string noise(std::size_t size, std::uint64_t seed) {
    std::mt19937_64 random{seed};
    std::string bytes(size + 8, '\0');
    for (std::size_t at = 0; at < size; at += 8) {
        const std::uint64_t word = random();
        std::memcpy(&bytes[at], &word, 8);
    }
    bytes.resize(size);
    return bytes;
}

/// Asks for a database that starts as a copy of another, site id included, as a restored backup does.
struct CopyOf {
    const Database& original;
};

/// A database with an engine, and its namespace "shop".
struct Node {
    explicit Node(EngineOptions options = {}, Dbms which = dbms()) : db{which}, engine{db.open(std::move(options))} {}
    explicit Node(CopyOf copy) : engine{open_copy(copy.original)} {}

    Database db;
    Engine engine;
    TestScope json = engine.scope("shop");
    Scope<AnyBackend, BytesCodec> bytes = json.with<BytesCodec>();
    Site<AnyBackend> site{json};
    Exporter<AnyBackend> exporter{json};

    [[nodiscard]] Replica<AnyBackend> replica_of(const Node& source, ReplicaOptions options = {}) const {
        return {json, source.site.id(), std::move(options)};
    }

    /// One version of `count` incompressible entries.
    void write(std::string_view stream, std::size_t count, std::size_t size) {
        std::vector<std::string> records;
        for (std::size_t i = 0; i < count; ++i) records.push_back(noise(size, ++seed_));
        bytes.append_many(stream, records);
    }

    [[nodiscard]] std::vector<Chunk> window(const ExportOptions& options = {}) const {
        std::vector<Chunk> chunks;
        for (Chunk& chunk : exporter.window(options)) chunks.push_back(std::move(chunk));
        return chunks;
    }

    [[nodiscard]] std::int64_t version() const { return Feed{json}.now().version(); }

    /// A line for each kept entry and revision, with all that must be the same on a replica.
    [[nodiscard]] std::vector<std::string> contents() const {
        using namespace detail;
        const auto& port = port_of(json);
        std::vector<std::string> lines;
        for (auto space = static_cast<int>(Space::table); space <= static_cast<int>(Space::notice); ++space) {
            const ListHeads list{.ns = port.ns, .space = static_cast<Space>(space), .page = {{100'000, 1U << 30U}}};
            for (const ListedHead& listed : port.perform(list).heads) {
                const ReadEntries read{port.ns, listed.address, 1, false, {{100'000, 1U << 30U}}, true};
                for (const StoredEntry& entry : port.perform(read).entries) {
                    const auto& [header, content] = entry;
                    const auto hash = [](const std::string& part) { return XXH3_64bits(part.data(), part.size()); };
                    lines.push_back(fmt::format("{} {}/{} #{} v{} {} {} {} {} {} {:x} {:x} {:x}", space,
                                                listed.address.kind, listed.address.name, header.seq, header.version,
                                                to_string(header.id), to_micros(header.created_at), int(header.state),
                                                content.kind, content.encoding, hash(content.attributes),
                                                hash(content.vectors), hash(content.payload)));
                }
            }
        }
        return lines;
    }

    /// Changes whenever a head or an entry of any sort does.
    [[nodiscard]] std::int64_t footprint() const {
        return db.integer(
            "SELECT (SELECT count(*) FROM @entries) + (SELECT coalesce(sum(id + seq + floor + bytes + length(state) + "
            "coalesce(expires_at, 0) % 1000003), 0) FROM @heads)");
    }

    [[nodiscard]] std::int64_t staged_heads() const {
        return db.integer("SELECT count(*) FROM @heads WHERE space = 40");
    }

private:
    Engine open_copy(const Database& original) const {
        if (dbms() == Dbms::sqlite) {
            original.execute("VACUUM INTO '" + db.options().location + "'");
            return db.open();
        }
        // Each side would give waiting commits stamps of its own.
        const Engine numbering = original.open();
        for (const std::string& name : numbering.namespaces()) static_cast<void>(Feed{numbering.scope(name)}.now());
        Engine copy = db.open();
        if (dbms() == Dbms::mongodb) {
            mongo::copy(original, db);
            return copy;
        }
        db.drop_guards();
        db.execute(
            fmt::format("DELETE FROM @meta; INSERT INTO @meta TABLE {0}.meta; INSERT INTO @heads TABLE {0}.heads; "
                        "INSERT INTO @entries TABLE {0}.entries; INSERT INTO @feed TABLE {0}.feed; "
                        "SELECT setval(pg_get_serial_sequence('@heads', 'id'), 1000000)",
                        original.options().schema));
        return copy;
    }

    std::uint64_t seed_ = 0;
};

/// Applies each chunk, and returns the last result with the counts and losses of all.
inline Applied apply_all(const Replica<AnyBackend>& replica, const std::vector<Chunk>& chunks) {
    Applied total;
    for (const Chunk& chunk : chunks) {
        Applied one = replica.apply(chunk.bytes);
        one.rows += total.rows;
        one.versions += total.versions;
        one.losses.insert(one.losses.begin(), total.losses.begin(), total.losses.end());
        total = std::move(one);
    }
    return total;
}

}  // namespace weir::test::replication
