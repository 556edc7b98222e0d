#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/checkpoints.hpp>
#include <weir/capture/detail/replay.hpp>
#include <weir/feed/detail/feed.hpp>

namespace weir::detail::user {

/// One transaction of a mirror. A page of the feed says which streams have news, and usually holds all of it. What
/// comes after a stream's last `ends` is left, and is read from the stream once a later page has brought its end.
class MirrorStep {
public:
    MirrorStep(const AnyPort& port, const Tables& tables, std::vector<Target>& targets, const MirrorOptions& options,
               MirrorReport& report)
        : port_{port}, tables_{tables}, targets_{targets}, options_{options}, report_{report} {}

    void run(const FeedPage& page) {
        std::map<std::int64_t, std::int64_t> staged_before;
        for (const Registered& row : tables_.staging.registered(std::nullopt)) {
            CaptureState state = CaptureState::of(row);
            // Asking every namespace would cost statements for each tenant of the database.
            if (!listed_shapes(state).empty())
                staged_before[row.staging] = tables_.staging.waiting(row.staging).value_or(SeqRange{}).last;
            if (row.ns == port_.ns) captures_ = std::move(state);
        }
        std::map<std::string, News> news;
        for (const Change& change : page.changes) note(change, news[change.stream]);
        for (const Loss& loss : page.losses) note(loss, news);
        for (const auto& [stream, its] : news) apply(stream, its);
        const Position end = CursorGate::position(page.cursor);
        for (Target& target : targets_) {
            if (!is_before(end, target.state.position)) target.state.position = end;
        }
        discard_echoes(staged_before);
        save_checkpoints(port_, targets_);
    }

private:
    /// What the page has of one stream.
    struct News {
        std::map<std::int64_t, const Change*> changes{};
        std::int64_t last_end = 0;
    };

    /// Null unless the table knows that stream.
    SourceState* source_of(Target& target, const std::string& stream) const {
        if (const auto found = target.sources.find(stream); found != target.sources.end()) return &found->second;
        if (!stream.starts_with(target.listed.prefix)) return nullptr;
        const std::optional<Head> head = port_.head(SourceState::address(target.id, stream), port_.call());
        return head ? &(target.sources[stream] = SourceState::layout.unpack<SourceState>(head->state)) : nullptr;
    }

    void note(const Change& change, News& news) {
        // An erased entry may have been an end, and its transaction cannot be whole any more.
        const bool ends =
            change.erased || std::find(change.tags.begin(), change.tags.end(), ends_tag) != change.tags.end();
        const bool is_first = news.changes.empty();
        news.changes[change.seq] = &change;
        if (ends) news.last_end = change.seq;
        for (Target& target : targets_) {
            if (!change.stream.starts_with(target.listed.prefix)) continue;
            if (!is_before(target.state.position, CursorGate::position(change.cursor))) continue;
            if (change.erased && !is_first && !target.sources.contains(change.stream)) continue;
            SourceState* source = source_of(target, change.stream);
            if (source == nullptr && change.erased) continue;
            if (source == nullptr) source = &(target.sources[change.stream] = {.seq = change.seq - 1});
            // A stream that was forgotten starts its numbers again.
            source->seq = std::min(source->seq, change.seq - 1);
            // Otherwise a large transaction of other tables would be read again, with the write lock held.
            if (source->seq == change.seq - 1 && is_of_other_table(change.bytes, target.listed.name))
                source->seq = change.seq;
            if (ends || source->seq == change.seq) {
                target.state.half_told.erase(change.stream);
            } else {
                target.state.half_told.try_emplace(change.stream, change.version);
            }
        }
    }

    /// The feed tells of every stream's losses. Only a source's matter.
    void note(const Loss& loss, std::map<std::string, News>& news) {
        for (Target& target : targets_) {
            if (!loss.forgotten) {
                if (source_of(target, loss.stream) == nullptr) continue;
                News& its = news[loss.stream];
                // What is left of a transaction whose start is lost waits for its end.
                if (its.last_end < loss.last_seq) its.last_end = loss.last_seq;
                if (its.changes.upper_bound(its.last_end) == its.changes.end())
                    target.state.half_told.erase(loss.stream);
                continue;
            }
            for_sources(port_, target, loss.stream, [&](const std::vector<ListedHead>& heads) {
                for (const ListedHead& head : heads) note_forgotten(target, head.address.name.substr(1), loss);
            });
        }
    }

