#pragma once

#include <optional>
#include <string>
#include <utility>

#include <weir/ledger/scope.hpp>
#include <weir/json_forms/detail/requests.hpp>
#include <weir/json_forms/results.hpp>

namespace weir {

/// A scope's calls, from a JSON request to a JSON result. Each throws Error, which `json_form` turns into JSON too.
/// An unknown field is `invalid_argument`. A cheap handle, as safe to share as its scope, which may be a lent one.
template <class Backend>
class JsonForms {
public:
    /// Touches no database.
    template <class Codec>
    explicit JsonForms(const Scope<Backend, Codec>& scope) : scope_{scope.template with<JsonCodec>()} {}

    /// `{stream, record, expected_seq?, note_kind?, tags?, headers?, fence?, embed?, embedding_model?,
    /// idempotency_key?}` gives `{seq, id, created_at}`.
    Json append(const Json& request) const {
        const auto& port = writer();
        const detail::Request parsed = detail::forms::parse_append(request, port.limits());
        return json_form(detail::commit_atomic(port, parsed).members.front());
    }

    /// `{ops, fence?, observed?, atomic?, idempotency_key?}` gives `{results, committed}`.
    /// `atomic` defaults to whether there is a `fence`.
    Json batch(const Json& request) const {
        const auto& port = writer();
        const detail::forms::BatchForm parsed = detail::forms::parse_batch(request, port.limits());
        if (parsed.atomic) return json_form(detail::commit_atomic(port, parsed.request));
        return json_form(detail::commit_each(port, parsed.request));
    }

    /// `{stream, after?, limit?}` gives `{entries, head_seq, floor_seq, next_after}`.
    [[nodiscard]] Json read(const Json& request) const {
        const detail::forms::Fields fields{request, "a read", {"stream", "after", "limit"}};
        ReadOptions options{.after = fields.integer("after")};
        options.limit = fields.integer("limit").value_or(options.limit);
        return json_form(scope_.read(fields.text("stream"), options));
    }

    /// `{stream, recount?}` gives `{head_seq, count, floor_seq}`.
    [[nodiscard]] Json stat(const Json& request) const {
        const detail::forms::Fields fields{request, "a stat", {"stream", "recount"}};
        const StatOptions options{.recount = fields.flag("recount").value_or(false)};
        return json_form(scope_.stat(fields.text("stream"), options));
    }

    /// `{key, kind?}` gives the document. Throws `not_found`, or `key_ambiguous` when several kinds hold the key.
    [[nodiscard]] Json get(const Json& request) const {
        const detail::forms::Fields fields{request, "a get", {"key", "kind"}};
        const std::string key = fields.text("key");
        const std::optional<std::string> kind = fields.optional_text("kind");
        std::optional<Document> document = kind ? scope_.get(*kind, key) : scope_.find(key);
        if (!document) throw Error{Errc::not_found, "the key has no holder", {{"key", key}}};
        return json_form(std::move(*document));
    }

private:
    /// The right to write is decided before the request is looked at.
    [[nodiscard]] const detail::Port<Backend>& writer() const {
        detail::Gate::access(scope_).require_writable();
        return detail::Gate::access(scope_);
    }

    Scope<Backend> scope_;
};

}  // namespace weir
