#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>

#include <weir/replication.hpp>
#include <weir/retention.hpp>

#include "group_error.hpp"
#include "verb.hpp"

namespace weirctl::status {

/// All that is shown of one namespace.
struct Survey {
    std::string ns{};
    std::int64_t size = 0;
    std::int64_t version = 0;
    std::optional<weir::Timestamp> maintained_at{};
    std::vector<weir::GroupStatus> groups{};
    std::vector<weir::Hold> holds{};
    std::vector<weir::SourceStatus> sources{};
};

Survey survey(const Scope& scope) {
    const weir::Retention retention{scope};
    Survey found{scope.name(), retention.size(), weir::Feed{scope}.now().version(), retention.maintained_at()};
    const weir::ConsumerGroups groups{scope};
    for (const std::string& name : groups.names()) {
        try {
            found.groups.push_back(groups.open(name).status());
        } catch (const weir::Error& error) {
            if (error.code() != weir::Errc::not_found) throw;  // it was removed meanwhile
        }
    }
    found.holds = retention.holds();
    found.sources = weir::Site{scope}.sources();
    return found;
}

std::optional<weir::Timestamp> last_contact(const weir::Hold& hold) {
    return std::max(hold.contacted_at, hold.acknowledged_at);
}

weir::Json time_form(std::optional<weir::Timestamp> time) {
    return time ? weir::Json(weir::format_time(*time)) : weir::Json();
}

void print_json(const Survey& found) {
    using Json = weir::Json;
    Json groups = Json::array();
    Json replicas = Json::array();
    Json sources = Json::array();
    Json holds = Json::array();
    for (const weir::GroupStatus& group : found.groups) {
        groups.push_back({{"group", group.name},
                          {"lag", group.lag},
                          {"lag_capped", group.lag_capped},
                          {"members", group.members.size()},
                          {"stopped", group.stopped},
                          {"parked", group.parked},
                          {"dead_letters", group.dead_letters},
                          {"last_error", group.last_error ? error_form(*group.last_error) : Json()}});
    }
    for (const weir::Hold& hold : found.holds) {
        const bool is_group = hold.holder == weir::Holder::group;
        const Json limit =
            hold.time_limit ? Json(std::chrono::floor<std::chrono::seconds>(*hold.time_limit).count()) : Json();
        holds.push_back({{"holder", is_group ? "group" : "replica"},
                         {"name", hold.name},
                         {"version", hold.version},
                         {"behind", hold.behind},
                         {"time_limit", limit}});
        if (is_group) continue;
        replicas.push_back({{"name", hold.name},
                            {"version", hold.version},
                            {"behind", hold.behind},
                            {"last_contact", time_form(last_contact(hold))}});
    }
    for (const weir::SourceStatus& source : found.sources) {
        sources.push_back({{"site", weir::to_string(source.site)},
                           {"namespace", source.ns},
                           {"version", source.checkpoint.version()},
                           {"consistent", source.checkpoint.consistent()},
                           {"last_contact", time_form(source.contacted_at)}});
    }
    Line line;
    line.add("namespace", found.ns).add("size", found.size).add("version", found.version);
    line.add("maintained_at", time_form(found.maintained_at)).add("groups", groups).add("replicas", replicas);
    line.add("sources", sources).add("holds", holds).print();
}

std::string ago(std::optional<weir::Timestamp> time) {
    if (!time) return "never";
    const auto minutes = std::chrono::floor<std::chrono::minutes>(std::chrono::system_clock::now() - *time).count();
    if (minutes < 2) return "just now";
    if (minutes < 120) return fmt::format("{} min ago", minutes);
    return minutes < 2'880 ? fmt::format("{} h ago", minutes / 60) : fmt::format("{} days ago", minutes / 1'440);
}

std::string size_text(std::int64_t bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; amount >= 1'024; ++unit) amount /= 1'024;
    return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units.at(unit));
}

