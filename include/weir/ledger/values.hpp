#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <weir/core/attributes.hpp>
#include <weir/core/detail/checks.hpp>
#include <weir/core/error.hpp>
#include <weir/core/printing.hpp>
#include <weir/core/time.hpp>
#include <weir/core/uuid.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// Proof that an entry is committed or, in a lent transaction, will be with it.
struct Receipt {
    std::int64_t seq = 0;
    Uuid id{};
    Timestamp created_at{};

    bool operator==(const Receipt&) const = default;
};

/// A document as one write left it.
struct DocumentReceipt {
    Uuid id{};
    std::int64_t version = 0;
    Timestamp updated_at{};

    bool operator==(const DocumentReceipt&) const = default;
};

/// What one member of a batch wrote.
struct MemberReceipt {
    std::int64_t seq = 0;  ///< For an append; otherwise 0.
    Uuid id{};
    std::int64_t version = 0;  ///< For a document; otherwise 0.
    Timestamp written_at{};

    bool operator==(const MemberReceipt&) const = default;
};

/// What an atomic batch wrote.
struct BatchReceipt {
    std::vector<MemberReceipt> members{};  ///< In list order.
    bool replayed = false;                 ///< An earlier call with the same idempotency key wrote it.
};

/// One entry of a stream.
template <class Record>
struct Entry {
    std::int64_t seq = 0;
    Uuid id{};
    Timestamp created_at{};
    std::string kind{};
    std::string encoding{};
    Tags tags{};
    Headers headers{};
    bool erased = false;  ///< Only `seq`, `id` and `created_at` remain.
    Record record = Record();
};

/// Entries that were removed before a reader came to them. The range bounds the loss.
struct Loss {
    std::string stream{};  ///< The stream or the document's key; a prefix of names when `forgotten`.
    std::int64_t first_seq = 0;
    std::int64_t last_seq = 0;
    bool forgotten = false;  ///< The names themselves are gone, and the range says nothing.

    bool operator==(const Loss&) const = default;
};

/// Part of a stream, and its head, from one snapshot.
template <class Record>
struct Page {
    std::vector<Entry<Record>> entries{};
    std::int64_t head_seq = 0;
    std::int64_t floor_seq = 1;                 ///< The oldest number that is kept.
    std::optional<std::int64_t> next_after{};   ///< Reading forwards: set while entries remain.
    std::optional<std::int64_t> next_before{};  ///< Reading backwards: set while entries remain.
    std::optional<Loss> loss{};                 ///< What `accept_loss` passed over before the first entry.
};

/// A stream's size. An unknown stream is an empty one.
struct StreamStat {
    std::int64_t head_seq = 0;
    std::int64_t count = 0;
    std::int64_t floor_seq = 1;
    std::int64_t bytes = 0;  ///< Of the records, tags, headers and vectors that are kept.

    bool operator==(const StreamStat&) const = default;
};

/// One line of a list of streams.
struct StreamInfo {
    std::string stream{};
    std::int64_t head_seq = 0;
    std::int64_t floor_seq = 1;
};

/// Streams in byte order of their names.
struct StreamList {
    std::vector<StreamInfo> streams{};
    std::optional<std::string> next_after{};  ///< Set while more may follow.
};

/// The holder of a key. A version means something only together with the id.
struct Document {
    std::string kind{};
    std::string key{};
    Uuid id{};
    std::int64_t version = 0;
    Timestamp created_at{};
    Timestamp updated_at{};
    Tags tags{};
    Json doc = Json();
};

/// Documents of one kind in byte order of their keys. Deleted keys count against the limit, so it may be short.
struct DocumentList {
    std::vector<Document> documents{};
    std::optional<std::string> next_after{};  ///< Set while more may follow.
};

/// The one changeable note on an entry.
struct Annotation {
    std::int64_t version = 0;  ///< 0 until the first change.
    Json value = Json();
};

/// A time-limited, exclusive claim on a name. Pass it to a write to fence that write.
struct Lease {
    std::string name{};
    std::string holder{};
    std::int64_t token = 0;  ///< Rises with each acquisition, never with a renewal.
    Timestamp expires_at{};
};

/// A value, or the error that came in its place.
template <class Value>
class [[nodiscard]] Outcome {
public:
    explicit Outcome(Value value) : held_{std::move(value)} {}
    explicit Outcome(Error error) : held_{std::move(error)} {}

    /// Whether there is a value.
    explicit operator bool() const { return held_.index() == 0; }

    /// Throws the error, if there is one.
    [[nodiscard]] const Value& value() const& {
        if (!*this) throw Error{error()};
        return std::get<0>(held_);
    }
    /// The same on a temporary, by value, so that a loop over a part of it does not dangle.
    [[nodiscard]] Value value() && {
        if (!*this) throw Error{error()};
        return std::get<0>(std::move(held_));
    }
    /// As `value()`.
    const Value& operator*() const& { return value(); }
    /// As `value()`.
    Value operator*() && { return std::move(*this).value(); }
    /// As `value()`, but never by value: what it points at ends with this outcome.
    const Value* operator->() const { return &value(); }

    /// Requires that there is no value.
    [[nodiscard]] const Error& error() const& {
        detail::require(!*this, "the outcome holds no error");
        return std::get<1>(held_);
    }
    /// The same on a temporary, by value.
    [[nodiscard]] Error error() && { return error(); }

private:
    std::variant<Value, Error> held_;
};

}  // namespace weir
