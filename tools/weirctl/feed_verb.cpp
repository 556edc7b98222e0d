#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include <weir/ledger.hpp>

#include "capture_verbs.hpp"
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

void pause(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_for(lock, stop, std::chrono::milliseconds{500}, [] { return false; });
}

/// The next page, however long the database is away. It is empty if nothing came for a while, or after a signal.
weir::FeedPage await_page(const weir::Feed<AnyBackend>& feed, const weir::FeedCursor& cursor,
                          const weir::FeedOptions& options, const std::stop_token& stop) {
    for (bool is_away = false; !stop.stop_requested(); pause(stop)) {
        try {
            // `follow` keeps a failure to itself until its wait is over, so a short wait tells of an outage soon.
            if (!is_away)
                return weir::follow(feed, cursor, options, {.timeout = std::chrono::seconds{2}, .stop = stop});
            weir::FeedPage page = feed.read(cursor, options);
            print_error("the database is back");
            return page;
        } catch (const weir::Error& error) {
            if (stop.stop_requested()) break;
            if (!error.retryable()) throw;
            if (std::exchange(is_away, true)) continue;
            print_error(fmt::format("{}: {}; waiting for the database", weir::to_string(error.code()), error.what()));
        }
    }
    return {.cursor = cursor};
}

void print_feed(const Invocation& call) {
    const bool follows = call.has("--follow");
    const std::stop_token stop = follows ? stop_on_signal() : std::stop_token{};
    const weir::FeedOptions options{.filter = {.prefix = call.text("--prefix"), .kinds = call.texts("--kind")},
                                    .accept_loss = call.has("--accept-loss")};
    const Scope scope = call.open_writable(call.location());
    drain_captures(scope);
    const weir::Feed feed{scope.with_stop(stop)};
    weir::FeedPage page;
    if (const auto version = call.integer("--after")) page.cursor = weir::Feed{scope}.after(*version);
    Progress progress{"changes read"};
    while (follows ? !stop.stop_requested() : !page.caught_up) {
        page = follows ? await_page(feed, page.cursor, options, stop) : feed.read(page.cursor, options);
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
