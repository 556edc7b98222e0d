#include "output.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace weirctl {
namespace {

std::atomic<bool> progress_is_shown = false;

void clear_progress() {
    if (progress_is_shown.exchange(false)) std::fputs("\r\033[K", stderr);
}

[[noreturn]] void fail_output() { throw std::system_error{errno, std::generic_category(), "cannot write the output"}; }

std::string json_text(const weir::Json& value) {
    return value.dump(-1, ' ', false, weir::Json::error_handler_t::replace);
}

/// A mistyped command line is quoted back, and may hold a URI.
std::string without_passwords(std::string text) {
    for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
        const auto colon = text.find(':', at + 1);
        const auto host = text.rfind('@', text.find(' ', at));
        if (host != std::string::npos && colon < host) text.replace(colon + 1, host - colon - 1, "***");
    }
    constexpr std::string_view label = "password=";
    for (auto at = text.find(label); at != std::string::npos; at = text.find(label, at + 1)) {
        const auto start = at + label.size();
        text.replace(start, text.find_first_of(" &", start) - start, "***");
    }
    return text;
}

}  // namespace

void print_line(std::string_view text) {
    static const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
    if (is_terminal) clear_progress();
    if (!text.empty() && std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_output();
    if (std::fputc('\n', stdout) == EOF) fail_output();
}

void print(const weir::Json& value) { print_line(json_text(value)); }

void flush() {
    if (std::fflush(stdout) != 0) fail_output();
}

void print_error(std::string_view message) {
    std::string line = without_passwords(std::string{message});
    std::replace_if(line.begin(), line.end(), [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
    std::fflush(stdout);
    clear_progress();
    std::fprintf(stderr, "weirctl: %s\n", line.c_str());
}

void print_loss(const weir::Loss& loss) {
    print_error(loss.forgotten ? fmt::format("passed over removed entries under '{}'", loss.stream)
                               : fmt::format("passed over removed entries of '{}', within {} to {}", loss.stream,
                                             loss.first_seq, loss.last_seq));
}

Line& Line::add(std::string_view name, const weir::Json& value) { return add_text(name, json_text(value)); }

Line& Line::add_text(std::string_view name, std::string_view json) {
    members_.append(members_.empty() ? "\"" : ",\"").append(name).append("\":");
    const std::size_t start = members_.size();
    members_.append(json);
    // In JSON text a line end can only be white space.
    for (const char line_end : {'\n', '\r'}) {
        for (auto at = members_.find(line_end, start); at != std::string::npos; at = members_.find(line_end, at)) {
            members_[at] = ' ';
        }
    }
    return *this;
}

Line& Line::add_stored(std::string_view name, std::string_view encoding, std::string_view bytes) {
    if (encoding == "json") return add_text(name, bytes);
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex = "\"";
    for (const char c : bytes) {
        hex += digits[static_cast<unsigned char>(c) / 16U];
        hex += digits[static_cast<unsigned char>(c) % 16U];
    }
    return add("encoding", encoding).add_text(std::string{name} + "_hex", hex + '"');
}

Line& Line::add_attributes(const weir::Tags& tags, const weir::Headers& headers) {
    if (!tags.empty()) add("tags", tags);
    return headers.empty() ? *this : add("headers", headers);
}

Progress::Progress(std::string unit) : unit_{std::move(unit)} {}

Progress::~Progress() { clear_progress(); }

void Progress::set(std::int64_t count) {
    static const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
    count_ = count;
    if (!is_terminal) return;
    const auto now = std::chrono::steady_clock::now();
    if (now - shown_at_ < std::chrono::milliseconds{200}) return;
    shown_at_ = now;
    progress_is_shown = true;
    std::fputs(fmt::format("\r{} {}\033[K", count_, unit_).c_str(), stderr);
}

}  // namespace weirctl