    void note_forgotten(Target& target, const std::string& stream, const Loss& loss) const {
        SourceState* source = source_of(target, stream);
        const Head head = port_.head(stream_address(stream), port_.call()).value_or(Head{});
        if (source == nullptr || source->is_own || head.seq >= source->seq + (source->seq == 0 ? 1 : 0)) return;
        if (!options_.accept_loss) throw trimmed_error(loss);
        source->lacks_changes = target.state.differing[stream] = true;
        target.state.half_told.erase(stream);
    }

    void apply(const std::string& stream, const News& news) {
        std::vector<Route> routes;
        std::int64_t done = news.last_end;
        for (Target& target : targets_) {
            const auto found = target.sources.find(stream);
            SourceState* source = found == target.sources.end() ? nullptr : &found->second;
            routes.push_back({&target, source});
            if (source == nullptr) continue;
            source->is_own = source->is_own || is_own(target, stream);
            if (!source->is_own) done = std::min(done, source->seq);
        }
        Replay replay{tables_, port_.ns, stream, std::move(routes), options_, report_};
        while (done < news.last_end) {
            const auto next = news.changes.upper_bound(done);
            if (next != news.changes.end() && next->first == done + 1) {
                replay.take(++done, next->second->kind, next->second->bytes);
            } else {
                done = read_on(replay, stream, done, news.last_end);
            }
        }
        replay.finish(news.last_end);
    }

    /// Gives `replay` a page of the stream after `done`, and says how far that went.
    std::int64_t read_on(Replay& replay, const std::string& stream, std::int64_t done, std::int64_t last) const {
        const auto page_max = static_cast<std::int64_t>(std::min<std::size_t>(2'000, port_.limits().page_entries));
        const StoredPage page =
            read_stream(port_, stream, {.after = done, .limit = std::min(page_max, last - done), .accept_loss = true});
        if (page.loss) replay.lose(*page.loss);
        if (page.entries.empty() && !page.loss) replay.lose({stream, done + 1, last});
        for (const StoredEntry& entry : page.entries) {
            if (entry.header.seq <= last) replay.take(entry.header.seq, entry.content.kind, entry.content.payload);
        }
        return page.entries.empty() ? last : page.entries.back().header.seq;
    }

    [[nodiscard]] bool is_own(const Target& target, const std::string& stream) const {
        return std::any_of(captures_.tables.begin(), captures_.tables.end(), [&](const CapturedTable& captured) {
            return captured.id == target.id && captured.name == target.listed.name && captured.stream == stream;
        });
    }

    /// Of the captured tables that this mirror writes.
    [[nodiscard]] std::vector<std::int64_t> listed_shapes(const CaptureState& state) const {
        std::vector<std::int64_t> shapes;
        for (const CapturedTable& captured : state.tables) {
            const auto is_it = [&](const Target& target) { return target.id == captured.id; };
            if (std::any_of(targets_.begin(), targets_.end(), is_it)) shapes.push_back(captured.shape);
        }
        return shapes;
    }

    /// The list is read again, because a capture may have started before our first write to its table.
    void discard_echoes(std::map<std::int64_t, std::int64_t>& staged_before) const {
        for (const Registered& row : tables_.staging.registered(std::nullopt)) {
            for (const std::int64_t shape : listed_shapes(CaptureState::of(row)))
                tables_.staging.discard_own(row.staging, shape, staged_before[row.staging]);
        }
    }

    const AnyPort& port_;
    const Tables& tables_;
    std::vector<Target>& targets_;
    const MirrorOptions& options_;
    MirrorReport& report_;
    CaptureState captures_;
};

}  // namespace weir::detail::user
