#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/json_forms/detail/fields.hpp>
#include <weir/ledger/detail/append_member.hpp>
#include <weir/ledger/detail/document_member.hpp>
#include <weir/ledger/detail/request.hpp>
#include <weir/policies/json_codec.hpp>

namespace weir::detail::forms {

// The parsers touch no database, and throw nothing but `invalid_argument`.

inline Fence parse_assertion(const Fields& fields) {
    const bool is_expected = fields.find("expected_version") != nullptr;
    require(is_expected || fields.find("version") != nullptr,
            "a fence or observation must state its version: a positive number, or null");
    require(!is_expected || fields.find("version") == nullptr, "a fence has both version and expected_version");
    const auto version = fields.integer(is_expected ? "expected_version" : "version");
    // Only null means absent: a negative number is refused, as 0 is.
    Fence fence{.kind = fields.text("kind"),
                .key = fields.text("key"),
                .version = version ? std::max<std::int64_t>(*version, 0) : absent,
                .live_until = fields.optional_text("live_until")};
    if (const auto id = fields.optional_text("id")) {
        fence.id = parse_uuid(*id);
        fields.expect(fence.id.has_value(), "id", "a UUID");
    }
    return fence;
}

inline Fence parse_fence(const Json& json) {
    return parse_assertion({json, "a fence", {"key", "kind", "expected_version", "version", "id", "live_until"}});
}

inline Fence parse_observation(const Json& json) {
    return parse_assertion({json, "an observation", {"key", "kind", "version", "id", "live_until"}});
}

/// One write's `fence`: an object, or a list whose size is checked before its entries.
inline Guards parse_guards(const Fields& fields) {
    Guards guards;
    const Json* fence = fields.find("fence");
    if (fence == nullptr) return guards;
    fields.expect(fence->is_structured(), "fence", "an object or a list");
    if (fence->is_array()) {
        require_within(fence->size(), fences_max, "fences in a list");
        guards.fences.form = FenceForm::list;
        for (const Json& entry : *fence) guards.fences.list.push_back(parse_fence(entry));
    } else {
        guards.fences.list.push_back(parse_fence(*fence));
    }
    guards.validate();
    return guards;
}

/// `model_refusal` are the details of the one bad shape that has any.
inline std::shared_ptr<Member> parse_append_fields(const Fields& fields, const Limits& limits, Details model_refusal) {
    AppendOptions options{.embed = fields.flag("embed").value_or(false),
                          .embedding_model = fields.optional_text("embedding_model")};
    if (options.embedding_model && !options.embed) {
        throw Error{Errc::invalid_argument, "embedding_model needs embed", std::move(model_refusal)};
    }
    options.expected_seq = fields.integer("expected_seq");
    options.kind = fields.optional_text("note_kind").value_or("observation");
    options.tags = fields.tags("tags").value_or(Tags{});
    options.headers = fields.headers("headers");
    auto member = std::make_shared<AppendMember>(fields.text("stream"), options, limits);
    member->guards = parse_guards(fields);
    validate_kind(options.kind);
    member->add(JsonCodec::encode(fields.value("record"), limits), limits);
    return member;
}

inline std::shared_ptr<Member> parse_write(const Json& json, const Limits& limits) {
    const Fields fields{json, "a write", {"op", "key", "kind", "doc", "tags", "embed", "expected_version", "fence"}};
    const WriteOptions options{.tags = fields.tags("tags"), .embed = fields.flag("embed")};
    const std::string kind = fields.text("kind");
    const std::string key = fields.text("key");
    const Json& doc = fields.value("doc");
    auto member = std::make_shared<DocumentMember>(kind, key, doc, fields.integer("expected_version"), options, limits);
    member->guards = parse_guards(fields);
    return member;
}

inline std::shared_ptr<Member> parse_delete(const Json& json) {
    const Fields fields{json, "a delete", {"op", "key", "kind", "expected_version", "fence"}};
    const std::string kind = fields.text("kind");
    const std::string key = fields.text("key");
    auto member = std::make_shared<RemoveMember>(kind, key, RemoveOptions{fields.integer("expected_version")});
    member->guards = parse_guards(fields);
    return member;
}

inline Error unknown_op(const std::string& op) {
    return Error{Errc::unknown_op, "op must be append, write or delete", {{"op", op}}};
}

/// A member whose `op` is not known. It is a refusal and not a bad shape, so a per-member batch goes on past it.
class UnknownMember final : public Member {
public:
    explicit UnknownMember(const std::string& op) : error_{unknown_op(op)} {
        validate_name(op, "op");
        refusal = error_;
    }

