#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weirctl {

/// A file, or standard input when the path is empty or "-". Failures are thrown, with the file's name.
class Input {
public:
    explicit Input(const std::string& path);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();

    /// Waits for some bytes, and returns how many it put at `target`: 0 at the end.
    std::size_t read(char* target, std::size_t size);

    /// Whether `read` would return without waiting.
    [[nodiscard]] bool ready() const;

private:
    std::string name_;
    int descriptor_ = 0;
};

/// The lines of a JSON Lines file, less line ends, byte order marks and blank lines.
class LineReader {
public:
    LineReader(const std::string& path, std::size_t line_bytes_max) : input_{path}, bytes_max_{line_bytes_max} {}

    /// None at the end. Throws for a line that is too long, and for a file that is not UTF-8 text.
    std::optional<std::string> next();

    /// Whether `next` would return without waiting for the program that writes the input.
    bool ready();

    /// Instead of lines: the next of the bytes that are left. None at the end.
    std::optional<std::string> next_block();

    /// Whether `next_block` would return without waiting.
    [[nodiscard]] bool has_block() const { return start_ < buffer_.size() || at_end_ || input_.ready(); }

    /// The number of the line that `next` gave last, from 1.
    [[nodiscard]] std::int64_t number() const { return number_; }

private:
    bool find_line(bool wait);
    void fill();

    Input input_;
    std::size_t bytes_max_;
    std::string buffer_;
    std::size_t start_ = 0;    // of the first line that is not taken
    std::size_t scanned_ = 0;  // no line ends between start_ and here
    bool at_end_ = false;
    std::optional<std::string> found_;
    std::int64_t lines_seen_ = 0;
    std::int64_t number_ = 0;
};

/// For a line that is not JSON: what the file seems to be and how to convert it, as " (...)", or nothing.
std::string hint_for(std::string_view line);

}  // namespace weirctl
