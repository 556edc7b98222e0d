#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/bytes.hpp>
#include <weir/core/detail/micros.hpp>
#include <weir/storage/stored_state.hpp>

namespace weir::detail {

/// What a head stands for. The values are stored, and their order is the lock order.
/// Entries of the spaces from `table` to `notice` are published in the feed; all others stay local to a site.
enum class Space : std::uint8_t {
    quota = 1,        ///< One for a capped namespace. `bytes` is what it uses, `state` the cap that refuses writes.
    receipt = 2,      ///< The outcome of a request with an idempotency key, in `state`.
    source = 3,       ///< A replica's checkpoint for one source.
    trims = 4,        ///< Without a kind, `trim` counts the announced removals. The others keep swept stamps.
    tag_index = 5,    ///< Which prefixes of tags are indexed, and how far each index is filled.
    lease = 10,       ///< A lease, in `state`.
    table = 20,       ///< The revisions of a table's definition.
    document = 21,    ///< The revisions of the document (kind, name).
    item = 22,        ///< The revisions of a table's item.
    stream = 23,      ///< A stream of the user's. `state` lists its holes.
    annotation = 24,  ///< The revisions of an entry's annotation: `kind` is the stream, `name` the padded number.
    notice = 25,      ///< Acts that replicas must repeat. `kind` says which: "erasure" or "handover".
    scheduled = 26,   ///< A scheduled entry's key, which leads to its head in `due`.
    due = 27,         ///< A scheduled entry, named so that the earliest comes first.
    snapshot = 28,    ///< An aggregate's state: `kind` is the stream, `name` the aggregate's.
    catalog = 30,     ///< A change stream's description.
    shard = 31,       ///< A shard of a change stream.
    index = 32,       ///< An item's place in an index: `kind` is the table's id and the index, `state` the item's name.
    table_walk = 33,  ///< How far housekeeping has come through the items of the table whose id is `name`.
    staging = 40,     ///< Parts of a source version that is not complete yet.
    hold = 41,        ///< A reader's claim on what it has yet to read.
    policy = 42,      ///< Retention policies, and how far housekeeping has come.
    forgotten = 43,  ///< Stands in the feed for heads that are gone: `kind` is their space in decimal, `name` a prefix.
    tag = 47,        ///< Pointers to the entries that carry a tag.
    group = 50,      ///< A consumer group.
    member = 51,     ///< A member of a consumer group.
    partition = 52,  ///< A partition's lease and checkpoint.
    failure = 53,    ///< An entry that a handler failed on.
    mirror = 60,     ///< A mirrored table, which `kind` names; with a `name`, how far it has that source's stream.
};

struct NamedSpace {
    Space space;
    std::string_view name;
};

inline constexpr auto space_names = std::to_array<NamedSpace>({
    {Space::quota, "quota"},
    {Space::receipt, "receipt"},
    {Space::source, "source"},
    {Space::trims, "trims"},
    {Space::lease, "lease"},
    {Space::table, "table"},
    {Space::document, "document"},
    {Space::item, "item"},
    {Space::stream, "stream"},
    {Space::notice, "notice"},
    {Space::annotation, "annotation"},
    {Space::catalog, "catalog"},
    {Space::shard, "shard"},
    {Space::index, "index"},
    {Space::table_walk, "table_walk"},
    {Space::staging, "staging"},
    {Space::hold, "hold"},
    {Space::policy, "policy"},
    {Space::group, "group"},
    {Space::forgotten, "forgotten"},
    {Space::member, "member"},
    {Space::partition, "partition"},
    {Space::failure, "failure"},
    {Space::mirror, "mirror"},
    {Space::tag_index, "tag_index"},
    {Space::scheduled, "scheduled"},
    {Space::due, "due"},
    {Space::snapshot, "snapshot"},
    {Space::tag, "tag"},
});

constexpr bool is_published(Space space) { return space >= Space::table && space <= Space::notice; }

/// Names one head within a namespace. Both strings are UTF-8 without U+0000, of at most `address_bytes_max` together.
struct Address {
    Space space = Space::stream;
    std::string kind{};
    std::string name{};

