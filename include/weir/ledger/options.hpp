#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/uuid.hpp>
#include <weir/ledger/values.hpp>

namespace weir {

/// As a fence's version: the key has no holder. Any other option that takes a number refuses it.
inline constexpr std::int64_t absent = -1;

/// An assertion about a document that must hold until the write commits. It never changes the document.
struct Fence {
    std::string kind{};  ///< Must be stated.
    std::string key{};
    std::int64_t version = 0;                 ///< Must be stated: a positive number, or `weir::absent`.
    std::optional<Uuid> id{};                 ///< Rules out a document that was deleted and created again.
    std::optional<std::string> live_until{};  ///< A dotted path to an RFC 3339 time, which must lie in the future.
};

/// How to append. In `append_many` they hold for every record, and `expected_seq` is the first one's.
struct AppendOptions {
    std::optional<std::int64_t> expected_seq{};  ///< The number that the new entry must get: 1 on an empty stream.
    std::string kind{};                          ///< Empty means the codec's choice, or else "observation".
    Tags tags{};
    Headers headers{};
    std::optional<Fence> fence{};
    std::optional<std::vector<Fence>> fences{};  ///< 1 to 100, instead of `fence`. A refusal gives the `index`.
    std::optional<Lease> lease{};
    bool embed = false;
    std::optional<std::string> embedding_model{};  ///< Only this embedder. Needs `embed`.
    std::optional<std::string> idempotency_key{};  ///< A repeat returns the first receipt. Not for batch members.
};

/// How to create or update a document.
struct WriteOptions {
    std::optional<Tags> tags{};  ///< On an update, none keeps the tags and an empty list clears them.
    std::optional<Fence> fence{};
    std::optional<std::vector<Fence>> fences{};
    std::optional<Lease> lease{};
    std::optional<bool> embed{};  ///< By default: new documents but those of kind "head"; updates that had vectors.
};

/// How to delete a document.
struct RemoveOptions {
    std::optional<std::int64_t> expected_version{};  ///< Without it, whatever holds the key is deleted.
    std::optional<Fence> fence{};
    std::optional<std::vector<Fence>> fences{};
    std::optional<Lease> lease{};
};

/// Which page of a stream to read.
struct ReadOptions {
    std::optional<std::int64_t> after{};  ///< Without it, from the oldest entry that is kept.
    std::int64_t limit = 1'000;
    std::optional<std::size_t> max_bytes{};  ///< Lowers the engine's byte limit for a page.
    bool accept_loss = false;                ///< Pass over removed entries instead of failing with `trimmed`.
};

/// Which page of a stream to read, newest first. The page ends without an error where retention has cut the stream.
struct ReadBackwardsOptions {
    std::optional<std::int64_t> before{};  ///< Without it, from the newest entry.
    std::int64_t limit = 1'000;
    std::optional<std::size_t> max_bytes{};
};

/// Which page of names to list.
struct ListOptions {
    std::string prefix{};
    std::optional<std::string> after{};
    std::int64_t limit = 1'000;
};

/// How to count a stream's entries.
struct StatOptions {
    bool recount = false;  ///< Count the rows, so that a mismatch shows damage. Otherwise it takes constant time.
};

}  // namespace weir
