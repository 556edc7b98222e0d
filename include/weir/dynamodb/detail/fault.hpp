#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weir/core/detail/call_user.hpp>

namespace weir::detail::dynamo {

/// A refusal in the service's own words. `code` is a literal, such as "ValidationException".
class Fault : public std::runtime_error {
public:
    Fault(std::string_view code, const std::string& message) : std::runtime_error{message}, code_{code} {}

    [[nodiscard]] std::string_view code() const { return code_; }
    [[nodiscard]] int status() const { return code_ == "InternalServerError" ? 500 : 400; }

    /// The body's `__type`.
    [[nodiscard]] std::string type() const {
        if (code_ == "ValidationException") return fmt::format("com.amazon.coral.validate#{}", code_);
        const bool of_framework = code_ == "SerializationException" || code_ == "UnknownOperationException" ||
                                  code_ == "AccessDeniedException";
        return fmt::format("{}#{}", of_framework ? "com.amazon.coral.service" : "com.amazonaws.dynamodb.v20120810",
                           code_);
    }

private:
    std::string_view code_;
};

inline Fault validation(const std::string& message) { return {"ValidationException", message}; }

inline Fault invalid(std::string_view what) {
    return validation(fmt::format("One or more parameter values were invalid: {}", what));
}

inline Fault unsupported(std::string_view what) { return validation(fmt::format("{} is not supported", what)); }
inline Fault access_denied() { return {"AccessDeniedException", "Access is denied"}; }

inline Fault not_found(std::string_view what) {
    return {"ResourceNotFoundException", fmt::format("Requested resource not found: {}", what)};
}

inline std::string_view detail_of(const Error& error, std::string_view name) {
    const auto found = error.details().find(name);
    return found == error.details().end() ? std::string_view{} : std::string_view{found->second};
}

/// What a failure of the library is called on the wire, where the operation has no word of its own for it.
inline Fault fault_of(const Error& error) {
    switch (error.code()) {
        case Errc::invalid_argument:
        case Errc::secret_detected:
            return invalid(error.what());
        case Errc::not_found:
            return not_found(fmt::format("Table: {} not found", detail_of(error, "table")));
        case Errc::already_exists:
            return {"ResourceInUseException", fmt::format("Table already exists: {}", detail_of(error, "table"))};
        case Errc::condition_failed:
            return {"ConditionalCheckFailedException", "The conditional request failed"};
        case Errc::idempotency_conflict:
            return {"IdempotentParameterMismatchException", "The ClientRequestToken was used for another request"};
        case Errc::iterator_expired:
            return {"ExpiredIteratorException", "Shard iterator has expired"};
        case Errc::trimmed:
            return {"TrimmedDataAccessException", "The data you are trying to access has been trimmed"};
        case Errc::history_changed:
            return validation("Invalid ShardIterator");
        case Errc::read_only:
        case Errc::foreign_writer:
            return {"AccessDeniedException", error.what()};
        case Errc::quota_exceeded:
            return {"LimitExceededException", error.what()};
        default:
            return {"InternalServerError", fmt::format("{}: {}", to_string(error.code()), error.what())};
    }
}

/// Gathers a request's violations of the service model into one message.
class Constraints {
public:
    void add(std::string_view member, std::string_view rule, std::string_view value = "Value") {
        clauses_ += fmt::format("{}{} at '{}' failed to satisfy constraint: Member must {}", count_++ > 0 ? "; " : "",
                                value, member, rule);
    }

    /// For a member that may be absent.
    void length(std::string_view member, const std::optional<std::string>& text, std::size_t least, std::size_t most) {
        if (text && text->size() < least) add(member, fmt::format("have length greater than or equal to {}", least));
        if (text && text->size() > most) add(member, fmt::format("have length less than or equal to {}", most));
    }

    void present(std::string_view member, bool is_there) {
        if (!is_there) add(member, "not be null");
    }

    void positive(std::string_view member, std::optional<std::int64_t> number) {
        if (number && *number < 1) add(member, "have value greater than or equal to 1");
    }

    /// Throws if there was any.
    void check() const {
        if (count_ == 0) return;
        throw validation(fmt::format("{} validation error{} detected: {}", count_, count_ > 1 ? "s" : "", clauses_));
    }

private:
    int count_ = 0;
    std::string clauses_;
};

/// A violation on its own, worded as the table operations word a missing member.
inline Fault missing_member(std::string_view member) {
    return validation(fmt::format(
        "1 validation error detected: Value null at '{}' failed to satisfy constraint: Member must not be null",
        member));
}

}  // namespace weir::detail::dynamo
