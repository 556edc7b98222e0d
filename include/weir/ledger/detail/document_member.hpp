#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger/detail/member.hpp>

namespace weir::detail {

/// The header in which a document's later revisions keep the time of its first.
inline constexpr std::string_view created_at_header = "created_at";

/// A revision without its JSON, which may be large and is not always needed.
inline Document describe_document(const Address& address, const EntryHeader& header, const Content& content) {
    Document document{address.kind, address.name, header.id, header.version, header.created_at, header.created_at};
    Headers headers;
    unpack_attributes(content.attributes, document.tags, headers);
    if (const auto first = headers.find(created_at_header); first != headers.end()) {
        document.created_at = parse_time(first->second).value_or(header.created_at);
    }
    return document;
}

inline Document to_document(const Address& address, const StoredEntry& revision) {
    Document document = describe_document(address, revision.header, revision.content);
    document.doc = parse_json(revision.content.payload, Errc::corrupt);
    return document;
}

inline Error version_mismatch(std::int64_t expected, std::int64_t current) {
    return Error{Errc::version_conflict,
                 fmt::format("expected version {}, and found version {}", expected, current),
                 {{"expected_version", std::to_string(expected)}, {"current_version", std::to_string(current)}}};
}

inline Error no_holder(const Address& address) {
    return Error{Errc::stream_write_not_found, "the key has no holder", {{"key", address.name}}};
}

/// The header of the revision that follows `last`. Its time rises even when the clock does not.
inline EntryHeader next_revision(const EntryHeader& last, Timestamp now, EntryState state = EntryState::live) {
    if (last.version == seq_max) throw Error{Errc::exhausted, "the document has used its last version"};
    return {.id = last.id,
            .created_at = std::max(now, last.created_at + Duration{1}),
            .version = last.version + 1,
            .state = state};
}

/// Creates a document or, given an expected version, updates it.
class DocumentMember final : public Member {
public:
    DocumentMember(std::string_view kind, std::string_view key, const Json& doc,
                   std::optional<std::int64_t> expected_version, const WriteOptions& options, const Limits& limits)
        : address_{document_address(kind, key)},
          expected_version_{expected_version},
          tags_{options.tags},
          embed_{options.embed},
          text_{write_json(doc, limits)} {
        require(expected_version.value_or(1) >= 1, "expected_version must be at least 1");
        guards = Guards::of(options);
    }

    void validate(const EngineOptions& options, bool in_batch) const override {
        validate_member_kind(options, address_.kind, in_batch);
    }

    void describe(ByteWriter& out) const override {
        out.text("write").text(address_.kind).text(address_.name).number(expected_version_.value_or(0)).text(text_);
        out.number(embed_ ? static_cast<int>(*embed_) : -1)
            .number(tags_ ? 1 : 0)
            .text(pack_attributes(tags_.value_or(Tags{}), {}));
    }

    [[nodiscard]] const Address* target() const override { return &address_; }

    [[nodiscard]] bool needs_current(const EngineOptions& options) const override {
        const KindHooks* hooks = hooks_of(options, address_.kind);
        return expected_version_ &&
               ((hooks != nullptr && hooks->prepare_update) || (!embed_ && !options.embedders.empty()));
    }

    void prepare(const Preparation& preparation) override {
        const EngineOptions& options = preparation.options;
        const std::optional<StoredEntry>& current = preparation.current;
        bound_.reset();
        if (current && current->header.state == EntryState::live) bound_ = current->header;
        write_ = {.target = PendingWrite::Target::document,
                  .ns = std::string{preparation.ns},
                  .kind = address_.kind,
                  .name = address_.name,
                  .member = preparation.member,
                  .encoding = std::string{json_encoding},
                  .content = text_,
                  .tags = tags_,
                  .embed = embed_};
        run_hook(options, current);
        screen_write(options, write_);
        validate_tags(options.limits);
        // Only now, because bad input fails the whole call and a missing target refuses this member alone.
        if (needs_current(options) && !bound_) throw no_holder(address_);
        id_ = new_uuid();
        content_ = {.encoding = std::string{json_encoding}, .payload = write_.content};
        const bool by_default =
            expected_version_ ? current && !current->content.vectors.empty() : address_.kind != "head";
        if (write_.embed.value_or(by_default)) preparation.embeddings.add(content_, std::nullopt);
    }

