#include <chrono>
#include <stdexcept>

#include <weir/retention.hpp>

#include "capture_verbs.hpp"
#include "verb.hpp"

namespace weirctl::retention {

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument{message};
}

std::optional<weir::Duration> seconds(const Invocation& call, const std::string& name) {
    const std::optional<std::int64_t> given = call.integer(name);
    if (!given) return std::nullopt;
    // Far past what the library admits, and short of overflowing.
    constexpr std::int64_t seconds_max = std::int64_t{1} << 40U;
    return std::chrono::seconds{std::min(*given, seconds_max)};
}

weir::Json or_null(std::optional<std::int64_t> value) { return value ? weir::Json(*value) : weir::Json(); }

weir::Json or_null(std::optional<weir::Duration> age) {
    return age ? weir::Json(std::chrono::floor<std::chrono::seconds>(*age).count()) : weir::Json();
}

void truncate_stream(const Invocation& call) {
    const auto done = weir::Retention{call.open()}.truncate(call.text("STREAM"), call.integer("--before").value_or(0));
    Line{}.add("removed", done.removed).add("floor_seq", done.floor_seq).add("head_seq", done.head_seq).print();
}

void check_target(const Invocation& call) {
    int targets = 0;
    for (const char* target : {"STREAM", "--kind", "--table", "--everything"}) targets += call.has(target) ? 1 : 0;
    require(targets == 1, "name one thing to erase: STREAM, --kind with --key, --table with --key, or --everything");
    require(call.has("--key") == (call.has("--kind") || call.has("--table")), "--key goes with --kind or --table");
    require(!call.has("--seq") || call.has("STREAM"), "--seq goes with STREAM");
    require(!call.has("--seq") || !call.has("--forget-name"), "--forget-name takes a whole stream, so not --seq");
}

weir::Erased erase_target(const Invocation& call, const weir::Retention<AnyBackend>& retention) {
    const weir::EraseOptions options{.forget_name = call.has("--forget-name")};
    if (const auto seq = call.integer("--seq")) return retention.erase_entry(call.text("STREAM"), *seq);
    if (call.has("STREAM")) return retention.erase_stream(call.text("STREAM"), options);
    if (call.has("--kind")) return retention.erase_document(call.text("--kind"), call.text("--key"), options);
    if (call.has("--everything")) return retention.erase_namespace(options);
    const weir::Json key = weir::Json::parse(call.text("--key"), nullptr, false);
    require(key.is_object(), "an item's --key is a JSON object of its key attributes");
    return retention.erase_item(call.text("--table"), key);
}

void erase(const Invocation& call) {
    check_target(call);
    Line{}.add("found", erase_target(call, weir::Retention{call.open()}).found).print();
}

void maintain_namespace(const Scope& scope, std::optional<std::int64_t> rows) {
    drain_captures(scope);
    const weir::Retention retention{scope};
    weir::Maintenance total;
    Progress progress{"rows removed"};
    do {
        weir::Maintenance done = retention.maintain({.rows = rows.value_or(weir::Budget{}.rows)});
        total.more = done.more;
        total.falling_behind = done.falling_behind;
        total.entries_removed += done.entries_removed;
        total.names_forgotten += done.names_forgotten;
        total.expired += done.expired;
        total.feed_rows_removed += done.feed_rows_removed;
        total.erasure_steps += done.erasure_steps;
        total.landed += done.landed;
        total.held_by.merge(done.held_by);
        progress.set(total.entries_removed + total.feed_rows_removed);
    } while (total.more && !rows);
    Line line;
    line.add("namespace", scope.name()).add("more", total.more).add("entries_removed", total.entries_removed);
    line.add("names_forgotten", total.names_forgotten).add("expired", total.expired);
    line.add("feed_rows_removed", total.feed_rows_removed).add("erasure_steps", total.erasure_steps);
    line.add("held_by", total.held_by);
    if (total.landed > 0) line.add("landed", total.landed);
    if (total.falling_behind) line.add("falling_behind", true);
    line.print();
}

void maintain(const Invocation& call) {
    if (!call.has("--all")) return maintain_namespace(call.open(), call.integer("--rows"));
    require(!call.has("--namespace"), "--all takes every namespace, so not --namespace");
    const Engine engine = call.engine();
    for (const std::string& name : engine.namespaces()) maintain_namespace(engine.scope(name), call.integer("--rows"));
}

