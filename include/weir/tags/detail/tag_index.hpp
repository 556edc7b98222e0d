#pragma once

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include <weir/core/detail/linkage.hpp>
#include <weir/tags/detail/condition.hpp>
#include <weir/tags/tag_index.hpp>

namespace weir {
namespace detail {

inline constexpr auto find_position_form = stored::fields(
    &FindPosition::feed, &FindPosition::query_check,
    stored::member(&FindPosition::tags, stored::counted(stored::fields(&TagPlace::generation, &TagPlace::earlier_seq,
                                                                       &TagPlace::head_id, &TagPlace::seq))));

}  // namespace detail

WEIR_INLINE std::string FindCursor::to_string() const {
    detail::ByteWriter out;
    detail::find_position_form.write(out, position_);
    return detail::seal_cursor(prefix, out.bytes());
}

WEIR_INLINE FindCursor FindCursor::parse(std::string_view text) {
    const std::string bytes = detail::open_cursor(prefix, text);
    detail::ByteReader in{bytes, "the cursor", Errc::invalid_argument};
    FindCursor cursor;
    detail::find_position_form.read(in, cursor.position_);
    for (const detail::TagPlace& place : cursor.position_.tags) {
        if (place.earlier_seq < detail::TagPlace::earlier_done || place.seq < 0) in.fail();
        if (std::max(place.earlier_seq, place.seq) == detail::seq_max) in.fail();
    }
    if (!in.done()) in.fail();
    return cursor;
}

template <class Backend>
void BasicTagIndex<Backend>::add(std::string_view prefix) const {
    // Programs call this at each start, and then it must not hold writers up.
    const bool is_new = detail::read_tag_index(port_, port_.call()).index.prefix_of(prefix) == nullptr;
    if (is_new) detail::add_prefix(port_, prefix);
    while (detail::fill_some(port_, prefix, detail::step_rows_max, port_.call())) {
    }
}

template <class Backend>
bool BasicTagIndex<Backend>::remove(std::string_view prefix) const {
    return detail::remove_prefix(port_, prefix);
}

template <class Backend>
std::vector<IndexedTags> BasicTagIndex<Backend>::prefixes() const {
    const detail::TagIndexState state = detail::read_tag_index(port_, port_.call());
    std::vector<IndexedTags> all;
    all.reserve(state.index.prefixes.size());
    for (const auto& prefix : state.index.prefixes) all.push_back({prefix.text, state.filling_of(prefix).is_done});
    return all;
}

template <class Backend>
FindPage BasicTagIndex<Backend>::find(const Patterns& patterns, const FindOptions& options) const try {
    return detail::find_page(port_, {patterns, port_.limits()}, options, detail::EarlierLosses::ignored, port_.call());
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
PagedView<Change> BasicTagIndex<Backend>::entries(Patterns patterns, FindOptions options) const {
    return PagedView<Change>{
        [index = *this, patterns = std::move(patterns), options = std::move(options)](auto& out) mutable {
            FindPage page = index.find(patterns, options);
            out = std::move(page.changes);
            options.cursor = std::move(page.cursor);
            return !page.caught_up;
        }};
}

template <class Backend>
Matches BasicTagIndex<Backend>::read(const Patterns& patterns, const DecideOptions& options) const try {
    const detail::CheckedPatterns checked{patterns, port_.limits()};
    checked.require_guards();
    FindOptions next{.accept_loss = options.accept_loss};
    next.limit = std::min(next.limit, static_cast<std::int64_t>(port_.limits().page_entries));
    const Call call = port_.call();
    for (std::vector<Change> changes;;) {
        FindPage page = detail::find_page(port_, checked, next, detail::EarlierLosses::told, call);
        std::move(page.changes.begin(), page.changes.end(), std::back_inserter(changes));
        next.cursor = std::move(page.cursor);
        if (page.caught_up) return {std::move(changes), {patterns, std::move(next.cursor), options.accept_loss}};
    }
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory();
}

template <class Backend>
BatchReceipt BasicTagIndex<Backend>::commit_if(const detail::Port<Backend>& port, detail::BatchParts parts,
                                               const AppendCondition& condition) const {
    detail::require(port.ns == port_.ns, "the batch is of another namespace than the index");
    detail::require(port.lent || !port_.lent, "the index is in a lent transaction, and the batch is not");
    return detail::commit_under(port, std::move(parts), condition);
}

}  // namespace weir
