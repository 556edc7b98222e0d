#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/capture/detail/row_batch.hpp>
#include <weir/core/detail/call_user.hpp>
#include <weir/ledger/detail/losses.hpp>

namespace weir::detail::user {

/// Applies one stream's entries, in order, to the tables that take them.
class Replay {
public:
    /// A route without a source does not take this stream.
    Replay(const Tables& tables, const std::string& ns, const std::string& stream, std::vector<Route> routes,
           const MirrorOptions& options, MirrorReport& report)
        : tables_{tables},
          source_{.ns = ns, .stream = stream},
          routes_{std::move(routes)},
          options_{options},
          report_{report},
          batch_{tables.targets, routes_, source_, options.on_conflict,
                 [this](std::size_t route, MirrorProblem problem) { tell(route, std::move(problem)); }} {}

    /// An erased entry has no kind.
    void take(std::int64_t seq, std::string_view kind, std::string_view payload) {
        if (kind.empty()) return for_each_before(seq, [&](std::size_t at) { note_lack(at); });
        if (kind == kinds::end || std::find(kinds::all.begin(), kinds::all.end(), kind) == kinds::all.end()) return;
        bool is_wanted = false;
        for_each_before(
            seq, [&](std::size_t at) { is_wanted |= !is_of_other_table(payload, routes_[at].target->listed.name); });
        if (!is_wanted) return;
        Json record;
        std::string table;
        try {
            record = read_record(payload);
            table = text_in(record, "table");
        } catch (const Error& error) {
            return for_each_before(seq, [&](std::size_t at) { tell(at, {.seq = seq, .message = error.what()}); });
        }
        if (kind != kinds::truncate) sweep_emptied();
        for_each_before(seq, [&](std::size_t at) {
            if (routes_[at].target->listed.name != table) return;
            kind.starts_with("row.") ? take_row(at, seq, kind, record, payload.size())
                                     : take_mark(at, seq, kind, record);
        });
    }

    /// Retention has removed these entries.
    void lose(const Loss& loss) {
        for_each_before(loss.last_seq, [&](std::size_t at) {
            if (!options_.accept_loss) throw trimmed_error(loss);
            note_lack(at);
        });
    }

    /// All up to `seq` has been given.
    void finish(std::int64_t seq) {
        sweep_emptied();
        batch_.flush();
        for (const Route& route : routes_) {
            if (route.source != nullptr) route.source->seq = std::max(route.source->seq, seq);
        }
    }

private:
    /// For each route that has not had the entry `seq` yet.
    void for_each_before(std::int64_t seq, const std::function<void(std::size_t)>& work) const {
        for (std::size_t at = 0; at < routes_.size(); ++at) {
            const SourceState* source = routes_[at].source;
            if (source != nullptr && source->seq < seq && !source->is_own) work(at);
        }
    }

    void note_lack(std::size_t at) const {
        routes_[at].source->lacks_changes = true;
        routes_[at].target->state.differing[source_.stream] = true;
    }

    void take_row(std::size_t at, std::int64_t seq, std::string_view kind, const Json& record, std::size_t bytes) {
        if (routes_[at].source->columns.empty()) return note_lack(at);
        ++report_.changes;
        const Json no_key;
        const Json& key = record.contains("key") ? record["key"] : no_key;
        const Binding* binding = bound(at, seq, key);
        if (binding == nullptr) return;
        RowChange change{at, seq};
        try {
            if (record.contains("omitted")) {
                require(false, text_in(record, "omitted") == "null_key" ? "the source omitted the row: null_key"
                                                                        : "the source omitted the row: too_large");
            }
            change.key =
                Binding::values(binding->key_from, member_of(record, "key", Json::value_t::object), source_.stream);
            require(std::none_of(change.key.begin(), change.key.end(), is_null), "the key holds NULL");
            if (kind != kinds::remove)
                change.row = row_of(*binding, record, change.key, routes_[at].source->columns.size());
        } catch (const Error& error) {
            return tell(at, {.key = key, .seq = seq, .message = error.what()});
        }
        batch_.add(std::move(change), bytes);
    }

    [[nodiscard]] Values row_of(const Binding& binding, const Json& record, const Values& key,
                                std::size_t width) const {
        require(record.contains("new"), "the record has no new row: capture the table with new images");
        const Json& image = member_of(record, "new", Json::value_t::object);
        require(image.size() <= width, "the record has a column that its table's shape lacks");
        // Ownership is judged by the key, so a row with another could overwrite what is not its source's.
        require(pack(Binding::values(binding.key_from, image, source_.stream)) == pack(key),
                "the record's key is not that of its row");
        return Binding::values(binding.row_from, image, source_.stream);
    }

