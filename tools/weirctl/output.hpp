#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <weir/ledger.hpp>

namespace weirctl {

/// Writes the text and a line end to standard output. Throws if that fails.
void print_line(std::string_view text);

/// Writes one JSON line.
void print(const weir::Json& value);

/// Hands what was printed to the system. It also happens when the verb ends.
void flush();

/// Writes "weirctl: " and the message as one line on standard error, less any password in a URI.
void print_error(std::string_view message);

/// Says on standard error which removed entries a reader passed over.
void print_loss(const weir::Loss& loss);

/// A JSON object whose members keep their order.
class Line {
public:
    Line& add(std::string_view name, const weir::Json& value);

    /// Adds stored JSON text without parsing it.
    Line& add_text(std::string_view name, std::string_view json);

    /// Adds stored bytes: JSON as `name`, and anything else as `encoding` and `name`_hex.
    Line& add_stored(std::string_view name, std::string_view encoding, std::string_view bytes);

    /// Adds `tags` and `headers`, each unless it is empty.
    Line& add_attributes(const weir::Tags& tags, const weir::Headers& headers);

    void print() const { print_line("{" + members_ + "}"); }

private:
    std::string members_;
};

/// A count on standard error, if that is a terminal. It appears once the work has taken a moment, and is gone after.
class Progress {
public:
    /// `unit` follows the count, as in "1200 records stored".
    explicit Progress(std::string unit);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void add(std::int64_t count) { set(count_ + count); }
    void set(std::int64_t count);

private:
    std::string unit_;
    std::int64_t count_ = 0;
    std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
};

}  // namespace weirctl
