#include <weir/ledger.hpp>

#include "verb.hpp"

namespace weirctl::feeding {

void print_change(const weir::Change& change) {
    const bool is_document = change.type == weir::ChangeType::document;
    Line line;
    line.add("version", change.version);
    if (change.type == weir::ChangeType::entry) {
        line.add("stream", change.stream).add("seq", change.seq);
        if (!change.erased) line.add("kind", change.kind);
    } else if (is_document) {
        line.add("kind", change.kind).add("key", change.key).add("document_version", change.document_version);
    } else {
        line.add("notice", change.kind);
    }
    line.add("id", weir::to_string(change.id)).add("created_at", weir::format_time(change.created_at));
    line.add("ends_version", change.ends_version).add_attributes(change.tags, change.headers);
    if (change.deleted || change.erased) return line.add(change.deleted ? "deleted" : "erased", true).print();
    line.add_stored(is_document ? "doc" : "record", change.encoding, change.bytes).print();
}

void print_feed(const Invocation& call) {
    const bool follows = call.has("--follow");
    const weir::WaitOptions wait{.stop = follows ? stop_on_signal() : std::stop_token{}};
    const weir::FeedOptions options{.filter = {.prefix = call.text("--prefix"), .kinds = call.texts("--kind")},
                                    .accept_loss = call.has("--accept-loss")};
    const weir::Feed feed{call.open()};
    weir::FeedPage page;
    if (const auto version = call.integer("--after")) page.cursor = feed.after(*version);
    Progress progress{"changes read"};
    while (follows ? !wait.stop.stop_requested() : !page.caught_up) {
        page = follows ? weir::follow(feed, page.cursor, options, wait) : feed.read(page.cursor, options);
        for (const weir::Loss& loss : page.losses) print_loss(loss);
        for (const weir::Change& change : page.changes) print_change(change);
        flush();
        progress.add(std::ssize(page.changes));
    }
}

const Registration verbs{
    {.name = "feed",
     .help = "Prints the namespace's entries and document changes in commit order",
     .parameters = {integer("--after", "Start after this version (default: at the oldest that is kept)"),
                    flag("--follow", "Wait for further commits until interrupted"),
                    text("--prefix", "Only streams and keys that start with this"),
                    texts("--kind", "Only this kind; may be repeated"),
                    flag("--accept-loss", "Report removed entries on standard error and go on")},
     .run = print_feed},
};

}  // namespace weirctl::feeding
