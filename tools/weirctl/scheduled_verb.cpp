#include <stdexcept>

#include <weir/schedule.hpp>

#include "verb.hpp"

namespace weirctl::scheduling {

void print_scheduled(const weir::ScheduledEntry& entry) {
    Line line;
    line.add("key", entry.key).add("stream", entry.stream).add("id", weir::to_string(entry.id));
    line.add("due_at", weir::format_time(entry.due_at)).add("scheduled_at", weir::format_time(entry.scheduled_at));
    if (entry.refusal) line.add("refusal", weir::to_string(*entry.refusal));
    line.print();
}

void scheduled(const Invocation& call) {
    const std::optional<weir::Timestamp> time = call.time("--at");
    const int acts = int{call.has("--cancel")} + int{time.has_value()};
    if (acts > int{call.has("KEY")}) throw std::invalid_argument{"give a KEY, and one of --cancel and --at"};
    const weir::Schedule schedule{call.open()};
    if (!call.has("KEY")) {
        for (const weir::ScheduledEntry& entry : schedule.entries()) print_scheduled(entry);
        return;
    }
    const std::string key = call.text("KEY");
    std::optional<weir::ScheduledEntry> entry = schedule.get(key);
    if (!entry || (call.has("--cancel") && !schedule.cancel(key)) || (time && !schedule.move(key, *time)))
        throw weir::Error{weir::Errc::not_found, "no entry waits under that key: it has landed, or was cancelled"};
    if (time) entry = {entry->key, entry->stream, entry->id, *time, entry->scheduled_at};
    if (!call.has("--cancel")) print_scheduled(*entry);
}

const Registration verbs{
    {.name = "scheduled",
     .help = "Lists the entries that wait for their time, or cancels or moves one",
     .access = Access::write,
     .parameters = {text("KEY", "Of one entry"), flag("--cancel", "Take it back"),
                    text("--at", "Move it to this RFC 3339 time")},
     .run = scheduled},
};

}  // namespace weirctl::scheduling
