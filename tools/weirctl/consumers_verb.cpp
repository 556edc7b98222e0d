#include <unistd.h>

#include <stdexcept>

#include "group_error.hpp"
#include "verb.hpp"

namespace weirctl::consumers {

void print_status(const weir::GroupStatus& status, const std::string& ns = "") {
    weir::Json partitions = weir::Json::array();
    for (const weir::PartitionStatus& partition : status.partitions) {
        weir::Json& form = partitions.emplace_back(weir::Json::object());
        form["member"] = partition.member ? weir::Json(*partition.member) : weir::Json();
        form["lag"] = partition.lag;
        if (partition.attempts > 0) form["attempts"] = partition.attempts;
    }
    Line line;
    if (!ns.empty()) line.add("namespace", ns);
    line.add("group", status.name);
    if (status.change_stream) line.add("table", status.change_stream->table);
    if (!status.filter.prefix.empty()) line.add("prefix", status.filter.prefix);
    if (!status.filter.kinds.empty()) line.add("kinds", status.filter.kinds);
    if (status.rebuilds) line.add("rebuilds", *status.rebuilds);
    line.add("lag", status.lag);
    if (status.lag_capped) line.add("lag_capped", true);
    if (status.oldest_unread) line.add("oldest_unread", weir::format_time(*status.oldest_unread));
    line.add("stopped", status.stopped).add("parked", status.parked).add("dead_letters", status.dead_letters);
    line.add("last_error", status.last_error ? error_form(*status.last_error) : weir::Json());
    line.add("members", status.members).add("partitions", partitions).print();
}

void print_failure(const weir::Failure& failure) {
    const char* set_aside = failure.outcome == weir::OnFailure::park ? "parked" : "dead_letter";
    Line line;
    line.add("id", failure.id).add("outcome", failure.outcome == weir::OnFailure::stop ? "stopped" : set_aside);
    line.add("stream", failure.stream).add("seq", failure.seq).add("attempts", failure.attempts);
    line.add("retrying", failure.retrying).add("error", error_form(failure.error)).print();
}

/// A program that reads the groups of "local" gets no others mixed in.
void show_other_namespaces(const Engine& engine, bool has_local_groups) {
    if (has_local_groups && isatty(STDERR_FILENO) == 0) return;
    for (const std::string& ns : engine.namespaces()) {
        const weir::ConsumerGroups groups{engine.scope(ns).read_only()};
        for (const std::string& name : ns == "local" ? std::vector<std::string>{} : groups.names()) {
            if (has_local_groups) return print_error("other namespaces have groups too: see weirctl status");
            print_status(groups.open(name).status(), ns);
        }
    }
}

void show(const Invocation& call) {
    const Engine engine = call.engine();
    const weir::ConsumerGroups groups{engine.scope(call.ns()).read_only()};
    if (call.has("--failures")) {
        if (!call.has("GROUP")) throw weir::Error{weir::Errc::invalid_argument, "--failures needs a GROUP"};
        for (const weir::Failure& failure : groups.open(call.text("GROUP")).failures()) print_failure(failure);
        return;
    }
    const std::vector<std::string> names = call.has("GROUP") ? call.texts("GROUP") : groups.names();
    for (const std::string& name : names) print_status(groups.open(name).status());
    if (!call.has("GROUP") && !call.has("--namespace")) show_other_namespaces(engine, !names.empty());
}

weir::GroupStart start_at(const Scope& scope, const std::string& place) {
    if (place == "beginning") return weir::From::beginning;
    if (place == "now") return weir::From::now;
    const bool is_version = !place.empty() && place.size() <= 18 && place.find_first_not_of("0123456789") == place.npos;
    return is_version ? weir::Feed{scope}.after(std::stoll(place)) : weir::FeedCursor::parse(place);
}

void require(bool holds, const char* message) {
    if (!holds) throw std::invalid_argument{message};
}

bool names_filter(const Invocation& call) {
    return call.has("--prefix") || call.has("--kind") || call.has("--any-kind");
}

/// What the flags do not name stays as the group has it.
weir::FeedFilter filter_for(const Invocation& call, const weir::ConsumerGroup& group) {
    weir::FeedFilter filter = group.status().filter;
    if (call.has("--prefix")) filter.prefix = call.text("--prefix");
    if (call.has("--kind") || call.has("--any-kind")) filter.kinds = call.texts("--kind");
    return filter;
}

void check_acts(const Invocation& call) {
    int acts = 0;
    for (const char* act : {"--rewind", "--retry", "--discard", "--remove", "--history", "--rebuild", "--take-over"})
        acts += call.has(act) ? 1 : 0;
    require(!names_filter(call) || call.has("--history") || call.has("--rebuild"),
            "say what a new filter means for earlier entries: --history keep, or --history replay");
    if (acts > 1 || (acts == 0 && !call.has("--wait"))) {
        // Released with the exit status 1.
        throw weir::Error{
            weir::Errc::invalid_argument,
            "give one of --rewind, --retry, --discard and --remove, or --history, --rebuild, --take-over or --wait"};
    }
    require(!call.has("--history") || names_filter(call), "--history needs --prefix, --kind or --any-kind");
    require(!call.has("--history") || call.text("--history") == "keep" || call.text("--history") == "replay",
            "--history is 'keep' or 'replay'");
    require(!call.has("--kind") || !call.has("--any-kind"), "give --kind or --any-kind, not both");
    require(!call.has("--take-over") || call.has("--wait"), "--take-over needs --wait");
    require(!call.has("--remove") || !call.has("--wait"), "a removed group cannot be waited for");
    require(call.integer("--wait").value_or(0) <= 365 * 86'400, "--wait is at most a year");
}

void await(const Invocation& call, const weir::ConsumerGroup& group) {
    const weir::WaitOptions wait{std::chrono::seconds{call.integer("--wait").value_or(0)}, stop_on_signal()};
    if (call.has("--take-over") ? group.take_over(wait) : group.wait_until_caught_up(wait)) return;
    throw weir::Error{wait.stop.stop_requested() ? weir::Errc::cancelled : weir::Errc::timeout,
                      call.has("--take-over") ? "the group has not taken over: both groups need running members"
                                              : "the group has not caught up"};
}

void settle(const Invocation& call, const weir::ConsumerGroup& group) {
    if (call.text("--retry") == "all") {
        group.retry_all();
    } else if (!(call.has("--retry") ? group.retry(call.text("--retry")) : group.discard(call.text("--discard")))) {
        throw weir::Error{weir::Errc::not_found, "the group has no failure with that id"};
    }
}

void change(const Invocation& call) {
    check_acts(call);
    const Scope scope = call.open();
    const weir::ConsumerGroups groups{scope};
    const weir::ConsumerGroup group = groups.open(call.text("GROUP"));
    if (call.has("--remove")) {
        if (!groups.remove(group.name())) throw weir::Error{weir::Errc::not_found, "the consumer group does not exist"};
        return;
    }
    if (call.has("--rewind")) {
        group.rewind(start_at(scope, call.text("--rewind")));
    } else if (call.has("--history")) {
        group.change_filter(filter_for(call, group),
                            call.text("--history") == "keep" ? weir::History::keep : weir::History::replay);
    } else if (call.has("--rebuild")) {
        std::optional<weir::FeedFilter> filter;
        if (names_filter(call)) filter = filter_for(call, groups.open(call.text("--rebuild")));
        groups.rebuild(call.text("--rebuild"), group.name(), filter);
    } else if (call.has("--retry") || call.has("--discard")) {
        settle(call, group);
    }
    if (call.has("--wait")) await(call, group);
    print_status(group.status());
}

const Registration verbs{
    {.name = "consumers",
     .help = "Prints each consumer group's lag, members and last error",
     .parameters = {text("GROUP", "Only this group"), flag("--failures", "List its failed entries instead")},
     .run = show},
    {.name = "consumer-group",
     .help = "Rewinds, changes, rebuilds, waits for or removes a consumer group, or settles its failures",
     .access = Access::write,
     .parameters = {required(text("GROUP", "The group")),
                    text("--rewind", "Move it to 'beginning', to 'now', or after a version or a cursor"),
                    text("--retry", "Deliver the failure with this id again, or 'all'"),
                    text("--discard", "Give up the failure with this id"), flag("--remove", "Remove the group"),
                    text("--prefix", "Change its filter to the streams that start so"),
                    texts("--kind", "Change its filter to this kind; may be repeated"),
                    flag("--any-kind", "Change its filter to all kinds"),
                    text("--history", "With a new filter: 'keep' earlier entries under the old one, or 'replay' all"),
                    text("--rebuild", "Create it as a rebuild of this live group"),
                    flag("--take-over", "Put this rebuild in the place of its live group, which is removed"),
                    integer("--wait", "Wait so many seconds at most for it to catch up, or to take over")},
     .run = change},
};

}  // namespace weirctl::consumers
