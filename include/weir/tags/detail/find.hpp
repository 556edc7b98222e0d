#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include <weir/tags/detail/search.hpp>

namespace weir::detail {

/// What a search with no cursor makes of entries that were removed before it.
enum class EarlierLosses : bool { ignored, told };

/// Throws unless all the tags of the patterns are indexed.
template <class Backend>
TagIndexState index_for(const Port<Backend>& port, const CheckedPatterns& patterns, const Call& call) {
    TagIndexState index = read_tag_index(port, call);
    for (const Pattern& pattern : patterns.all()) {
        for (const std::string& tag : pattern.tags) static_cast<void>(index.require_ready(tag));
    }
    return index;
}

template <class Backend>
FindPage find_in_feed(const Port<Backend>& port, const CheckedPatterns& patterns, const FindOptions& options,
                      const Position& from, const Call& call) {
    const FeedOptions entries{options.limit,
                              options.max_bytes,
                              {.kinds = patterns.kinds(), .types = {ChangeType::entry}},
                              options.accept_loss};
    FeedPage page = read_feed(port, CursorGate::cursor(from), entries, call);
    std::erase_if(page.changes, [&](const Change& change) {
        return patterns.first_match(change) == nullptr || !is_in_time(options, change.created_at);
    });
    for (Change& change : page.changes) change.ends_version = false;
    return {std::move(page.changes), FindCursor{{CursorGate::position(page.cursor), patterns.check()}}, page.caught_up,
            std::move(page.losses)};
}

template <class Backend>
FindPage find_page(const Port<Backend>& port, const CheckedPatterns& patterns, const FindOptions& options,
                   EarlierLosses earlier, const Call& call) {
    FindPosition from = position_of(options.cursor);
    const bool is_first = from == FindPosition{};
    require(is_first || from.query_check == patterns.check(), "the cursor is of another search");
    if (is_first) from.feed = CursorGate::position(options.after);
    if (!patterns.are_tagged()) {
        if (!patterns.first_tags().empty()) static_cast<void>(index_for(port, patterns, call));
        return find_in_feed(port, patterns, options, from.feed, call);
    }
    // An entry that is removed between two reads is seen to be gone by the next attempt.
    constexpr int attempts_max = 16;
    for (int attempt = 0; attempt < attempts_max; ++attempt) {
        const FeedState state = port.lent ? numbered_so_far(port, call) : number_all(port, call);
        FindPosition bound = from;
        bound.feed = checked_position(port, state, from.feed, call);
        if (is_first && earlier == EarlierLosses::told) bound.feed.horizon = 0;
        // Read after the feed's end: an index that is still there was kept by every commit up to that.
        const TagIndexState index = index_for(port, patterns, call);
        auto page = TagSearch<Backend>{port, patterns, options, call}.read(index, state, bound);
        if (page) return std::move(*page);
    }
    throw Error{Errc::corrupt, "a tag's index leads to an entry that is missing"};
}

}  // namespace weir::detail
