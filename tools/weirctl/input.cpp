#include "input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <weir/ledger.hpp>

namespace weirctl {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view white_space = " \t\r";

/// Tells from its first line what a file is, if it is no UTF-8 text.
void refuse_other_formats(std::string_view start) {
    const auto refuse = [](std::string_view format, std::string_view command) {
        throw std::runtime_error{fmt::format("the input is {}, not UTF-8 text: pipe it through {}", format, command)};
    };
    const auto nul_at = [&](std::size_t at) { return at < start.size() && start[at] == '\0'; };
    if (start.starts_with("\x1F\x8B")) refuse("gzip data", "gzip -dc");
    if (start.starts_with("\x28\xB5\x2F\xFD")) refuse("zstd data", "zstd -dc");
    if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
        refuse("UTF-32", "iconv -f UTF-32 -t UTF-8");
    }
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) refuse("UTF-16", "iconv -f UTF-16 -t UTF-8");
    if (nul_at(1) && !nul_at(0) && !nul_at(2)) refuse("UTF-16", "iconv -f UTF-16LE -t UTF-8");
    if (nul_at(0) && !nul_at(1) && nul_at(2)) refuse("UTF-16", "iconv -f UTF-16BE -t UTF-8");
}

bool is_valid_utf8(std::string_view text) {
    try {
        return !weir::Json(text).dump().empty();
    } catch (const weir::Json::type_error&) {
        return false;
    }
}

}  // namespace

Input::Input(const std::string& path) : name_{"standard input"} {
    if (path.empty() || path == "-") return;
    name_ = "'" + path + "'";
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ < 0) throw std::system_error{errno, std::generic_category(), "cannot open " + name_};
}

Input::~Input() {
    if (descriptor_ != STDIN_FILENO) ::close(descriptor_);
}

std::size_t Input::read(char* target, std::size_t size) {
    for (;;) {
        const auto count = ::read(descriptor_, target, size);
        if (count >= 0) return static_cast<std::size_t>(count);
        if (errno != EINTR) throw std::system_error{errno, std::generic_category(), "cannot read " + name_};
    }
}

bool Input::ready() const {
    pollfd watched{descriptor_, POLLIN, 0};
    return ::poll(&watched, 1, 0) > 0;
}

std::optional<std::string> LineReader::next() {
    find_line(true);
    number_ = lines_seen_;
    return std::exchange(found_, std::nullopt);
}

std::optional<std::string> LineReader::next_block() {
    const bool is_start = lines_seen_ == 0;
    while (!at_end_ && (start_ >= buffer_.size() || (is_start && buffer_.size() < byte_order_mark.size()))) fill();
    if (start_ >= buffer_.size()) return std::nullopt;
    std::string block = buffer_.substr(start_);
    start_ = scanned_ = buffer_.size();
    lines_seen_ = std::max<std::int64_t>(lines_seen_, 1);
    if (is_start) refuse_other_formats(block);
    if (is_start && block.starts_with(byte_order_mark)) block.erase(0, byte_order_mark.size());
    return block;
}

bool LineReader::ready() { return find_line(false); }

bool LineReader::find_line(bool wait) {
    while (!found_ && !(at_end_ && start_ >= buffer_.size())) {
        const std::size_t end = scanned_ = std::min(buffer_.find('\n', scanned_), buffer_.size());
        std::string_view line = std::string_view{buffer_}.substr(start_, end - start_);
        const bool is_whole = end < buffer_.size() || at_end_;
        if (lines_seen_ == 0 && (is_whole || line.size() >= 4)) refuse_other_formats(line);
        // Files that were joined have a mark at the start of each.
        if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
        if (line.ends_with('\r')) line.remove_suffix(1);
        if (line.size() > bytes_max_) {
            throw std::runtime_error{
                fmt::format("line {} is over the limit of {} bytes{}", lines_seen_ + 1, bytes_max_,
                            line.starts_with('[') ? " (append --each takes an array's elements)" : "")};
        }
        if (is_whole) {
            ++lines_seen_;
            if (line.find_first_not_of(white_space) != std::string_view::npos) found_ = line;
            start_ = scanned_ = end + 1;
        } else if (wait || input_.ready()) {
            fill();
        } else {
            return false;
        }
    }
    return true;
}

void LineReader::fill() {
    constexpr std::size_t block_bytes = std::size_t{64} << 10U;
    buffer_.erase(0, start_);
    scanned_ -= std::exchange(start_, 0);
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + block_bytes);
    buffer_.resize(kept + input_.read(buffer_.data() + kept, block_bytes));
    at_end_ = buffer_.size() == kept;
}

std::string hint_for(std::string_view line) {
    if (weir::Json::accept(line.data(), line.data() + line.size())) return "";
    if (!is_valid_utf8(line)) return " (the line is not valid UTF-8: convert the file with iconv)";
    line.remove_prefix(std::min(line.find_first_not_of(white_space), line.size()));
    line = line.substr(0, line.find_last_not_of(white_space) + 1);
    if (line.find('\r') != std::string_view::npos) return " (lines seem to end in CR alone: use tr '\\r' '\\n')";
    const bool goes_on = line.ends_with('[') || line.ends_with('{') || line.ends_with(',');
    if (goes_on && line.starts_with('[')) {
        return " (this looks like a JSON array over several lines; jq -c '.[]' gives one element a line)";
    }
    if (goes_on && line.starts_with('{') && !line.ends_with("},")) {
        return " (this looks like pretty-printed JSON; jq -c . gives one value a line)";
    }
    if (line.starts_with("```")) return " (this looks like a Markdown fence)";
    if (line.starts_with('#') || line.starts_with("//") || line.starts_with("/*")) return " (JSON has no comments)";
    const auto holds = [&](std::string_view word) { return line.find(word) != std::string_view::npos; };
    if (holds("NaN") || holds("Infinity")) return " (JSON has no NaN or Infinity: write null)";
    if (line.ends_with(',') || holds(",}") || holds(",]") || holds(", }")) return " (JSON allows no trailing comma)";
    return "";
}

}  // namespace weirctl