    void describe(ByteWriter& out) const override { out.text("unknown"); }
    [[nodiscard]] std::size_t bytes() const override { return 0; }
    void add_locks(std::vector<Lock>& /*locks*/) const override {}
    void apply(Draft& /*draft*/, std::vector<MemberReceipt>& /*receipts*/) override { throw Error{error_}; }

private:
    Error error_;
};

inline std::shared_ptr<Member> parse_member(const Json& json, const Limits& limits, Details model_refusal) {
    const auto found = json.find("op");
    require(found != json.end() && found->is_string(), "a member must be an object with the string 'op'");
    const std::string& op = *found->get_ptr<const std::string*>();
    if (op == "write") return parse_write(json, limits);
    if (op == "delete") return parse_delete(json);
    if (op != "append") return std::make_shared<UnknownMember>(op);
    return parse_append_fields(
        {json, "an append", {"op", "stream", "record", "expected_seq", "fence", "embed", "embedding_model"}}, limits,
        std::move(model_refusal));
}

inline Request parse_append(const Json& json, const Limits& limits) {
    const Fields fields{json,
                        "an append",
                        {"stream", "record", "expected_seq", "note_kind", "tags", "headers", "fence", "embed",
                         "embedding_model", "idempotency_key"}};
    Request request{.name = "append", .idempotency_key = fields.optional_text("idempotency_key"), .is_batch = false};
    request.members.push_back(parse_append_fields(fields, limits, {}));
    return request;
}

struct BatchForm {
    Request request{};
    bool atomic = false;
};

inline void parse_members(const Json& ops, const Limits& limits, BatchForm& batch) {
    std::size_t bytes = 0;
    for (const Json& op : ops) {
        const std::string place = std::to_string(batch.request.members.size());
        try {
            Details model_refusal;
            if (batch.atomic) model_refusal["member"] = place;
            batch.request.members.push_back(parse_member(op, limits, std::move(model_refusal)));
        } catch (const Error& error) {
            throw Error{error.code(), fmt::format("member {}: {}", place, error.what()), error.details()};
        }
        bytes += batch.request.members.back()->bytes();
        require_within(bytes, limits.batch_bytes, "bytes in one call");
    }
}

/// Checks the mode and the sizes of the lists, then each member, then the batch's own assertions.
inline BatchForm parse_batch(const Json& json, const Limits& limits) {
    const Fields fields{json, "a batch", {"ops", "fence", "observed", "atomic", "idempotency_key"}};
    const Json& ops = fields.value("ops");
    const Json* fence = fields.given("fence");
    const Json* observed = fields.given("observed");
    fields.expect(ops.is_array(), "ops", "a list");
    fields.expect(observed == nullptr || observed->is_array(), "observed", "a list");
    const std::size_t observations = observed == nullptr ? 0 : observed->size();

    BatchForm batch{.request = {.idempotency_key = fields.optional_text("idempotency_key")},
                    .atomic = fields.flag("atomic").value_or(fence != nullptr)};
    require(batch.atomic || (fence == nullptr && observations == 0 && !batch.request.idempotency_key),
            "a batch's fence, observed and idempotency_key need atomic to be true");
    require_within(ops.size(), limits.batch_members, "members in a batch");
    require_within(observations, fences_max, "observations");
    require(!ops.empty(), "the batch has no members");

    parse_members(ops, limits, batch);
    if (fence != nullptr) {
        fields.expect(fence->is_object(), "fence", "one object");
        batch.request.guards.fences.list.push_back(parse_fence(*fence));
    }
    for (std::size_t i = 0; i < observations; ++i) {
        batch.request.observed.list.push_back(parse_observation((*observed)[i]));
    }
    return batch;
}

}  // namespace weir::detail::forms
