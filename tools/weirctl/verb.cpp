#include "verb.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace weirctl {
namespace {

std::array<int, 2> signal_pipe{};

/// A handler may do next to nothing, so it wakes a thread that requests the stop.
void note_signal(int /*number*/) {
    const int saved = errno;
    [[maybe_unused]] const auto written = ::write(signal_pipe[1], "", 1);
    errno = saved;
}

std::stop_token watch_signals() {
    if (::pipe(signal_pipe.data()) != 0) throw std::system_error{errno, std::generic_category(), "cannot make a pipe"};
    const std::stop_source source;
    std::thread{[stop = source]() mutable {
        char byte = 0;
        while (::read(signal_pipe[0], &byte, 1) < 0 && errno == EINTR) {
        }
        stop.request_stop();
    }}.detach();
    struct sigaction action{};
    action.sa_handler = note_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
    return source.get_token();
}

}  // namespace

const std::vector<std::string>& Invocation::texts(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) throw std::logic_error{"the verb has no parameter " + name};
    return found->second;
}

std::optional<std::int64_t> Invocation::integer(const std::string& name) const {
    if (!has(name)) return std::nullopt;
    const std::string digits = text(name);
    std::int64_t value = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (failure != std::errc{} || end != digits.data() + digits.size()) {
        throw std::invalid_argument{fmt::format("{} takes a whole number below 2^63, not '{}'", name, digits)};
    }
    return value;
}

std::optional<weir::Timestamp> Invocation::time(const std::string& name) const {
    if (!has(name)) return std::nullopt;
    if (const auto parsed = weir::parse_time(text(name))) return parsed;
    throw std::invalid_argument{name + " takes an RFC 3339 time, such as 2030-01-31T09:00:00Z"};
}

Location Invocation::location() const {
    Location where{text("--db"), has("--schema") ? std::optional{text("--schema")} : std::nullopt, access_};
    where.open_timeout = timeout().value_or(where.open_timeout);
    return where;
}

std::optional<weir::Duration> Invocation::timeout() const {
    constexpr std::int64_t seconds_max = 1'000'000'000;
    const auto seconds = integer("--timeout");
    return seconds ? std::optional{std::chrono::seconds{std::min(*seconds, seconds_max)}} : std::nullopt;
}

Engine Invocation::engine_at(Location where, weir::EngineOptions options) const {
    if (const auto given = timeout()) where.open_timeout = options.timeout = *given;
    return Engine{where, std::move(options)};
}

Engine Invocation::engine(weir::EngineOptions options) const { return engine_at(location(), std::move(options)); }

Scope Invocation::open(weir::EngineOptions options) const { return open(location(), std::move(options)); }

Scope Invocation::open(const Location& other, weir::EngineOptions options) const {
    const Scope scope = open_writable(other, std::move(options));
    return other.access == Access::read ? scope.read_only() : scope;
}

Scope Invocation::open_writable(const Location& where, weir::EngineOptions options) const {
    return engine_at(where, std::move(options)).scope(ns());
}

std::map<std::string, Verb>& registered_verbs() {
    static std::map<std::string, Verb> verbs;
    return verbs;
}

std::stop_token stop_on_signal() {
    static const std::stop_token token = watch_signals();
    return token;
}

}  // namespace weirctl
