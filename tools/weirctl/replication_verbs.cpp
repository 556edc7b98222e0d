#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <system_error>

#include <weir/replication.hpp>

#include "capture_verbs.hpp"
#include "input.hpp"
#include "replication_options.hpp"
#include "verb.hpp"

namespace weirctl::replication {

weir::Watermark since_option(const Invocation& call) {
    if (call.text("--since").starts_with('w')) return weir::Watermark::parse(call.text("--since"));
    return weir::Watermark{call.integer("--since").value_or(0)};
}

/// A file that gets its name only once it is complete. A pipe or a device is written directly.
class WindowFile {
public:
    explicit WindowFile(const std::string& path) : path_{path}, writing_{path} {
        const std::filesystem::file_status status = std::filesystem::symlink_status(path);
        if (!exists(status) || is_regular_file(status)) writing_ += ".partial";
        out_.open(writing_, std::ios::binary | std::ios::trunc);
        check();
    }
    WindowFile(const WindowFile&) = delete;
    WindowFile& operator=(const WindowFile&) = delete;
    ~WindowFile() {
        if (writing_ != path_) static_cast<void>(std::remove(writing_.c_str()));
    }

    void write(const std::string& bytes) {
        out_.write(bytes.data(), std::ssize(bytes));
        check();
    }

    void finish() {
        out_.close();
        check();
        if (writing_ != path_) std::filesystem::rename(writing_, path_);
    }

private:
    void check() const {
        if (!out_) throw std::system_error{errno, std::generic_category(), "cannot write " + path_};
    }

