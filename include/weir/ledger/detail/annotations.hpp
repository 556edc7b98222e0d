#pragma once

#include <string>
#include <string_view>

#include <weir/ledger/detail/document_reads.hpp>

namespace weir::detail {

inline Address annotation_address(std::string_view stream, std::int64_t seq) {
    validate_name(stream, "stream name");
    require(seq >= 1, "seq must be at least 1");
    return {Space::annotation, std::string{stream}, annotation_name(seq)};
}

template <class Backend>
Annotation read_annotation(const Port<Backend>& port, std::string_view stream, std::int64_t seq) {
    const std::optional<StoredEntry> revision = port.newest(annotation_address(stream, seq), port.call());
    if (!revision || !is_holder(revision)) return {};
    return {revision->header.version, parse_json(revision->content.payload, Errc::corrupt)};
}

template <class Backend>
std::int64_t write_annotation(const Port<Backend>& port, std::string_view stream, std::int64_t seq, const Json& value,
                              std::int64_t expected_version) {
    port.require_writable();
    const Call call = port.call();
    const Address address = annotation_address(stream, seq);
    const Address owner = stream_address(stream);
    require(expected_version >= 0, "expected_version must not be negative");
    const Content content{.encoding = std::string{json_encoding}, .payload = write_json(value, port.limits())};
    require_within(content.size(), port.limits().attribute_bytes, "bytes in the annotation");
    screen_write(port.options(), {.target = PendingWrite::Target::annotation,
                                  .ns = port.ns,
                                  .name = owner.name,
                                  .encoding = content.encoding,
                                  .content = content.payload});
    const auto missing = [&] {
        return Error{Errc::not_found,
                     "the entry does not exist, or was erased",
                     {{"stream", owner.name}, {"seq", std::to_string(seq)}}};
    };
    const auto found =
        port.perform(ReadEntries{.ns = port.ns, .address = owner, .from_seq = seq, .page = port.page(1)}, call);
    if (found.entries.empty() || found.entries[0].header.seq != seq ||
        found.entries[0].header.state != EntryState::live)
        throw missing();

    Plan plan{.name = "annotate",
              .locks = {{owner, LockMode::shared}, {address, LockMode::exclusive, true}},
              .bytes = content.size()};
    plan.decide = [&](Draft& draft) {
        const Head& head = draft.at(owner).head;
        const Slot& slot = draft.at(address);
        if (!found.head || head.id != found.head->id || seq < head.floor || seq > head.seq) throw missing();
        if (slot.last_content != nullptr && !slot.has_holder()) throw missing();
        if (!head.site.empty()) {
            // The source's own annotation of this entry could never be applied after ours.
            throw Error{Errc::foreign_writer,
                        "another site writes this stream, and so its annotations",
                        {{"name", owner.name}, {"site", head.site}}};
        }
        const EntryHeader last = slot.has_holder() ? slot.last : EntryHeader{.id = found.entries[0].header.id};
        if (last.version != expected_version) throw version_mismatch(expected_version, last.version);
        draft.edit(address).site.clear();  // an annotation follows its stream through a handover
        draft.append(address, next_revision(last, draft.now()), content);
    };
    port.commit(plan, call);
    return expected_version + 1;
}

}  // namespace weir::detail