    void take_mark(std::size_t at, std::int64_t seq, std::string_view kind, const Json& record) {
        Route& route = routes_[at];
        SourceState& source = *route.source;
        batch_.flush();
        if (kind == kinds::shape) return take_shape(at, seq, record);
        if (kind == kinds::gap || source.columns.empty()) return note_lack(at);
        if (kind == kinds::truncate) {
            ++source.copies;
            emptied_[at] = seq;
        } else if (!source.lacks_changes) {
            if (source.copies > 1) sweep(at, seq);
            if (!source.lacks_changes) route.target->state.differing.erase(source_.stream);
            route.target->state.has_copy = true;
        }
    }

    void take_shape(std::size_t at, std::int64_t seq, const Json& record) {
        Route& route = routes_[at];
        SourceState& source = *route.source;
        route.binding.reset();
        unbindable_.erase(at);
        const SourceState was = std::exchange(source, {.seq = source.seq, .copies = source.copies + 1});
        route.target->state.differing[source_.stream] = true;
        try {
            source.database = text_in(record, "database").substr(0, kind_bytes_max);
            source.columns = read_shape(record);
        } catch (const Error& error) {
            return tell(at, {.seq = seq, .message = error.what()});
        }
        const Binding* binding = bound(at, seq, {});
        if (binding == nullptr) return;
        if (const Column* column = outgrown_column(tables_, binding->table, was, source))
            tell(at, {.seq = seq,
                      .message = fmt::format("the source has changed the type of the column '{}': change it here too",
                                             column->name)});
    }

    /// Null, once it is told, if the table cannot take this source's rows.
    const Binding* bound(std::size_t at, std::int64_t seq, const Json& key) {
        Route& route = routes_[at];
        if (!route.binding && !unbindable_.contains(at)) {
            const std::optional<Error> refusal = tables_.targets.attempt(
                [&] { route.binding = bind(tables_, *route.target, *route.source, options_.add_columns); });
            if (refusal) unbindable_[at] = refusal->what();
            if (route.binding) route.target->state.has_table = true;
            if (route.binding && !route.binding->left.empty())
                tell(at, {.seq = seq, .message = fmt::format("it has no column '{}'", route.binding->left.front())});
        }
        if (route.binding) return &*route.binding;
        tell(at, {.key = key, .seq = seq, .message = unbindable_[at]});
        return nullptr;
    }

    /// Tables that were truncated together are emptied children first.
    void sweep_emptied() {
        for (const auto& [at, seq] : std::exchange(emptied_, {})) sweep(at, seq);
    }

    /// Deletes the source's rows that it has not sent since its copy began.
    void sweep(std::size_t at, std::int64_t seq) {
        constexpr std::size_t page = 1'000;
        if (bound(at, seq, {}) == nullptr) return;
        const std::size_t key_size = key_places(bound(at, seq, {})->table.columns).size();
        Owner like = source_;
        like.copy = routes_[at].source->copies;
        for (std::size_t found = page; found == page; batch_.flush()) {
            const std::vector<std::string> keys = tables_.targets.stale(routes_[at].target->id, like, page);
            found = keys.size();
            for (const std::string& key : keys) {
                // A key from before the table got another is no row's any more.
                if (Values values = unpack(key); values.size() == key_size) batch_.add({at, seq, std::move(values)}, 0);
                like.key = key;
            }
        }
    }

    void tell(std::size_t at, MirrorProblem problem) {
        problem.table = routes_[at].target->listed.into;
        problem.stream = source_.stream;
        if (problem.is_conflict ? options_.on_conflict == OnConflict::stop : !options_.skip_unfit) {
            Details details{{"table", problem.table}, {"stream", problem.stream}, {"seq", std::to_string(problem.seq)}};
            if (!problem.key.is_null()) details["key"] = problem.key.dump();
            if (problem.is_conflict) details["other"] = problem.other;
            throw Error{problem.is_conflict ? Errc::diverged : Errc::invalid_argument,
                        fmt::format("the table '{}' cannot take entry {} of '{}': {}", problem.table, problem.seq,
                                    problem.stream, problem.message),
                        std::move(details)};
        }
        ++(problem.is_conflict ? report_.conflicts : report_.unfit);
        if (!problem.is_conflict) note_lack(at);
        if (options_.on_problem) call_user("on_problem", [&] { options_.on_problem(problem); });
    }

    const Tables& tables_;
    Owner source_;
    std::vector<Route> routes_;
    const MirrorOptions& options_;
    MirrorReport& report_;
    RowBatch batch_;
    std::map<std::size_t, std::string> unbindable_;
    std::map<std::size_t, std::int64_t, std::greater<>> emptied_;
};

}  // namespace weir::detail::user