    std::string path_;
    std::string writing_;
    std::ofstream out_;
};

void write_window(const Invocation& call, const Scope& scope) {
    const weir::ExportOptions options{
        .since = since_option(call),
        .until = call.integer("--until"),
        .sites = filter_option(call).value_or(weir::SiteFilter{}),
        .chunk_bytes = size_option(call, "--chunk-bytes").value_or(weir::ExportOptions{}.chunk_bytes),
        .max_window_bytes = size_option(call, "--max-window-bytes"),
        .compression = call.has("--zstd") ? weir::Compression::zstd : weir::Compression::none,
        .accept_loss = call.has("--accept-loss"),
        .prefix = call.text("--prefix")};
    const weir::Exporter exporter{scope};
    std::error_code unknown;
    if (std::filesystem::equivalent(call.text("--out"), call.text("--db"), unknown)) {
        throw std::invalid_argument{"--out names the database itself"};
    }
    WindowFile file{call.text("--out")};
    Progress progress{"rows exported"};
    std::int64_t rows = 0;
    std::int64_t chunks = 0;
    LeftOut left_out;
    for (const weir::Chunk& chunk : exporter.window(options)) {
        left_out.tell(chunk.left_out);
        file.write(chunk.bytes);
        progress.set(rows += chunk.rows);
        ++chunks;
        if (!chunk.end) continue;
        file.finish();
        Line line;
        add_watermark(line, chunk.end->watermark).add("window_capped", chunk.end->window_capped);
        line.add("rows", rows).add("chunks", chunks).add("window_bytes", chunk.window_bytes).print();
    }
}

void export_window(const Invocation& call) {
    after_drain(call, "export", [&](const Scope& scope) { write_window(call, scope); });
}

/// Grows `bytes` to `size`, or less if the input ends first. Memory follows what arrives, not what a header claims.
void fill_to(Input& input, std::string& bytes, std::size_t size) {
    constexpr std::size_t step = std::size_t{64} << 10U;
    for (std::size_t got = 1; got > 0 && bytes.size() < size;) {
        const std::size_t had = bytes.size();
        bytes.resize(std::min(size, had + step));
        got = input.read(bytes.data() + had, bytes.size() - had);
        bytes.resize(had + got);
    }
}

/// False at the end of the input.
bool read_chunk(Input& input, std::string& chunk) {
    chunk.clear();
    fill_to(input, chunk, weir::chunk_header_bytes);
    if (!chunk.empty()) fill_to(input, chunk, weir::chunk_size(chunk));
    return !chunk.empty();
}

void apply_window(const Invocation& call) {
    Input input{call.text("FILE")};
    std::string chunk;
    if (!read_chunk(input, chunk))
        throw std::invalid_argument{"the input is empty, and a window has at least one chunk"};
    const weir::Uuid source = site_option(call, "--site").value_or(weir::inspect_chunk(chunk).site);
    const weir::Replica replica{call.open(), source, {call.text("--allowed-prefix"), call.has("--accept-loss")}};
    Progress progress{"rows applied"};
    weir::Applied last;
    std::int64_t rows = 0;
    std::int64_t versions = 0;
    std::int64_t chunks = 0;
    do {
        last = replica.apply(chunk);
        for (const weir::Loss& loss : last.losses) print_loss(loss);
        progress.set(rows += last.rows);
        versions += last.versions;
        ++chunks;
    } while (read_chunk(input, chunk));
    if (!last.is_final) {
        throw std::invalid_argument{
            fmt::format("the input is cut short before the window's final chunk; versions up to {} are applied",
                        last.checkpoint.version())};
    }
    Line line;
    add_watermark(line, last.checkpoint).add("consistent", last.checkpoint.consistent());
    line.add("rows", rows).add("versions", versions).add("chunks", chunks).print();
}

void show_site(const Invocation& call) {
    const Scope scope = call.open();
    Line line;
    line.add("site", weir::to_string(weir::Site{scope}.id()));
    if (const auto source = site_option(call, "--source")) {
        const weir::Watermark checkpoint = weir::Replica{scope, *source}.checkpoint();
        add_watermark(line, checkpoint).add("consistent", checkpoint.consistent());
    }
    line.print();
}

void reset_site(const Invocation& call) {
    const weir::Uuid site = weir::Site{call.open()}.reset({.follow_original = call.has("--follow-original")});
    Line{}.add("site", weir::to_string(site)).print();
}

void hand_over(const Invocation& call) {
    const auto to = site_option(call, "--to-site");
    if (to.has_value() == call.has("--take")) throw std::invalid_argument{"give one of --to-site and --take"};
    const weir::Site site{call.open()};
    const std::string name = call.text("NAME");
    if (call.has("--kind")) {
        to ? site.hand_over(call.text("--kind"), name, *to) : site.take_over(call.text("--kind"), name);
    } else {
        to ? site.hand_over(name, *to) : site.take_over(name);
    }
    Line{}.add("name", name).add("writer", weir::to_string(to.value_or(site.id()))).print();
}

const Registration verbs{
    {.name = "export",
     .help = "Writes one window of the feed to a file",
     .parameters = {required(text("--out", "The file")), text("--since", "A version, or the position of a window"),
                    integer("--until", "The last version"), only_site, except_site, chunk_bytes, window_bytes,
                    only_prefix, zstd, accept_loss},
     .run = export_window},
    {.name = "apply",
     .help = "Applies exported windows",
     .access = Access::create,
     .parameters = {text("FILE", "What export wrote"), text("--site", "The expected source; else the first chunk's"),
                    allowed_prefix, accept_loss},
     .run = apply_window},
    {.name = "site",
     .help = "Prints the database's site id",
     .parameters = {text("--source", "Also print the checkpoint for this source site")},
     .run = show_site},
    {.name = "reset-site",
     .help = "Gives a copied database a site id of its own",
     .access = Access::write,
     .parameters = {flag("--follow-original", "Make it a replica of the database that it was copied from")},
     .run = reset_site},
    {.name = "hand-over",
     .help = "Moves a stream or a document to another writing site",
     .access = Access::write,
     .parameters = {required(text("NAME", "The stream, or the document's key")), text("--kind", "The document's kind"),
                    text("--to-site", "The new writer"), flag("--take", "Take it here, from a site that is lost")},
     .run = hand_over},
};

}  // namespace weirctl::replication
