#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

/// Why a call failed. A consumer group stores the values, so later releases only add to them, at the end.
enum class Errc : std::uint8_t {
    invalid_argument,        ///< A bad name, shape or value, or one past a limit.
    seq_conflict,            ///< The entry would not get `expected_seq`.
    fence_conflict,          ///< A fenced document is not at the asserted version.
    version_conflict,        ///< An observed or updated document is not at the asserted version.
    identity_conflict,       ///< The key is held by another document than the pinned one.
    expired,                 ///< A `live_until` deadline, or a lease, has run out.
    live_until_unreadable,   ///< A `live_until` path leads to no RFC 3339 time.
    key_conflict,            ///< The key to create has a holder.
    stream_write_not_found,  ///< The key to update has no holder.
    unknown_op,              ///< A JSON batch member names no known operation.
    key_ambiguous = 11,      ///< Several kinds hold the key.
    secret_detected,         ///< The secret gate found a credential.
    conflict,                ///< The target changed while the write was prepared, or a hook refused it.
    idempotency_conflict,    ///< The idempotency key was used for another request.
    lease_held,              ///< Another holder has the lease.
    lease_lost,              ///< The lease was released or taken over.
    exhausted,               ///< A stream has used its last number.
    not_found,               ///< The named thing does not exist.
    already_exists,          ///< The thing to create exists.
    condition_failed,        ///< A condition on a table item does not hold.
    iterator_expired,        ///< A shard iterator is too old.
    trimmed,                 ///< Unread entries were removed.
    history_changed,         ///< The cursor belongs to another history of this database, or another database.
    gap,                     ///< A chunk starts after the replica's checkpoint.
    diverged,                ///< A replica holds something else than its source at the same place.
    foreign_writer,          ///< Another site writes this stream or document.
    quota_exceeded,          ///< The namespace is at its byte cap.
    codec_mismatch,          ///< The codec cannot read this entry.
    callback_failed,         ///< A hook, embedder, codec or handler threw.
    read_only,               ///< The scope, file or server takes no writes.
    no_transaction,          ///< A lent session has no usable open transaction.
    busy,                    ///< A lock or a connection was not obtained by the deadline.
    serialization_failure,   ///< A deadlock or a stale snapshot: run the whole transaction again.
    timeout,                 ///< The deadline passed while the database was working.
    cancelled,               ///< The stop token was triggered.
    unavailable,             ///< The database cannot be reached, or the connection was lost.
    permission_denied,       ///< The database refused the credentials or a right.
    storage_full,            ///< The disk or the database is full.
    unsupported_format,      ///< The stored format excludes this release.
    corrupt,                 ///< Stored data breaks an invariant, or the file is no database.
    storage,                 ///< Any other failure of the database.
    out_of_memory,           ///< This process could not get the memory that the call needs.
};

/// The enumerator's name, such as "seq_conflict". Empty for a value that this release does not have.
constexpr std::string_view to_string(Errc code) {
    constexpr auto names = std::to_array<std::string_view>({"invalid_argument",
                                                            "seq_conflict",
                                                            "fence_conflict",
                                                            "version_conflict",
                                                            "identity_conflict",
                                                            "expired",
                                                            "live_until_unreadable",
                                                            "key_conflict",
                                                            "stream_write_not_found",
                                                            "unknown_op",
                                                            "",  // 10 is not in use
                                                            "key_ambiguous",
                                                            "secret_detected",
                                                            "conflict",
                                                            "idempotency_conflict",
                                                            "lease_held",
                                                            "lease_lost",
                                                            "exhausted",
                                                            "not_found",
                                                            "already_exists",
                                                            "condition_failed",
                                                            "iterator_expired",
                                                            "trimmed",
                                                            "history_changed",
                                                            "gap",
                                                            "diverged",
                                                            "foreign_writer",
                                                            "quota_exceeded",
                                                            "codec_mismatch",
                                                            "callback_failed",
                                                            "read_only",
                                                            "no_transaction",
                                                            "busy",
                                                            "serialization_failure",
                                                            "timeout",
                                                            "cancelled",
                                                            "unavailable",
                                                            "permission_denied",
                                                            "storage_full",
                                                            "unsupported_format",
                                                            "corrupt",
                                                            "storage",
                                                            "out_of_memory"});
    static_assert(names.size() == static_cast<std::size_t>(Errc::out_of_memory) + 1);
    return code <= Errc::out_of_memory ? names[static_cast<std::size_t>(code)] : std::string_view{};
}

/// What became of the write that failed. It describes that attempt only.
enum class Disposition : std::uint8_t {
    not_committed,  ///< Proved absent.
    unknown,        ///< It may be stored: repeat it with its idempotency key or its `expected_seq`.
};

/// The enumerator's name.
constexpr std::string_view to_string(Disposition disposition) {
    return disposition == Disposition::unknown ? "unknown" : "not_committed";
}

/// Facts about a failure, by name. One that does not apply is left out.
using Details = std::map<std::string, std::string, std::less<>>;

/// Every failure of the library. Its message never holds a record or a password.
class Error : public std::runtime_error {
public:
    /// For a hook, a codec or a backend wrapper. Give `not_committed` only with proof that nothing was stored.
    Error(Errc code, const std::string& message, Details details = {},
          Disposition disposition = Disposition::not_committed)
        : std::runtime_error{message},
          details_{std::make_shared<const Details>(std::move(details))},
          code_{code},
          disposition_{disposition} {}

    /// Why the call failed.
    [[nodiscard]] Errc code() const noexcept { return code_; }
    /// Facts about the failure. They last as long as any copy of the error.
    [[nodiscard]] const Details& details() const noexcept { return *details_; }
    /// Whether this attempt may have been stored. It does not follow from the code.
    [[nodiscard]] Disposition disposition() const noexcept { return disposition_; }

    /// Whether the cause passes by itself, as a lock or an outage does. Check `disposition()` before repeating a write.
    [[nodiscard]] bool retryable() const noexcept {
        return code_ == Errc::conflict || code_ == Errc::busy || code_ == Errc::serialization_failure ||
               code_ == Errc::timeout || code_ == Errc::unavailable;
    }

    /// A copy with one more detail.
    [[nodiscard]] Error with(const std::string& name, std::string value) const {
        Details more = details();
        more[name] = std::move(value);
        return Error{code_, what(), std::move(more), disposition_};
    }

    /// A copy with another disposition.
    [[nodiscard]] Error with(Disposition disposition) const {
        Error copy = *this;
        copy.disposition_ = disposition;
        return copy;
    }

private:
    std::shared_ptr<const Details> details_;  // shared, so that copying an exception cannot throw
    Errc code_;
    Disposition disposition_;
};

}  // namespace weir
