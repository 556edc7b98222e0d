#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/changes/detail/table_reads.hpp>

// A page of an index is read in two steps: its entries, and then their items from one snapshot.

namespace weir::detail {

/// Gathers the items of one page, as a table or one of its indexes shows them.
class PageBuilder {
public:
    /// It refers to its arguments.
    PageBuilder(const KeySchema& table, const IndexSchema& index, const ItemSelection& select, std::int64_t limit,
                std::size_t size_max)
        : table_{table}, index_{index}, select_{select}, limit_{limit}, size_left_{size_max} {
        require(size_max >= 1, "size_max must be at least 1");
        require_rule(!select.whole_items || index.local || index.projection == IndexProjection::all, "whole_items",
                     "a global index gives only the attributes that it projects");
    }

    [[nodiscard]] bool is_full() const { return page_.scanned >= limit_ || size_left_ == 0; }
    [[nodiscard]] std::int64_t items_left() const { return limit_ - page_.scanned; }
    [[nodiscard]] std::size_t size_left() const { return size_left_; }

    /// `ends_page` asks for this item's key even if there is room left.
    void take(Json item, bool ends_page = false) {
        if (!index_.local) item = shown_by(index_, table_, std::move(item));
        ++page_.scanned;
        if (size_left_ != SIZE_MAX) size_left_ -= std::min(size_left_, item_size(item));
        if (ends_page) size_left_ = 0;
        if (is_full()) page_.last_key = keys_in(item, table_, index_.keys);
        if (!select_.filter.empty() && !condition_holds(select_.filter, item)) return;
        ++page_.count;
        if (select_.count_only) return;
        if (index_.local && !select_.whole_items && select_.projection.empty())
            item = shown_by(index_, table_, std::move(item));
        page_.items.push_back(select_.projection.of(std::move(item)));
    }

    [[nodiscard]] ItemPage finish() { return std::move(page_); }

private:
    const KeySchema& table_;
    const IndexSchema& index_;
    const ItemSelection& select_;
    std::int64_t limit_;
    std::size_t size_left_;
    ItemPage page_;
};

/// An index entry's name, and its item's.
struct IndexRow {
    std::string name{};
    std::string item{};
};

/// The first rows of a range.
struct IndexRows {
    std::vector<IndexRow> rows{};
    bool more = false;
};

inline IndexRows list_index(const AnyPort& port, const Uuid& table, std::int64_t index, const NameRange& range,
                            bool backwards, std::int64_t limit, const Call& call) {
    ListHeads::Result found = port.list({.space = Space::index,
                                         .kind = index_kind(to_string(table), index),
                                         .page = step_page(port, limit),
                                         .range = range,
                                         .backwards = backwards},
                                        call);
    IndexRows listed{.more = found.more};
    listed.rows.reserve(found.heads.size());
    for (ListedHead& entry : found.heads)
        listed.rows.push_back({std::move(entry.address.name), std::move(entry.head.state)});
    return listed;
}

/// Reads a range of one index into a page.
struct IndexReader {
    const AnyPort& port;
    const TableDefinition& table;
    const StoredIndex& index;
    const Call& call;
    bool backwards = false;
    std::size_t bytes_left = port.limits().page_bytes;  ///< Of items as they are stored.
    /// Stands in for the index, if it is set.
    std::function<IndexRows(const NameRange&, std::int64_t limit)> list{};

    /// Gives the name of the page's last entry if more may follow.
    std::optional<std::string> read(NameRange range, PageBuilder& page) {
        constexpr int rereads_max = 8;
        int rereads = 0;
        for (std::int64_t rows = 256; range.first < range.end;) {
            const std::int64_t limit = std::min(rows, page.items_left());
            const IndexRows listed =
                list ? list(range, limit) : list_index(port, table.id, index.number, range, backwards, limit, call);
            std::vector<Found> found = fetch(listed.rows, std::min(page.size_left(), bytes_left));
            // An item that has moved since its entry was read may now lie elsewhere in the range.
            const auto has_moved = [](const Found& one) { return one.has_moved; };
            if (std::any_of(found.begin(), found.end(), has_moved) && ++rereads <= rereads_max) continue;
            for (std::size_t at = 0; at < found.size(); ++at) {
                if (found[at].item.is_null()) continue;
                bytes_left -= std::min(bytes_left, found[at].bytes);
                page.take(std::move(found[at].item), bytes_left == 0);
                if (page.is_full()) return listed.rows[at].name;
            }
            if (found.size() == listed.rows.size() && !listed.more) break;
            pass_name(range, listed.rows[found.size() - 1].name, backwards);
            rows = 2 * static_cast<std::int64_t>(found.size());
        }
        return std::nullopt;
    }

private:
    struct Found {
        Json item = Json();  // null unless it is still where its entry says
        std::size_t bytes = 0;
        bool has_moved = false;
    };

    /// The items of the first rows, of one at least. The table's revision comes last, so it may take a second read.
    [[nodiscard]] std::vector<Found> fetch(const std::vector<IndexRow>& rows, std::size_t bytes_max) const {
        ReadNewest read{.ns = port.ns, .together_bytes = bytes_max};
        const std::string kind = to_string(table.id);
        for (const IndexRow& row : rows) read.addresses.push_back({Space::item, kind, row.item});
        read.addresses.push_back(table_address(table.name));
        ReadNewest::Result newest = port.perform(read, call);
        if (newest.size() <= rows.size()) newest.push_back(port.newest(read.addresses.back(), call));
        require_index_lives(newest.back());
        std::vector<Found> found(newest.size() - 1);
        const KeySchema& keys = index.schema.keys;
        for (std::size_t at = 0; at < found.size(); ++at) {
            const std::optional<StoredEntry>& revision = newest[at];
            if (!revision || revision->header.state != EntryState::live) continue;
            Json item = parse_item(revision->content.payload);
            found[at].has_moved = index.number != order_index &&
                                  !(has_key(item, keys) && rows[at].name.starts_with(key_text(keys, item)));
            if (!found[at].has_moved) found[at] = {std::move(item), revision->content.size()};
        }
        return found;
    }

    /// Entries go once their index is dropped, so what was listed counts only if the index is there afterwards.
    void require_index_lives(const std::optional<StoredEntry>& revision) const {
        const auto settings = settings_in(table, revision_of(table, revision).content);
        if (index.number == order_index || index_named(*settings, index.schema.name).number == index.number) return;
        throw index_filling(index.schema.name);
    }
};

}  // namespace weir::detail