    [[nodiscard]] std::size_t bytes() const override { return std::max(text_.size(), content_.size()); }
    void add_locks(std::vector<Lock>& locks) const override { locks.push_back({address_, LockMode::exclusive, true}); }

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        const Slot& slot = draft.at(address_);
        if (expected_version_) {
            check_update(slot);
            const Document before = describe_document(address_, slot.last, *slot.last_content);
            const Headers first{{std::string{created_at_header}, format_time(before.created_at)}};
            content_.attributes = pack_attributes(write_.tags.value_or(before.tags), first);
            changed_ = write_.embed.has_value() || slot.last_content->payload != content_.payload;
            written_ = next_revision(slot.last, draft.now());
        } else {
            if (slot.has_holder()) {
                throw Error{Errc::key_conflict,
                            "the key has a holder",
                            {{"key", address_.name}, {"existing_id", to_string(slot.last.id)}}};
            }
            content_.attributes = pack_attributes(write_.tags.value_or(Tags{}), {});
            changed_ = true;
            written_ = {.id = id_, .created_at = draft.now(), .version = 1};
        }
        written_.seq = draft.append(address_, written_, content_);
        receipts.push_back({.id = written_.id, .version = written_.version, .written_at = written_.created_at});
    }

    void add_effects(const EngineOptions& options, std::vector<Effect>& notices,
                     std::vector<Effect>& hooks) const override {
        const auto effect = [&](std::function<void()> run) {
            return Effect{address_, written_.seq, written_.id, written_.created_at, std::move(run)};
        };
        if (changed_ && options.on_change) {
            notices.push_back(
                effect([&options, kind = address_.kind, id = written_.id] { options.on_change(kind, id); }));
        }
        const KindHooks* kind = hooks_of(options, address_.kind);
        if (!expected_version_ && kind != nullptr && kind->after_create) {
            hooks.push_back(effect([kind, write = write_, id = written_.id] { kind->after_create(id, write); }));
        }
    }

private:
    void run_hook(const EngineOptions& options, const std::optional<StoredEntry>& current) {
        const KindHooks* hooks = hooks_of(options, address_.kind);
        if (hooks == nullptr) return;
        if (!expected_version_ && hooks->prepare_create) {
            call_user("a prepare hook", [&] { hooks->prepare_create(write_); });
        } else if (current && bound_ && hooks->prepare_update) {
            const Document document = to_document(address_, *current);
            call_user("a prepare hook", [&] { hooks->prepare_update(document, write_); });
        } else {
            return;
        }
        validate_rewritten(write_, json_encoding, options.limits);
    }

    void validate_tags(const Limits& limits) const {
        constexpr std::string_view type_tag = "kind:";
        if (!write_.tags) return;
        checked_attributes(*write_.tags, {}, limits);
        for (const std::string& tag : *write_.tags) {
            if (address_.kind != "head" || !tag.starts_with(type_tag)) continue;
            require_within(tag.size() - type_tag.size(), 64, "bytes in the value of a kind: tag");
        }
    }

    /// What was prepared from one revision is never written over another.
    void check_update(const Slot& slot) const {
        const std::int64_t expected = expected_version_.value_or(0);
        if (!slot.has_holder()) throw no_holder(address_);
        if (slot.last.version != expected || (bound_ && bound_->id != slot.last.id)) {
            throw version_mismatch(expected, slot.last.version);
        }
        if (bound_ && bound_->version != slot.last.version) {
            throw Error{Errc::conflict, "the document changed while its update was prepared"};
        }
    }

    Address address_;
    std::optional<std::int64_t> expected_version_;
    std::optional<Tags> tags_;
    std::optional<bool> embed_;
    std::string text_;
    std::optional<EntryHeader> bound_;
    PendingWrite write_;
    Uuid id_;
    Content content_;
    EntryHeader written_;
    bool changed_ = false;
};

/// Deletes a document, which frees its key.
class RemoveMember final : public Member {
public:
    RemoveMember(std::string_view kind, std::string_view key, const RemoveOptions& options)
        : address_{document_address(kind, key)}, expected_version_{options.expected_version} {
        require(expected_version_.value_or(1) >= 1, "expected_version must be at least 1");
        guards = Guards::of(options);
    }

    void validate(const EngineOptions& options, bool in_batch) const override {
        validate_member_kind(options, address_.kind, in_batch);
    }
    void describe(ByteWriter& out) const override {
        out.text("delete").text(address_.kind).text(address_.name).number(expected_version_.value_or(0));
    }
    [[nodiscard]] const Address* target() const override { return &address_; }
    [[nodiscard]] std::size_t bytes() const override { return 0; }
    void add_locks(std::vector<Lock>& locks) const override { locks.push_back({address_, LockMode::exclusive, true}); }

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        const Slot& slot = draft.at(address_);
        if (!slot.has_holder()) throw no_holder(address_);
        if (expected_version_ && *expected_version_ != slot.last.version)
            throw version_mismatch(*expected_version_, slot.last.version);
        const EntryHeader marker = next_revision(slot.last, draft.now(), EntryState::deleted);
        draft.append(address_, marker, draft.keep({}));
        receipts.push_back({.id = marker.id, .version = marker.version, .written_at = marker.created_at});
    }

private:
    Address address_;
    std::optional<std::int64_t> expected_version_;
};

}  // namespace weir::detail