/// Its first row is its heading. It prints nothing if it has no other.
class Table {
public:
    Table(std::initializer_list<std::string> heading) : rows_{heading} {}

    void add(std::vector<std::string> row) {
        // A name must not steer the terminal.
        for (std::string& cell : row)
            std::replace_if(cell.begin(), cell.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
        rows_.push_back(std::move(row));
    }

    void print(bool after_gap) const {
        if (rows_.size() == 1) return;
        if (after_gap) print_line("");
        std::vector<std::size_t> widths(rows_.front().size());
        for (const auto& row : rows_) {
            for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
        }
        for (const auto& row : rows_) {
            std::string line;
            for (std::size_t at = 0; at < row.size(); ++at) line += fmt::format("{:{}}", row[at], widths[at] + 2);
            print_line(line.substr(0, line.find_last_not_of(' ') + 1));
        }
    }

private:
    std::vector<std::vector<std::string>> rows_;
};

void print_tables(const std::vector<Survey>& surveys) {
    using std::to_string;
    Table namespaces{"NAMESPACE", "SIZE", "VERSION", "MAINTAINED"};
    Table groups{"NAMESPACE", "GROUP", "LAG", "MEMBERS", "PARKED", "DEAD", "STATE", "LAST ERROR"};
    Table holds{"NAMESPACE", "HOLD OF", "NAME", "VERSION", "BEHIND", "LAST CONTACT"};
    Table sources{"NAMESPACE", "SOURCE", "VERSION", "STATE", "LAST CONTACT"};
    for (const Survey& found : surveys) {
        namespaces.add({found.ns, size_text(found.size), to_string(found.version), ago(found.maintained_at)});
        for (const weir::GroupStatus& group : found.groups) {
            const char* working = group.members.empty() ? "no member" : "running";
            const auto& error = group.last_error;
            groups.add({found.ns, group.name, to_string(group.lag) + (group.lag_capped ? "+" : ""),
                        to_string(group.members.size()), to_string(group.parked), to_string(group.dead_letters),
                        group.stopped ? "stopped" : working,
                        error ? fmt::format("{}, {}", weir::to_string(error->code), ago(error->at)) : ""});
        }
        for (const weir::Hold& hold : found.holds) {
            const bool is_group = hold.holder == weir::Holder::group;
            holds.add({found.ns, is_group ? "group" : "replica", hold.name, to_string(hold.version),
                       to_string(hold.behind), is_group ? "" : ago(last_contact(hold))});
        }
        for (const weir::SourceStatus& source : found.sources) {
            sources.add({found.ns, weir::to_string(source.site), to_string(source.checkpoint.version()),
                         source.checkpoint.consistent() ? "consistent" : "catching up", ago(source.contacted_at)});
        }
    }
    if (surveys.empty()) print_line("The database holds nothing.");
    for (const Table* table : {&namespaces, &groups, &holds, &sources}) table->print(table != &namespaces);
}

void show(const Invocation& call) {
    if (call.has("--json") && call.has("--table")) throw std::invalid_argument{"give one of --json and --table"};
    const bool as_table = call.has("--table") || (!call.has("--json") && isatty(STDOUT_FILENO) != 0);
    const Engine engine = call.engine();
    std::vector<Survey> surveys;
    const auto visit = [&](const std::string& ns) {
        Survey found = survey(engine.scope(ns).read_only());
        as_table ? surveys.push_back(std::move(found)) : print_json(found);
    };
    if (call.has("--namespace")) {
        visit(call.ns());
    } else {
        for (const std::string& ns : engine.namespaces()) visit(ns);
    }
    if (as_table) print_tables(surveys);
}

const Registration verbs{
    {.name = "status",
     .help = "Shows every namespace: its size, groups, replicas, sources and holds, and when maintain last ran",
     .parameters = {flag("--json", "Print JSON Lines, also on a terminal"),
                    flag("--table", "Print tables, also into a pipe")},
     .run = show},
};

}  // namespace weirctl::status
