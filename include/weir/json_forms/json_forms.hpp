#pragma once

#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/policies/json_codec.hpp>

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
    Json append(const Json& request) const;

    /// `{ops, fence?, observed?, atomic?, idempotency_key?}` gives `{results, committed}`.
    /// `atomic` defaults to whether there is a `fence`.
    Json batch(const Json& request) const;

    /// `{stream, after?, limit?}` gives `{entries, head_seq, floor_seq, next_after}`.
    [[nodiscard]] Json read(const Json& request) const;

    /// `{stream, recount?}` gives `{head_seq, count, floor_seq}`.
    [[nodiscard]] Json stat(const Json& request) const;

    /// `{key, kind?}` gives the document. Throws `not_found`, or `key_ambiguous` when several kinds hold the key.
    [[nodiscard]] Json get(const Json& request) const;

private:
    /// The right to write is decided before the request is looked at.
    [[nodiscard]] const detail::Port<Backend>& writer() const;

    Scope<Backend> scope_;
};

}  // namespace weir
