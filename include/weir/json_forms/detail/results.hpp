#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/core/detail/linkage.hpp>
#include <weir/core/detail/text.hpp>
#include <weir/json_forms/results.hpp>
#include <weir/ledger/detail/request.hpp>

namespace weir {
namespace detail::forms {

/// The broad class of an error, for a client that does not know its reason.
constexpr std::string_view error_kind(Errc code) {
    using enum Errc;
    if (code == invalid_argument || code == secret_detected) return "invalid_input";
    if (code == stream_write_not_found || code == not_found) return "not_found";
    const bool is_conflict = is_refusal(code) || code == key_ambiguous || code == lease_held ||
                             code == already_exists || code == trimmed || code == history_changed;
    return is_conflict ? "conflict" : "failure";
}

}  // namespace detail::forms

WEIR_INLINE Json json_form(const Error& error) {
    const Errc code = error.code();
    Json details = Json::object();
    // A database's own messages may come in another encoding.
    for (const auto& [name, value] : error.details()) details[name] = detail::as_utf8(value);
    if (code != Errc::invalid_argument && code != Errc::conflict) {
        details[code == Errc::secret_detected ? "code" : "reason"] = to_string(code);
    }
    Json form;
    form["reason"] = to_string(code);
    form["kind"] = detail::forms::error_kind(code);
    form["message"] = detail::as_utf8(error.what());
    form["details"] = std::move(details);
    form["retryable"] = error.retryable();
    form["domain_disposition"] = to_string(error.disposition());
    return form;
}

WEIR_INLINE Json json_form(const MemberReceipt& receipt) {
    const bool is_entry = receipt.seq != 0;
    Json form;
    form["id"] = to_string(receipt.id);
    form[is_entry ? "seq" : "version"] = is_entry ? receipt.seq : receipt.version;
    form[is_entry ? "created_at" : "updated_at"] = format_time(receipt.written_at);
    return form;
}

WEIR_INLINE Json json_form(const BatchReceipt& receipt) {
    Json form;
    for (const MemberReceipt& member : receipt.members) form["results"].push_back(json_form(member));
    form["committed"] = true;
    if (receipt.replayed) form["replayed"] = true;
    return form;
}

WEIR_INLINE Json json_form(const std::vector<Outcome<MemberReceipt>>& outcomes) {
    Json form;
    form["committed"] = true;
    for (const Outcome<MemberReceipt>& outcome : outcomes) {
        form["results"].push_back(outcome ? json_form(outcome.value()) : json_form(outcome.error()));
        if (!outcome && !detail::is_refusal(outcome.error().code())) form["committed"] = false;
    }
    return form;
}

WEIR_INLINE Json json_form(Entry<Json> entry) {
    Json form = json_form(MemberReceipt{.seq = entry.seq, .id = entry.id, .written_at = entry.created_at});
    form["kind"] = entry.kind;
    form["record"] = std::move(entry.record);
    for (const std::string& tag : entry.tags) form["tags"].push_back(tag);
    for (const auto& [name, value] : entry.headers) form["headers"][name] = value;
    if (entry.erased) form["erased"] = true;
    return form;
}

WEIR_INLINE Json json_form(Page<Json> page) {
    Json form;
    form["entries"] = Json::array();
    for (Entry<Json>& entry : page.entries) form["entries"].push_back(json_form(std::move(entry)));
    form["head_seq"] = page.head_seq;
    form["floor_seq"] = page.floor_seq;
    form["next_after"] = page.next_after ? Json(*page.next_after) : Json();
    return form;
}

WEIR_INLINE Json json_form(const StreamStat& stat) {
    Json form;
    form["head_seq"] = stat.head_seq;
    form["count"] = stat.count;
    form["floor_seq"] = stat.floor_seq;
    return form;
}

WEIR_INLINE Json json_form(Document document) {
    Json form =
        json_form(MemberReceipt{.id = document.id, .version = document.version, .written_at = document.updated_at});
    form["doc"] = std::move(document.doc);
    form["kind"] = document.kind;
    form["key"] = document.key;
    form["tags"] = document.tags;
    form["created_at"] = format_time(document.created_at);
    return form;
}

}  // namespace weir
