#include "capture_verbs.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <weir/capture.hpp>

#include "verb.hpp"

namespace weirctl::capturing {

void print_gap(const weir::CaptureGap& gap) {
    print_error(fmt::format("the capture of '{}' has a gap: {}; {}", gap.table, gap.reason,
                            gap.open ? "changes are still being missed" : "the table is copied again"));
}

void print_trouble(const weir::DrainReport& report) {
    for (const weir::CaptureGap& gap : report.gaps) print_gap(gap);
    if (report.omitted > 0)
        print_error(fmt::format("{} rows were omitted, for their size or for NULL in their key", report.omitted));
}

/// A gap that stays open is told once.
void follow(const weir::Capture& capture, const std::stop_token& stop) {
    std::set<std::string> told;
    capture.run(stop, [&](weir::DrainReport report) {
        std::erase_if(report.gaps, [&](const weir::CaptureGap& gap) {
            if (!gap.open) told.erase(gap.table);
            return gap.open && !told.insert(gap.table).second;
        });
        print_trouble(report);
    });
}

template <class Value>
Value choice(const Invocation& call, const std::string& option, const std::map<std::string, Value>& choices) {
    if (const auto found = choices.find(call.text(option)); found != choices.end()) return found->second;
    std::string names;
    for (const auto& [name, value] : choices) names += (names.empty() ? "" : ", ") + name;
    throw std::invalid_argument{fmt::format("{} is one of {}", option, names)};
}

/// What is not given stays as it was, so that a second call cannot let a secret out.
void start(const weir::Capture& capture, const Invocation& call, const std::string& table) {
    weir::CaptureOptions options = capture.options(table).value_or(weir::CaptureOptions{});
    options.stream = call.text("--stream");
    if (call.has("--exclude")) options.exclude = call.texts("--exclude");
    std::erase(options.exclude, "");
    if (call.has("--images")) {
        std::tie(options.old_image, options.new_image) = choice<std::pair<bool, bool>>(
            call, "--images",
            {{"both", {true, true}}, {"new", {false, true}}, {"old", {true, false}}, {"keys", {false, false}}});
    }
    capture.start(table, options);
}

void capture_tables(const Invocation& call) {
    const std::vector<std::string>& tables = call.texts("TABLE");
    const bool sets = call.has("--stream") || call.has("--exclude") || call.has("--images");
    const std::vector acts{call.has("--alter"), call.has("--copy"), call.has("--remove"), sets};
    const auto act_count = std::count(acts.begin(), acts.end(), true);
    if (act_count > 1) throw std::invalid_argument{"--alter, --copy and --remove go with no other option of a table's"};
    if (act_count > 0 && tables.empty()) throw std::invalid_argument{"a TABLE is needed"};
    if (call.has("--alter") && tables.size() > 1) throw std::invalid_argument{"--alter takes one TABLE"};
    const weir::Capture capture{call.open()};
    for (const std::string& table : tables) {
        if (call.has("--alter")) {
            capture.alter(table, call.text("--alter"));
        } else if (call.has("--copy")) {
            capture.copy_again(table);
        } else if (call.has("--remove")) {
            print_trouble(capture.remove(table));
        } else {
            start(capture, call, table);
        }
    }
    call.has("--follow") ? follow(capture, stop_on_signal()) : print_trouble(capture.drain());
    bool has_gap = false;
    for (const weir::CaptureStatus& status : capture.status()) {
        Line line;
        line.add("table", status.table).add("stream", status.options.stream).add("copying", status.copying);
        if (!status.options.exclude.empty()) line.add("exclude", status.options.exclude);
        if (!status.gap.empty()) line.add("gap", status.gap);
        if (!status.other_triggers.empty()) line.add("other_triggers", status.other_triggers);
        line.print();
        has_gap = has_gap || !status.gap.empty();
    }
    flush();
    if (has_gap) throw std::runtime_error{"a capture has an open gap"};
}

void print_problem(const weir::MirrorProblem& problem) {
    Line line;
    line.add("problem", problem.is_conflict ? "conflict" : "unfit").add("table", problem.table).add("key", problem.key);
    line.add("stream", problem.stream).add("seq", problem.seq).add("message", problem.message);
    if (problem.is_conflict) line.add("other", problem.other);
    line.print();
    flush();
}

weir::Mirror mirror_of(const Invocation& call, const Scope& scope) {
    std::vector<weir::MirrorTable> tables;
    for (const std::string& name : call.texts("TABLE"))
        tables.push_back({name, call.text("--into"), call.text("--source-column"), call.text("--prefix")});
    weir::MirrorOptions options{.skip_unfit = call.has("--skip-unfit"),
                                .add_columns = !call.has("--no-new-columns"),
                                .accept_loss = call.has("--accept-loss"),
                                .on_problem = print_problem};
    if (call.has("--on-conflict")) {
        using enum weir::OnConflict;
        options.on_conflict =
            choice<weir::OnConflict>(call, "--on-conflict", {{"stop", stop}, {"keep", keep}, {"overwrite", overwrite}});
    }
    return {scope, std::move(tables), std::move(options)};
}

/// Drains beside the mirror, which may be of this database's own tables. A failure of either ends both.
void run_both(const weir::Mirror& mirror, const weir::Capture& capture) {
    std::stop_source end;
    const std::stop_callback on_signal{stop_on_signal(), [&] { end.request_stop(); }};
    const auto ending = [&](auto work) {
        return std::async(std::launch::async, [&end, work] {
            const std::unique_ptr<std::stop_source, void (*)(std::stop_source*)> guard{
                &end, [](std::stop_source* source) { source->request_stop(); }};
            work();
        });
    };
    std::future<void> draining = ending([&] { follow(capture, end.get_token()); });
    std::future<void> mirroring = ending([&] { mirror.run(end.get_token()); });
    mirroring.get();
    draining.get();
}

void mirror_tables(const Invocation& call) try {
    if (call.has("--into") && call.texts("TABLE").size() > 1) throw std::invalid_argument{"--into takes one TABLE"};
    const Scope scope = call.open();
    const weir::Mirror mirror = mirror_of(call, scope);
    if (call.has("--remove")) return mirror.remove();
    if (!call.has("--once")) return run_both(mirror, weir::Capture{scope});
    drain_captures(scope);
    const weir::MirrorReport report = mirror.catch_up();
    Line line;
    line.add("changes", report.changes).add("conflicts", report.conflicts).add("unfit", report.unfit);
    line.add("incomplete", report.incomplete).print();
} catch (const weir::Error& error) {
    const auto key = error.details().find("key");
    if (key == error.details().end()) throw;
    throw weir::Error{error.code(), fmt::format("{}; its key is {}", error.what(), key->second)};
}

const Registration verbs{
    {.name = "capture",
     .help = "Turns the changes of ordinary tables into entries; without a table, stores those that wait",
     .access = Access::create,
     .parameters = {texts("TABLE", "A table to capture"),
                    text("--stream", "The stream of all the namespace's tables (default: capture/SITE)"),
                    texts("--exclude", "Leave this column out; may be repeated, and '' means none"),
                    text("--images", "Which rows an entry has: both (default), new, old or keys"),
                    text("--alter", "Run this SQL on the table, with no gap"), flag("--copy", "Send every row again"),
                    flag("--remove", "Stop capturing the table"),
                    flag("--follow", "Go on storing changes until interrupted")},
     .run = capture_tables},
    {.name = "mirror",
     .help = "Applies the namespace's captured changes to ordinary tables of this database",
     .access = Access::create,
     .parameters = {required(texts("TABLE", "A table's name at the source; parents before their children")),
                    flag("--once", "End when all that is there is applied"),
                    text("--into", "The table here, if it has another name"),
                    text("--source-column", "A column of the key that gets the name of the source's stream"),
                    text("--prefix", "Only streams that start with this"),
                    text("--on-conflict", "For a row that another wrote: stop (default), keep or overwrite"),
                    flag("--skip-unfit", "Report a change that the table cannot take, and go on"),
                    flag("--no-new-columns", "Never add a column"),
                    flag("--accept-loss", "Pass over entries that retention removed"),
                    flag("--remove", "Forget the tables' checkpoints and holds, and leave their rows")},
     .run = mirror_tables},
};

}  // namespace weirctl::capturing

bool weirctl::drain_captures(const Scope& scope) {
    try {
        capturing::print_trouble(weir::Capture{scope}.drain());
        return true;
    } catch (const weir::Error& error) {
        if (error.code() == weir::Errc::read_only || error.code() == weir::Errc::permission_denied) return true;
        print_error(fmt::format("captured changes still wait: {}: {}", weir::to_string(error.code()), error.what()));
        return false;
    }
}

void weirctl::after_drain(const Invocation& call, const std::string& verb,
                          const std::function<void(const Scope&)>& work) {
    const Scope scope = call.open_writable(call.location());
    const bool is_drained = drain_captures(scope);
    work(call.location().access == Access::read ? scope.read_only() : scope);
    if (!is_drained)
        throw std::runtime_error{"the captured changes that wait were left out: mend that, and " + verb + " again"};
}
