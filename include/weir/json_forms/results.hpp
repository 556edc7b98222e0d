#pragma once

#include <vector>

#include <weir/core/error.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir {

/// `{reason, kind, message, details, retryable, domain_disposition}`. The details are strings.
Json json_form(const Error& error);

/// `{seq, id, created_at}` for an append, and `{id, version, updated_at}` for a document.
Json json_form(const MemberReceipt& receipt);

/// `{results, committed}`, with `replayed` when an earlier call wrote it.
Json json_form(const BatchReceipt& receipt);

/// `{results, committed}` for a per-member batch. `committed` says only that it ran to its end.
Json json_form(const std::vector<Outcome<MemberReceipt>>& outcomes);

/// `{seq, id, created_at, kind, record}`, with `tags`, `headers` and `erased` where they apply.
Json json_form(Entry<Json> entry);

/// `{entries, head_seq, floor_seq, next_after}`.
Json json_form(Page<Json> page);

/// `{head_seq, count, floor_seq}`.
Json json_form(const StreamStat& stat);

/// `{id, version, doc, kind, key, tags, created_at, updated_at}`.
Json json_form(Document document);

}  // namespace weir
