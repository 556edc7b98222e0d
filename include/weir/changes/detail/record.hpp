#pragma once

#include <string>
#include <string_view>

#include <weir/changes/detail/formats.hpp>

namespace weir::detail {

inline constexpr std::string_view change_encoding = "weir.change";

constexpr bool shows_old(StreamView view) {
    return view == StreamView::old_image || view == StreamView::new_and_old_images;
}

constexpr bool shows_new(StreamView view) {
    return view == StreamView::new_image || view == StreamView::new_and_old_images;
}

/// A change to an item, as stored JSON texts. A side on which there is no item is empty.
struct ItemChange {
    std::string_view key{};
    std::string_view before{};
    std::string_view after{};
    bool expired = false;

    [[nodiscard]] ItemEvent event() const {
        if (before.empty()) return ItemEvent::insert;
        return after.empty() ? ItemEvent::remove : ItemEvent::modify;
    }
};

/// The entry that a shard stores for a change.
inline Content encode_record(const ItemChange& change, StreamView view, const std::string& fingerprint) {
    ByteWriter out = changes_format.writer();
    out.number(static_cast<int>(change.event())).text(change.key);
    out.text(shows_old(view) ? change.before : "").text(shows_new(view) ? change.after : "");
    if (change.expired) out.number(1);
    return {.kind = fingerprint, .encoding = std::string{change_encoding}, .payload = out.take()};
}

/// Throws `corrupt`, naming the record, unless it has just the images that its event and the view call for.
inline ChangeRecord decode_record(const StoredEntry& entry, std::string_view shard, StreamView view) {
    const EntryHeader& header = entry.header;
    ChangeRecord record{std::string{shard}, header.seq, header.id, header.created_at, view};
    record.erased = header.state == EntryState::erased;
    if (record.erased) return record;
    try {
        ByteReader in = changes_format.reader(entry.content.payload, "its content");
        const auto image = [&](bool expected) {
            const std::string_view text = in.text();
            if (text.empty() == expected) in.fail();
            return expected ? parse_item(text) : Json();
        };
        record.event = read_enum(in, ItemEvent::remove);
        record.keys = image(true);
        record.old_image = image(shows_old(view) && record.event != ItemEvent::insert);
        record.new_image = image(shows_new(view) && record.event != ItemEvent::remove);
        record.expired = record.event == ItemEvent::remove && in.rest() == "\1";
        if (!in.done() && !record.expired) in.fail();
        record.size_bytes = item_size(record.keys) + item_size(record.old_image) + item_size(record.new_image);
    } catch (const Error& error) {
        throw Error{Errc::corrupt,
                    fmt::format("record {} of {} is damaged: {}", header.seq, shard, error.what()),
                    {{"shard", std::string{shard}}, {"seq", std::to_string(header.seq)}}};
    }
    return record;
}

}  // namespace weir::detail