    auto operator<=>(const Address&) const = default;
};

/// Keeps a key within what PostgreSQL can index.
inline constexpr std::size_t address_bytes_max = 2'048;

/// Keeps a head that holds content in its state within one of MongoDB's documents.
inline constexpr std::size_t state_bytes_max = std::size_t{8} << 20U;

inline Address stream_address(std::string_view stream) { return {Space::stream, {}, std::string{stream}}; }
inline Address quota_address() { return {Space::quota}; }
inline Address trims_address() { return {Space::trims}; }

/// The erasures that are not finished. Its entries are their jobs, and its state is the progress of the first.
inline Address erasure_queue_address() { return {Space::policy, "erasure", ""}; }

/// Outlasts every receipt that no entry leads to: those of format 1, and those of revisions that were compacted.
inline Address unlinked_receipts_address() { return {Space::policy, "unlinked", ""}; }

/// Stands in the feed for the heads of `space` under `prefix` that are gone.
inline Address forgotten_address(Space space, std::string prefix) {
    return {Space::forgotten, std::to_string(static_cast<int>(space)), std::move(prefix)};
}

/// The name of an entry's annotation. It is padded, so that a stream's annotations sort as its entries do.
inline std::string annotation_name(std::int64_t seq) { return fmt::format("{:019}", seq); }
inline std::int64_t annotated_seq(const Address& annotation) {
    return std::strtoll(annotation.name.c_str(), nullptr, 10);
}

/// The stream or key by which prefixes and partitions judge a head. An annotation goes with its stream.
inline const std::string& owner_name(const Address& address) {
    return address.space == Space::annotation ? address.kind : address.name;
}

/// The row that is locked to write at an address. It owns the dense entries `floor` to `seq`.
struct Head {
    std::int64_t id = 0;  ///< Local to a database. Later heads have higher ones, and a namespace never reuses one.
    std::int64_t seq = 0;
    std::int64_t floor = 1;
    std::int64_t bytes = 0;  ///< The sizes of its entries, summed.
    std::int64_t trim = 0;   ///< The namespace's count of announced removals, at the last one that hit this head.
    std::string site{};      ///< The site that writes it; empty for this one.
    std::string state{};
    std::optional<Timestamp> expires_at{};  ///< When housekeeping may remove it.
    std::int64_t largest = 0;  ///< No entry has more bytes. It never falls, and bounds a page before it is read.
};

/// The site where a replicated version was first committed, and its number there. Empty for a local one.
struct Origin {
    std::string site{};
    std::int64_t version = 0;

    bool operator==(const Origin&) const = default;
};

/// Numbers from `first` to `last`, both included.
struct SeqRange {
    std::int64_t first = 1;
    std::int64_t last = 0;

    bool operator==(const SeqRange&) const = default;
};

inline constexpr auto range_form = stored::fields(&SeqRange::first, &SeqRange::last);

/// A stream's state is any number of these.
inline constexpr auto hole_layout = stored::layout(std::nullopt, "a stream's list of holes", range_form);

/// The state of a namespace's quota, if a cap refuses writes.
inline constexpr auto quota_layout = stored::layout(std::nullopt, "a namespace's cap", stored::plain);

/// The numbers above the floor that a replica's stream never received, in rising order.
inline std::vector<SeqRange> holes_of(Space space, const Head& head) {
    std::vector<SeqRange> holes;
    if (space != Space::stream) return holes;
    for (ByteReader in = hole_layout.reader(head.state); !in.done();) {
        SeqRange hole;
        range_form.read(in, hole);
        if (hole.last >= head.floor) holes.push_back({std::max(hole.first, head.floor), hole.last});
    }
    return holes;
}

}  // namespace weir::detail
