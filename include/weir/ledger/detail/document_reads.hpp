#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/ledger/detail/document_member.hpp>
#include <weir/ledger/detail/stream_reads.hpp>

namespace weir::detail {

inline bool is_holder(const std::optional<StoredEntry>& revision) {
    return revision && revision->header.state == EntryState::live;
}

template <class Backend>
std::optional<Document> get_document(const Port<Backend>& port, std::string_view kind, std::string_view key) {
    const Address address = document_address(kind, key);
    const std::optional<StoredEntry> revision = port.newest(address, port.call());
    if (!revision || !is_holder(revision)) return std::nullopt;
    return to_document(address, *revision);
}

template <class Backend>
std::optional<Document> find_document(const Port<Backend>& port, std::string_view key) {
    validate_name(key, "document key");
    const Call call = port.call();
    std::optional<Document> holder;
    std::string kinds;
    for (const std::string& kind : port.perform(FindKinds{port.ns, Space::document, key}, call)) {
        const Address address = document_address(kind, key);
        const std::optional<StoredEntry> revision = port.newest(address, call);
        if (!revision || !is_holder(revision)) continue;
        kinds += (kinds.empty() ? "" : ",") + kind;
        if (!holder) holder = to_document(address, *revision);
    }
    if (holder && kinds != holder->kind) {
        throw Error{Errc::key_ambiguous, "several kinds hold the key", {{"key", std::string{key}}, {"kinds", kinds}}};
    }
    return holder;
}

template <class Backend>
DocumentList list_documents(const Port<Backend>& port, std::string_view kind, const ListOptions& options) {
    validate_kind(kind);
    const ListHeads::Result found = list_names(port, Space::document, kind, options);
    DocumentList list;
    if (found.more) list.next_after = found.heads.back().address.name;
    for (const ListedHead& listed : found.heads) {
        if (listed.last && is_holder(listed.last)) list.documents.push_back(to_document(listed.address, *listed.last));
    }
    return list;
}

}  // namespace weir::detail
