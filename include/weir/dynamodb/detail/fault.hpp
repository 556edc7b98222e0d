#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weir/core/detail/call_user.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/policies/json_codec.hpp>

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

    /// A copy whose body has these members too.
    [[nodiscard]] Fault with(Json members) const {
        Fault copy = *this;
        copy.members_ = std::make_shared<const Json>(std::move(members));
        return copy;
    }

    [[nodiscard]] Json body() const {
        Json members = members_ ? *members_ : Json::object();
        members["__type"] = type();
        if (*what() != '\0') members["message"] = what();
        return members;
    }

private:
    std::string_view code_;
    std::shared_ptr<const Json> members_;  // shared, so that copying an exception cannot throw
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

    /// For a list or a map.
    void count(std::string_view member, std::size_t size, std::size_t most = std::numeric_limits<std::size_t>::max()) {
        if (size == 0) add(member, "have length greater than or equal to 1");
        if (size > most) add(member, fmt::format("have length less than or equal to {}", most));
    }

    /// The table operations quote a number.
    void range(std::string_view member, std::optional<std::int64_t> number, std::int64_t least,
               std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
        if (!number || (*number >= least && *number <= most)) return;
        add(member,
            fmt::format("have value {} than or equal to {}", *number < least ? "greater" : "less",
                        *number < least ? least : most),
            fmt::format("Value '{}'", *number));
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

inline Fault not_in_enum(std::string_view member, std::string_view value, std::span<const std::string_view> allowed) {
    return validation(fmt::format(
        "1 validation error detected: Value '{}' at '{}' failed to satisfy constraint: Member must satisfy enum value "
        "set: [{}]",
        cut_text(value, 100), member, fmt::join(allowed, ", ")));
}

/// A violation on its own, worded as the table operations word a missing member.
inline Fault missing_member(std::string_view member) {
    return validation(fmt::format(
        "1 validation error detected: Value null at '{}' failed to satisfy constraint: Member must not be null",
        member));
}

}  // namespace weir::detail::dynamo
