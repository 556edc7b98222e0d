#pragma once

#include <optional>
#include <string>
#include <utility>

#include <weir/json_forms/detail/requests.hpp>
#include <weir/json_forms/detail/results.hpp>
#include <weir/json_forms/json_forms.hpp>
#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/ledger/detail/commit_request.hpp>

namespace weir {

template <class Backend>
Json JsonForms<Backend>::append(const Json& request) const {
    const auto& port = writer();
    const detail::Request parsed = detail::forms::parse_append(request, port.limits());
    return json_form(detail::commit_atomic(port, parsed).members.front());
}

template <class Backend>
Json JsonForms<Backend>::batch(const Json& request) const {
    const auto& port = writer();
    const detail::forms::BatchForm parsed = detail::forms::parse_batch(request, port.limits());
    if (parsed.atomic) return json_form(detail::commit_atomic(port, parsed.request));
    return json_form(detail::commit_each(port, parsed.request));
}

template <class Backend>
Json JsonForms<Backend>::read(const Json& request) const {
    const detail::forms::Fields fields{request, "a read", {"stream", "after", "limit"}};
    ReadOptions options{.after = fields.integer("after")};
    options.limit = fields.integer("limit").value_or(options.limit);
    return json_form(scope_.read(fields.text("stream"), options));
}

template <class Backend>
Json JsonForms<Backend>::stat(const Json& request) const {
    const detail::forms::Fields fields{request, "a stat", {"stream", "recount"}};
    const StatOptions options{.recount = fields.flag("recount").value_or(false)};
    return json_form(scope_.stat(fields.text("stream"), options));
}

template <class Backend>
Json JsonForms<Backend>::get(const Json& request) const {
    const detail::forms::Fields fields{request, "a get", {"key", "kind"}};
    const std::string key = fields.text("key");
    const std::optional<std::string> kind = fields.optional_text("kind");
    std::optional<Document> document = kind ? scope_.get(*kind, key) : scope_.find(key);
    if (!document) throw Error{Errc::not_found, "the key has no holder", {{"key", key}}};
    return json_form(std::move(*document));
}

template <class Backend>
const detail::Port<Backend>& JsonForms<Backend>::writer() const {
    port_of(scope_).require_writable();
    return port_of(scope_);
}

}  // namespace weir
