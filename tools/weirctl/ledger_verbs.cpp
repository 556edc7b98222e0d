#include <algorithm>
#include <limits>
#include <stdexcept>

#include <weir/json_forms.hpp>

#include "input.hpp"
#include "verb.hpp"

namespace weirctl::ledger {

void print_entry(const weir::Entry<std::string>& entry) {
    Line line;
    line.add("seq", entry.seq).add("id", weir::to_string(entry.id));
    line.add("created_at", weir::format_time(entry.created_at));
    if (entry.erased) return line.add("erased", true).print();
    line.add("kind", entry.kind).add_attributes(entry.tags, entry.headers);
    line.add_stored("record", entry.encoding, entry.record).print();
}

void read_stream(const Invocation& call) {
    const auto scope = call.open().with<weir::BytesCodec>();
    const bool raw = call.has("--raw");
    std::int64_t left = call.integer("--limit").value_or(std::numeric_limits<std::int64_t>::max());
    weir::ReadOptions options{.after = call.integer("--after"), .accept_loss = call.has("--accept-loss")};
    Progress progress{"entries read"};
    do {
        options.limit = std::min(options.limit, left);
        const auto page = scope.read(call.text("STREAM"), options);
        if (page.loss) print_loss(*page.loss);
        for (const auto& entry : page.entries) {
            if (!raw) print_entry(entry);
            if (raw && !entry.erased) print_line(entry.record);
        }
        left -= std::ssize(page.entries);
        progress.add(std::ssize(page.entries));
        options.after = page.next_after;
    } while (options.after && left > 0);
}

void stat_stream(const Invocation& call) {
    const weir::StreamStat found = call.open().stat(call.text("STREAM"), {.recount = call.has("--recount")});
    Line{}.add("head_seq", found.head_seq).add("count", found.count).add("floor_seq", found.floor_seq).print();
}

void list_streams(const Invocation& call) {
    Progress progress{"streams listed"};
    for (const weir::StreamInfo& stream : call.open().streams({.prefix = call.text("--prefix")})) {
        Line{}.add("stream", stream.stream).add("head_seq", stream.head_seq).print();
        progress.add(1);
    }
}

/// The error in an answer that shows the request to be malformed, if there is one. A batch goes on past a member whose
/// `op` is unknown, so that error may be among its results.
const weir::Json* malformation(const weir::Json& answer) {
    const auto is_malformed = [](const weir::Json& form) {
        return form.value("kind", "") == "invalid_input" || form.value("reason", "") == "unknown_op";
    };
    if (answer.contains("error")) return is_malformed(answer.at("error")) ? &answer.at("error") : nullptr;
    const weir::Json& results = answer.at("results");
    const auto found = std::find_if(results.begin(), results.end(), is_malformed);
    return found == results.end() ? nullptr : &*found;
}

/// Every request gets its line. A refusal is an answer, but bad input fails the run at its end, and a failure of the
/// database ends it at once.
void run_batches(const Invocation& call) {
    LineReader reader{call.text("FILE"), weir::json_request_bytes_max()};
    std::optional<std::string> line = reader.next();
    const weir::JsonForms forms{call.open()};
    Progress progress{"requests answered"};
    std::string first_invalid;
    for (; line; line = reader.next()) {
        weir::Json answer;
        try {
            answer = forms.batch(weir::parse_json_request(*line));
        } catch (const weir::Error& error) {
            answer["error"] = weir::json_form(error);
        }
        print(answer);
        flush();
        progress.add(1);
        if (const weir::Json* bad = malformation(answer); bad != nullptr && first_invalid.empty()) {
            first_invalid = fmt::format("line {}: {}{}", reader.number(), bad->value("message", ""), hint_for(*line));
        }
        if (answer.value("committed", false)) continue;
        const weir::Json error = answer.value("error", weir::Json::object());
        if (error.value("kind", "failure") != "failure") continue;
        throw std::runtime_error{fmt::format("line {}: {}; later lines were not run", reader.number(),
                                             error.value("message", "a member failed: see its result"))};
    }
    if (!first_invalid.empty()) throw weir::Error{weir::Errc::invalid_argument, first_invalid};
}

void get_document(const Invocation& call) {
    const auto document = call.open().get(call.text("KIND"), call.text("KEY"));
    if (!document) throw weir::Error{weir::Errc::not_found, "no document of that kind holds the key"};
    Line line;
    line.add("id", weir::to_string(document->id)).add("version", document->version);
    line.add("updated_at", weir::format_time(document->updated_at)).add_attributes(document->tags, {});
    line.add("doc", document->doc).print();
}

void print_schema(const Invocation& call) { print_line(AnyBackend::schema_script(call.location())); }

void shard(const Invocation& call) { AnyBackend::shard(call.location()); }

const Registration verbs{
    {.name = "read",
     .help = "Prints a stream's entries, oldest first",
     .parameters = {required(text("STREAM", "The stream")),
                    integer("--after", "Start after this number (default: at the oldest that is kept)"),
                    integer("--limit", "Stop after this many", 1), flag("--raw", "Print the stored records alone"),
                    flag("--accept-loss", "Report removed entries on standard error and go on")},
     .run = read_stream},
    {.name = "stat",
     .help = "Prints a stream's head, count and floor",
     .parameters = {required(text("STREAM", "The stream")), flag("--recount", "Count the rows")},
     .run = stat_stream},
    {.name = "streams",
     .help = "Lists streams and their heads",
     .parameters = {text("--prefix", "Only names that start with this")},
     .run = list_streams},
    {.name = "batch",
     .help = "Runs one JSON batch request a line, and prints one result or error a line",
     .access = Access::create,
     .parameters = {text("FILE", "JSON Lines (default: standard input)")},
     .run = run_batches},
    {.name = "get",
     .help = "Prints a document",
     .parameters = {required(text("KIND", "The document's kind")), required(text("KEY", "Its key"))},
     .run = get_document},
    {.name = "schema",
     .help = "Prints the SQL that creates weir's tables, without opening the database",
     .run = print_schema},
    {.name = "shard",
     .help = "Spreads namespaces over the shards of a MongoDB cluster",
     .access = Access::create,
     .run = shard},
};

}  // namespace weirctl::ledger