void policies(const Invocation& call) {
    const weir::RetentionPolicy given{call.text("PREFIX"), seconds(call, "--max-age"), call.integer("--max-entries"),
                                      call.integer("--max-bytes"), seconds(call, "--forget-after")};
    const bool has_limits = given != weir::RetentionPolicy{.prefix = given.prefix};
    const int acts = int{has_limits} + int{call.has("--exempt")} + int{call.has("--remove")};
    require(acts == int{call.has("PREFIX")}, "PREFIX goes with limits, with --exempt or with --remove");
    const weir::Retention retention{call.open()};
    if (has_limits || call.has("--exempt")) retention.set_policy(given);
    if (call.has("--remove")) require(retention.remove_policy(given.prefix), "there is no policy with that prefix");
    for (const weir::RetentionPolicy& policy : retention.policies()) {
        Line line;
        line.add("prefix", policy.prefix).add("max_age", or_null(policy.max_age));
        line.add("max_entries", or_null(policy.max_entries)).add("max_bytes", or_null(policy.max_bytes));
        line.add("forget_after", or_null(policy.forget_after)).print();
    }
}

void cap(const Invocation& call) {
    const weir::ByteCap given{call.integer("--refuse-above"), call.integer("--drop-oldest-above")};
    require(!call.has("--remove") || given == weir::ByteCap{}, "--remove takes no limits");
    const weir::Retention retention{call.open()};
    if (call.has("--remove") || given != weir::ByteCap{}) retention.set_cap(given);
    const weir::ByteCap now = retention.cap();
    Line line;
    line.add("refuse_above", or_null(now.refuse_above)).add("drop_oldest_above", or_null(now.drop_oldest_above));
    line.add("bytes_used", or_null(retention.bytes_used())).print();
}

void holds(const Invocation& call) {
    const int readers = int{call.has("--replica")} + int{call.has("--group")};
    const int acts = int{call.has("--drop")} + int{call.has("--limit")} + int{call.has("--no-limit")};
    require(readers == acts && acts <= 1,
            "one of --replica and --group goes with one of --drop, --limit and --no-limit");
    const weir::Retention retention{call.open()};
    const weir::Holder holder = call.has("--group") ? weir::Holder::group : weir::Holder::replica;
    const std::string name = call.text("--group") + call.text("--replica");
    if (call.has("--drop")) {
        require(retention.drop_hold(holder, name), "there is no such hold");
    } else if (acts == 1) {
        retention.limit_hold(holder, name, seconds(call, "--limit"));
    }
    for (const weir::Hold& hold : retention.holds()) {
        Line line;
        line.add("holder", hold.holder == weir::Holder::group ? "group" : "replica").add("name", hold.name);
        line.add("version", hold.version).add("behind", hold.behind).add("time_limit", or_null(hold.time_limit));
        if (hold.acknowledged_at) line.add("acknowledged_at", weir::format_time(*hold.acknowledged_at));
        line.print();
    }
}

const Registration verbs{
    {.name = "truncate",
     .help = "Removes a stream's oldest entries, whatever holds there are",
     .access = Access::write,
     .parameters = {required(text("STREAM", "The stream")), required(integer("--before", "The first number to keep"))},
     .run = truncate_stream},
    {.name = "erase",
     .help = "Erases every copy of an entry, a stream, a document, an item or the namespace, on replicas too",
     .access = Access::write,
     .parameters = {text("STREAM", "The stream to erase"), integer("--seq", "Only this entry of it", 1),
                    text("--kind", "The kind of the document to erase"),
                    text("--table", "The table of the item to erase"),
                    text("--key", "The document's key, or the item's as a JSON object"),
                    flag("--everything", "Erase the whole namespace"),
                    flag("--forget-name", "Also remove the stream's name or the document's key")},
     .run = erase},
    {.name = "maintain",
     .help = "Applies the retention policies and does all other housekeeping",
     .access = Access::write,
     .parameters = {integer("--rows", "Stop after about this many rows, and say whether more remains", 1),
                    flag("--all", "Maintain every namespace")},
     .run = maintain},
    {.name = "policy",
     .help = "Lists the retention policies, after setting or removing one",
     .access = Access::write,
     .parameters = {text("PREFIX", "Of the streams' names"), integer("--max-age", "In seconds"),
                    integer("--max-entries", "For each stream"), integer("--max-bytes", "For each stream"),
                    integer("--forget-after", "Forget an empty stream's name after this many idle seconds"),
                    flag("--exempt", "Keep these streams whole"), flag("--remove", "Remove the policy")},
     .run = policies},
    {.name = "cap",
     .help = "Shows the namespace's byte cap, after replacing or removing it",
     .access = Access::write,
     .parameters = {integer("--refuse-above", "Refuse writes past this many bytes"),
                    integer("--drop-oldest-above", "Let maintain drop the oldest entries past this many bytes"),
                    flag("--remove", "Remove the cap")},
     .run = cap},
    {.name = "holds",
     .help = "Lists the readers that retention waits for, after dropping or limiting one",
     .access = Access::write,
     .parameters = {text("--replica", "The name of a replica's hold"), text("--group", "A consumer group"),
                    flag("--drop", "Keep nothing for it"), integer("--limit", "Keep nothing older, in seconds"),
                    flag("--no-limit", "Lift its time limit")},
     .run = holds},
};

}  // namespace weirctl::retention
