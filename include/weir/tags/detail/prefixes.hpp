#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/core/detail/pause.hpp>
#include <weir/feed/detail/scan.hpp>
#include <weir/feed/detail/steps.hpp>
#include <weir/storage/tag_index.hpp>

// Adding a prefix is one commit, which every writer of tags comes before or after. Those after it write their own
// pointers. Filling follows the feed up to the first of them.

namespace weir::detail {

/// Exists once any prefix was added, among the settings that housekeeping reads anyway. Holds the sweep's progress.
inline Address tag_sweep_address() { return {Space::policy, "tags", ""}; }

/// The state at `indexed_prefix_address`.
struct Filling {
    std::int64_t generation = 0;
    bool is_done = false;
    bool has_pointers = false;
    Position position{};

    static constexpr auto layout = stored::layout(tags_format, "the progress of a tag index", &Filling::generation,
                                                  &Filling::is_done, &Filling::has_pointers, &Filling::position);

    [[nodiscard]] std::string pack() const { return layout.pack(*this); }
    static Filling unpack(std::string_view state) { return layout.unpack<Filling>(state); }
};

/// A namespace's prefixes, as one read found them.
struct TagIndexState {
    IndexedPrefixes index{};
    std::map<std::int64_t, Filling> fillings{};  ///< By generation.
    std::int64_t forgiven = 0;                   ///< As at `forgiven_losses_address()`.

    [[nodiscard]] Filling filling_of(const IndexedPrefixes::Prefix& prefix) const {
        const auto found = fillings.find(prefix.generation);
        return found == fillings.end() ? Filling{} : found->second;
    }

