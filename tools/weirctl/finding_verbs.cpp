#include <algorithm>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include <weir/tags.hpp>

#include "capture_verbs.hpp"
#include "verb.hpp"

namespace weirctl::finding {

weir::Patterns patterns_of(const Invocation& call) {
    const weir::Tags& tags = call.texts("--tag");
    if (!call.has("--any") || tags.empty()) return {{tags, call.texts("--kind")}};
    weir::Patterns patterns;
    for (const std::string& tag : tags) patterns.push_back({{tag}, call.texts("--kind")});
    return patterns;
}

void find(const Invocation& call) {
    const weir::Patterns patterns = patterns_of(call);
    weir::FindOptions options{
        .since = call.time("--since"), .until = call.time("--until"), .accept_loss = call.has("--accept-loss")};
    if (call.has("--cursor")) options.cursor = weir::FindCursor::parse(call.text("--cursor"));
    const Scope scope = call.open_writable(call.location());
    drain_captures(scope);
    if (const auto version = call.integer("--after")) options.after = weir::Feed{scope}.after(*version);
    const weir::TagIndex index{scope};
    Progress progress{"entries found"};
    for (std::int64_t left = call.integer("--limit").value_or(std::numeric_limits<std::int64_t>::max()); left > 0;) {
        options.limit = std::min(left, weir::FindOptions{}.limit);
        const weir::FindPage page = index.find(patterns, options);
        for (const weir::Loss& loss : page.losses) print_loss(loss);
        for (const weir::Change& change : page.changes) {
            Line line;
            line.add("version", change.version).add("stream", change.stream).add("seq", change.seq);
            line.add("kind", change.kind).add("id", weir::to_string(change.id));
            line.add("created_at", weir::format_time(change.created_at)).add_attributes(change.tags, change.headers);
            line.add_stored("record", change.encoding, change.bytes).print();
        }
        flush();
        if (page.caught_up) return;
        progress.add(std::ssize(page.changes));
        left -= std::ssize(page.changes);
        options.cursor = page.cursor;
    }
    print_error(fmt::format("more may follow: go on with --cursor {}", options.cursor.to_string()));
}

void index_tags(const Invocation& call) {
    if (call.has("--remove") && !call.has("--prefix")) throw std::invalid_argument{"--remove needs --prefix"};
    Location where = call.location();
    if (call.has("--remove") || !call.has("--prefix")) where.access = Access::write;
    const weir::TagIndex index{call.open_writable(where)};
    for (const std::string& prefix : call.texts("--prefix")) {
        if (!call.has("--remove")) {
            index.add(prefix);
        } else if (!index.remove(prefix)) {
            throw weir::Error{weir::Errc::not_found, fmt::format("the prefix '{}' is not indexed", prefix)};
        }
    }
    for (const auto& [prefix, ready] : index.prefixes()) Line{}.add("prefix", prefix).add("ready", ready).print();
}

void position(const Invocation& call) {
    const weir::Timestamp time = call.time("--at").value_or(weir::Timestamp{});
    const Scope scope = call.open();
    const std::int64_t after =
        call.has("STREAM") ? scope.seq_before(call.text("STREAM"), time) : weir::Feed{scope}.at(time).version();
    Line{}.add("after", after).print();
}

const Registration verbs{
    {.name = "find",
     .help = "Prints the entries that have some tags, kinds and times, across streams, in commit order",
     .parameters = {texts("--tag", "An indexed tag that each must have; may be repeated"),
                    flag("--any", "One of the tags is enough"), texts("--kind", "Only this kind; may be repeated"),
                    text("--since", "Only those created at this RFC 3339 time or later"),
                    text("--until", "Only those created before this time"),
                    integer("--after", "Only those after this version of the feed"),
                    integer("--limit", "Stop after this many, and give a cursor on standard error", 1),
                    text("--cursor", "Go on from there"),
                    flag("--accept-loss", "Report entries that are removed meanwhile on standard error and go on")},
     .run = find},
    {.name = "index-tags",
     .help = "Lists the prefixes whose tags are indexed, after adding or removing some",
     .access = Access::create,
     .parameters = {texts("--prefix", "Index the tags that start with this, in what exists too; may be repeated"),
                    flag("--remove", "Stop indexing them")},
     .run = index_tags},
    {.name = "position",
     .help = "Prints what to give as --after, to read a stream or the feed from a time on",
     .parameters = {text("STREAM", "The stream (default: the feed)"), required(text("--at", "An RFC 3339 time"))},
     .run = position},
};

}  // namespace weirctl::finding
