#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/entry.hpp>
#include <weir/storage/head.hpp>
#include <weir/storage/page_gauge.hpp>

namespace weir::detail {

/// A head and one page of its entries, from one snapshot, in one statement.
struct ReadEntries {
    struct Result {
        std::optional<Head> head;
        std::vector<StoredEntry> entries;
        Timestamp now{};  ///< The clock of the database. Set when there is a head and entries were asked for.
    };
    static constexpr std::string_view name = "read_entries";

    std::string_view ns{};
    Address address{};
    std::int64_t from_seq = 1;  ///< The first number wanted; the page starts at the nearest that exists.
    bool backwards = false;
    PageGauge page{};  ///< A limit of no entries reads the head alone.
    bool with_vectors = false;
};

/// The newest entry, with its vectors, at each of several addresses, in one round trip.
struct ReadNewest {
    using Result = std::vector<std::optional<StoredEntry>>;
    static constexpr std::string_view name = "read_newest";

    std::string_view ns{};
    std::vector<Address> addresses{};
    /// If set, all come from one snapshot and without vectors, and the result ends with the entry that passes so many
    /// bytes.
    std::optional<std::size_t> together_bytes{};
};

struct ListedHead {
    Address address{};
    Head head{};
    std::optional<StoredEntry> last{};
};

/// The names from `first` up to just before `end`.
struct NameRange {
    std::string first{};
    std::string end{};
};

/// One page of the heads of a space, by kind and then by name, in byte order.
struct ListHeads {
    struct Result {
        std::vector<ListedHead> heads;
        bool more = false;  ///< The page was full, so more may follow.
    };
    static constexpr std::string_view name = "list_heads";

    std::string_view ns{};
    Space space = Space::stream;
    std::optional<std::string> kind{};  ///< Without it all kinds are listed, and `prefix` is not used.
    std::string prefix{};
    std::optional<Address> after{};
    PageGauge page{};
    bool with_last = false;            ///< Also each head's newest entry, without its vectors.
    std::optional<NameRange> range{};  ///< With `kind`, in place of `prefix` and `after`.
    bool backwards = false;            ///< With `range`: from its end.
};

/// The kinds under which a space has a head called `head_name`, in order.
struct FindKinds {
    using Result = std::vector<std::string>;
    static constexpr std::string_view name = "find_kinds";

    std::string_view ns{};
    Space space = Space::document;
    std::string_view head_name{};
};

/// A head, and the entries that it really has, from one snapshot.
struct CountEntries {
    struct Result {
        std::optional<Head> head;
        std::int64_t count = 0;
    };
    static constexpr std::string_view name = "count_entries";

    std::string_view ns{};
    Address address{};
};

struct StoredVectors {
    Address address{};
    std::int64_t seq = 0;
    Uuid id{};
    std::string vectors{};
};

/// One page of the vectors in a space: of every entry of a stream, or of each document's newest revision.
struct ListVectors {
    using Result = std::vector<StoredVectors>;
    static constexpr std::string_view name = "list_vectors";

    std::string_view ns{};
    Address after{};  ///< With `after_seq`, the last one seen. Its space is the one that is listed.
    std::int64_t after_seq = 0;
    std::size_t limit = 0;
};

/// The namespaces that hold anything, in byte order.
struct ListNamespaces {
    using Result = std::vector<std::string>;
    static constexpr std::string_view name = "list_namespaces";

    std::string_view after{};
    std::size_t limit = 0;
};

/// The database's clock.
struct ReadClock {
    using Result = Timestamp;
    static constexpr std::string_view name = "read_clock";
};

}  // namespace weir::detail
