#pragma once

// How a file adds verbs to weirctl. All files may be compiled as one unit, so each has a namespace of its own:
//
//     namespace weirctl::counting {
//
//     void count(const Invocation& call) {
//         const Scope scope = call.open();
//         Line{}.add("count", scope.stat(call.text("STREAM")).count - call.integer("--less").value_or(0)).print();
//     }
//
//     const Registration verbs{
//         {.name = "count",
//          .help = "Counts a stream's entries",
//          .parameters = {required(text("STREAM", "The stream")), integer("--less", "Subtract this many")},
//          .run = count},
//     };
//
//     }
//
// A verb fails by throwing; what it throws becomes one line on standard error.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "database.hpp"
#include "output.hpp"

namespace weirctl {

/// An option when its name starts with "--", otherwise a positional argument.
struct Parameter {
    enum class Type : std::uint8_t { text, texts, integer, flag };

    Type type = Type::text;
    std::string name{};
    std::string help{};
    bool required = false;
    std::int64_t minimum = 0;  ///< For an integer.
};

inline Parameter text(std::string name, std::string help) {
    return {Parameter::Type::text, std::move(name), std::move(help)};
}

/// An option that may be repeated, or any number of positional arguments.
inline Parameter texts(std::string name, std::string help) {
    return {Parameter::Type::texts, std::move(name), std::move(help)};
}

inline Parameter integer(std::string name, std::string help, std::int64_t minimum = 0) {
    return {Parameter::Type::integer, std::move(name), std::move(help), false, minimum};
}

inline Parameter flag(std::string name, std::string help) {
    return {Parameter::Type::flag, std::move(name), std::move(help)};
}

inline Parameter required(Parameter parameter) {
    parameter.required = true;
    return parameter;
}

/// One run of a verb. Parameters are asked for by their full names, such as "STREAM" or "--after".
class Invocation {
public:
    using Values = std::map<std::string, std::vector<std::string>>;

    Invocation(Values values, Access access) : values_{std::move(values)}, access_{access} {}

    /// Whether the parameter was given. This is how a flag is read.
    [[nodiscard]] bool has(const std::string& name) const { return !texts(name).empty(); }

    /// Empty when it was not given.
    [[nodiscard]] std::string text(const std::string& name) const { return has(name) ? texts(name).back() : ""; }
    [[nodiscard]] const std::vector<std::string>& texts(const std::string& name) const;
    [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name) const;
    /// Throws unless it is an RFC 3339 time.
    [[nodiscard]] std::optional<weir::Timestamp> time(const std::string& name) const;

    /// `--namespace`, or "local".
    [[nodiscard]] std::string ns() const { return has("--namespace") ? text("--namespace") : "local"; }

    /// `--db` and `--schema`, with the verb's access.
    [[nodiscard]] Location location() const;

    /// Opens the database. Each call makes a new engine.
    [[nodiscard]] Engine engine(weir::EngineOptions options = {}) const;

    /// Opens the database and gives the namespace, read-only if the verb only reads.
    [[nodiscard]] Scope open(weir::EngineOptions options = {}) const;

    /// The same namespace in another database, under the same `--timeout`.
    [[nodiscard]] Scope open(const Location& other, weir::EngineOptions options) const;

    /// As `open`, but not made read-only: a verb that reads drains the captures first.
    [[nodiscard]] Scope open_writable(const Location& where, weir::EngineOptions options = {}) const;

private:
    [[nodiscard]] std::optional<weir::Duration> timeout() const;
    [[nodiscard]] Engine engine_at(Location where, weir::EngineOptions options) const;

    Values values_;
    Access access_;
};

/// Every verb also takes `--db`, `--namespace`, `--schema` and `--timeout`.
struct Verb {
    std::string name{};
    std::string help{};
    Access access = Access::read;
    std::vector<Parameter> parameters{};
    std::function<void(const Invocation&)> run{};
};

/// All verbs, by name.
std::map<std::string, Verb>& registered_verbs();

/// Adds verbs before `main` starts.
struct Registration {
    Registration(std::initializer_list<Verb> verbs) {
        for (const Verb& verb : verbs) registered_verbs().emplace(verb.name, verb);
    }
};

/// From the first call on, SIGINT and SIGTERM request a stop on this token. A second signal ends the process.
std::stop_token stop_on_signal();

}  // namespace weirctl
