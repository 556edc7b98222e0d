#include <weir/changes.hpp>
#include <weir/replication.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

/// Each put changes its item, and the last is read back.
Load put_load(const BytesScope& scope, const Table& table) {
    const auto last = std::make_shared<Json>();
    const auto call = [table, last](std::size_t thread, std::size_t turn) {
        *last = {{"id", stream_name(stream_of(thread, turn))}, {"turn", turn}, {"body", event(turn)}};
        check(table.put(*last).changed, "the put changes its item");
        return std::size_t{1};
    };
    const auto verify = [table, last](std::size_t) {
        check(table.get({{"id", last->at("id")}}) == *last, "the last put is stored");
    };
    return {.call = call, .finish = [scope] { static_cast<void>(Feed{scope}.now()); }, .verify = verify};
}

/// One chunk a call, starting again at the end of the window.
Load export_load(const BytesScope& scope) {
    const auto call = [exporter = Exporter{scope}, cursor = std::make_shared<std::optional<ExportCursor>>()](
                          std::size_t, std::size_t) {
        const Chunk chunk = *cursor ? exporter.next(**cursor) : exporter.first();
        const auto rows = static_cast<std::size_t>(chunk.rows);
        check(chunk.bytes.size() >= (rows - 1) * event_bytes, "the chunk holds its rows");
        *cursor = chunk.next;
        return rows;
    };
    return {.call = call};
}

/// Applies one window again and again, each time to a new namespace.
Load apply_load(const BytesScope& source, const Engine& target) {
    struct State {
        std::vector<std::string> chunks;
        std::size_t applied = 0;
    };
    const auto state = std::make_shared<State>();
    for (Chunk& chunk : Exporter{source}.window()) state->chunks.push_back(std::move(chunk.bytes));
    const auto scope_of = [=](std::size_t applied) {
        return target.scope(fmt::format("copy{}", applied / state->chunks.size()));
    };
    const auto call = [=, site = Site{source}.id()](std::size_t, std::size_t) {
        const std::size_t at = state->applied++;
        const Applied applied = Replica{scope_of(at), site}.apply(state->chunks[at % state->chunks.size()]);
        if (applied.is_final) static_cast<void>(Feed{scope_of(at)}.now());
        return static_cast<std::size_t>(applied.rows);
    };
    const auto verify = [=](std::size_t done) {
        for (const std::string& ns : target.namespaces())
            done -= static_cast<std::size_t>(target.scope(ns).stat(stream_name(0), {.recount = true}).count);
        check(done == 0, "every applied entry is stored");
    };
    return {.call = call, .finish = [=] { static_cast<void>(Feed{scope_of(state->applied)}.now()); }, .verify = verify};
}

}  // namespace

void measure_changes(const Subject& s) {
    if (!s.wants("poll") && !s.wants("table") && !s.wants("captured")) return;
    const Database db{s};
    const BytesScope scope = db.open();
    const Table table = Tables{scope}.create("captured");
    const StreamId stream = table.enable_stream();
    if (s.wants("table") || s.wants("captured")) {
        const Database other{s};
        const auto rates = s.harness.rates(
            {put_load(scope, table), put_load(scope, Tables{scope}.create("plain")), append_load({other.open()}, 1)});
        s.harness.add({s.key("captured"), rates[0], rates[2], "our plain append", s.is_postgres ? 0.7 : 0});
        s.harness.add({s.key("table.captured"), rates[0], rates[1], "our put without a stream"});
    }
    if (!s.wants("poll")) return;
    const ChangeStreams streams{scope};
    const ShardIterator idle =
        streams.iterator(stream, streams.describe(stream).shards.front().id, ShardStart::latest());
    const auto poll = [&](std::size_t, std::size_t) {
        const RecordPage page = streams.read(idle);
        check(page.records.empty() && page.next, "the shard is idle and open");
        return std::size_t{1};
    };
    s.harness.compare({.key = s.key("poll"), .against = "a primary-key SELECT", .target = 0.6}, {.call = poll},
                      s.floor(FloorWork::lookup));
}

void measure_replication(const Subject& s) {
    if (!s.wants("export") && !s.wants("apply")) return;
    const Database db{s};
    const BytesScope source = db.open();
    fill(source, readable_entries, 1);
    if (s.wants("export"))
        s.harness.compare({.key = s.key("export"), .against = "our page read", .target = 0.5}, export_load(source),
                          read_load(source));
    if (!s.wants("apply")) return;
    const Database replica{s};
    const Database other{s};
    s.harness.compare({.key = s.key("apply"), .against = "our batch append", .target = 0.8},
                      apply_load(source, Engine{replica.options()}), batch_load(other.open()));
}

}  // namespace weir::bench