    /// Throws unless the tag can be searched for.
    [[nodiscard]] Filling require_ready(const std::string& tag) const {
        const IndexedPrefixes::Prefix* prefix = index.prefix_of(tag);
        if (prefix == nullptr) {
            throw Error{Errc::not_found,
                        "a tag of the search is not indexed: add its prefix with TagIndex::add, or weirctl index-tags",
                        {{"tag", tag}, {"cause", "not_indexed"}}};
        }
        if (const Filling filling = filling_of(*prefix); filling.is_done) return filling;
        throw Error{Errc::not_found,
                    fmt::format("the index of the tags under '{}' is not filled yet: add the prefix again to finish it",
                                prefix->text),
                    {{"tag", tag}, {"cause", "not_ready"}}};
    }
};

template <class Backend>
TagIndexState read_tag_index(const Port<Backend>& port, const Call& call) {
    TagIndexState state;
    for (const ListedHead& listed : list_space(port, Space::tag_index, call)) {
        if (listed.address == tag_index_address()) {
            state.index = IndexedPrefixes::unpack(listed.head.state);
        } else if (listed.address == forgiven_losses_address()) {
            state.forgiven = listed.head.trim;
        } else {
            const Filling filling = Filling::unpack(listed.head.state);
            state.fillings[filling.generation] = filling;
        }
    }
    return state;
}

/// Writers queue behind this lock, so it is asked for briefly, with pauses in which they go on.
template <class Backend>
void change_prefixes(const Port<Backend>& port, std::string_view prefix,
                     const std::function<void(Draft&, IndexedPrefixes&)>& change) {
    port.require_writable();
    require(!port.lent, "an index is changed in transactions of its own, so this takes no lent one");
    validate_name(prefix, "prefix");
    Plan plan{.name = "index_tags",
              .locks = {{tag_index_address()}, {indexed_prefix_address(prefix)}, {tag_sweep_address()}},
              .solo = true};
    plan.decide = [&](Draft& draft) {
        auto index = IndexedPrefixes::unpack(draft.at(tag_index_address()).head.state);
        const std::int64_t before = index.generation;
        change(draft, index);
        if (index.generation == before) return;
        draft.set_state(tag_index_address(), index.pack());
        draft.edit(tag_sweep_address());
    };
    for (const Call call = port.call();;) {
        try {
            return commit_or_yield(port, plan, call);
        } catch (const Error& error) {
            if (!is_lock_conflict(error.code())) throw;
            pause(call, std::chrono::milliseconds{200});
            if (call.over()) throw call.gave_up(Errc::busy, "the open transactions that have written tags");
        }
    }
}

template <class Backend>
void add_prefix(const Port<Backend>& port, std::string_view prefix) {
    constexpr std::size_t prefixes_max = 256;
    change_prefixes(port, prefix, [&](Draft& draft, IndexedPrefixes& index) {
        if (index.prefix_of(prefix) != nullptr) return;
        require_within(index.prefixes.size() + 1, prefixes_max, "indexed prefixes");
        index.prefixes.push_back({std::string{prefix}, ++index.generation});
        draft.set_state(indexed_prefix_address(prefix), Filling{index.generation}.pack());
    });
}

template <class Backend>
bool remove_prefix(const Port<Backend>& port, std::string_view prefix) {
    bool found = false;
    change_prefixes(port, prefix, [&](Draft& draft, IndexedPrefixes& index) {
        found = std::erase_if(index.prefixes, [&](const auto& one) { return one.text == prefix; }) > 0;
        if (!found) return;
        if (const IndexedPrefixes::Prefix* wider = index.prefix_of(prefix)) {
            throw Error{Errc::invalid_argument,
                        fmt::format("the index of '{}' relies on this one: remove that first", wider->text)};
        }
        ++index.generation;
        draft.remove(indexed_prefix_address(prefix));
    });
    return found;
}

inline bool has_reached(const Position& position, const FeedRun& run) {
    return position.version > run.version ||
           (position.version == run.version && (position.complete || position.run >= run.run));
}

/// Indexes the next `rows` entries from before a prefix was added. Any number of processes may run it at once.
template <class Backend>
void fill_step(const Port<Backend>& port, const TagIndexState& state, const IndexedPrefixes::Prefix& prefix,
               std::int64_t rows, const Call& call) {
    const Filling before = state.filling_of(prefix);
    Position from = before.position;
    // The position is this database's own, so it outlives a new site id.
    if (from != Position{}) from.site = site_of(numbered_so_far(port, call));
    const ScanOptions streams{.page = step_page(port, rows),
                              .runs_max = static_cast<std::size_t>(rows),
                              .wants = [](const FeedRun& run) { return run.address.space == Space::stream; }};
    const Scan scan = scan_feed(port, from, streams, call);
    const auto mark = std::find_if(scan.runs.begin(), scan.runs.end(), [&](const auto& run) {
        return run->is_mark() && run->range.first >= prefix.generation && has_reached(scan.end, *run);
    });
    const bool met_mark = mark != scan.runs.end();

    struct Found {
        Address tag;
        std::int64_t head_id;
        Content pointer;
    };
    std::vector<Found> found;
    const Address progress = indexed_prefix_address(prefix.text);
    Plan plan{.name = "index_tags", .locks = {{progress}}, .solo = true};
    for (const ScanItem& item : scan.items) {
        const FeedRun& run = *item.run;
        if (met_mark && std::tie(run.version, run.run) > std::tie((*mark)->version, (*mark)->run)) break;
        if (!item.entry) continue;
        const EntryHeader& header = item.entry->header;
        for (Address& tag : state.index.heads_for(item.entry->content.attributes, prefix.generation)) {
            const TagPointer pointer{header.seq, header.created_at, 0, run.run, run.version, run.stamp};
            found.push_back({earlier_tag_address(std::move(tag)), run.head.id, {.payload = pointer.pack()}});
            plan.locks.push_back({found.back().tag});
        }
    }
    const Filling after{before.generation, met_mark || scan.caught_up, before.has_pointers || !found.empty(), scan.end};
    plan.decide = [&](Draft& draft) {
        if (draft.at(progress).head.state != before.pack()) return;
        for (const Found& one : found) draft.append(one.tag, {.version = one.head_id}, one.pointer);
        draft.set_state(progress, after.pack());
    };
    port.commit(plan, call);
}

/// One step for the first unfilled index whose tags can start with `within`. False if there is none.
template <class Backend>
bool fill_some(const Port<Backend>& port, std::string_view within, std::int64_t rows, const Call& call) {
    const TagIndexState state = read_tag_index(port, call);
    for (const IndexedPrefixes::Prefix& prefix : state.index.prefixes) {
        if (!overlap(prefix.text, within) || state.filling_of(prefix).is_done) continue;
        fill_step(port, state, prefix, rows, call);
        return true;
    }
    return false;
}

}  // namespace weir::detail
