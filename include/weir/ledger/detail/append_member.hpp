#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger/detail/member.hpp>
#include <weir/ledger/detail/stream_reads.hpp>

namespace weir::detail {

/// Appends one record, or many, to a stream.
class AppendMember final : public Member {
public:
    AppendMember(std::string_view stream, const AppendOptions& options, const Limits& limits)
        : address_{checked_stream(stream)},
          expected_seq_{options.expected_seq},
          kind_{options.kind},
          embed_{options.embed},
          model_{options.embedding_model} {
        require(embed_ || !model_, "embedding_model needs embed");
        guards = Guards::of(options);
        attributes_ = checked_attributes(options.tags, options.headers, limits);
    }

    /// Takes one more record.
    void add(Encoded record, const Limits& limits) {
        require_within(record.bytes.size(), limits.record_bytes, "bytes in the record");
        validate_name(record.encoding, "encoding", kind_bytes_max);
        require(kind_.empty() || record.kind.empty() || kind_ == record.kind,
                "the codec sets the kind: leave the option empty");
        if (record.kind.empty()) record.kind = kind_.empty() ? "observation" : kind_;
        given_.push_back({std::move(record.kind), std::move(record.encoding), attributes_, std::move(record.bytes)});
        given_bytes_ += given_.back().size();
        require_within(given_bytes_, limits.batch_bytes, "bytes in one call");
    }

    void reserve(std::size_t records) { given_.reserve(records); }

    void validate(const EngineOptions& options, bool in_batch) const override {
        require(!given_.empty(), "there is no record to append");
        for (const Content& content : given_) validate_member_kind(options, content.kind, in_batch);
        if (model_ && !options.embedders.contains(*model_))
            require(false, "embedding_model names no registered embedder");
    }

    void describe(ByteWriter& out) const override {
        out.text("append").text(address_.name).text(expected_seq_ ? std::to_string(*expected_seq_) : "");
        out.number(embed_ ? 1 : 0).text(model_.value_or("")).text(attributes_).count(given_.size());
        for (const Content& content : given_) out.text(content.kind).text(content.encoding).text(content.payload);
    }

    void prepare(const Preparation& preparation) override {
        ids_ = new_uuids(given_.size());
        rewritten_.clear();
        if (!embed_ && preparation.options.kinds.empty() && !preparation.options.screen) return;
        rewritten_.reserve(given_.size());  // the embedding queue keeps pointers
        for (const Content& content : given_) rewrite(content, preparation);
    }

    [[nodiscard]] std::size_t bytes() const override {
        std::size_t bytes = 0;
        for (const Content& content : contents()) bytes += content.size();
        return bytes;
    }

    [[nodiscard]] std::size_t entries() const override { return given_.size(); }
    void add_locks(std::vector<Lock>& locks) const override { locks.push_back({address_}); }

    void add_tagged(std::vector<std::string_view>& tagged) const override {
        for (const Content& content : contents()) {
            if (has_tags(content.attributes) && (tagged.empty() || tagged.back() != content.attributes))
                tagged.emplace_back(content.attributes);
        }
    }

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        draft.require_numbers(address_, ids_.size(), expected_seq_);
        for (std::size_t i = 0; i < ids_.size(); ++i) {
            const EntryHeader header{.id = ids_[i], .created_at = draft.now()};
            const std::int64_t seq = draft.append(address_, header, contents()[i]);
            receipts.push_back({.seq = seq, .id = header.id, .written_at = header.created_at});
        }
    }

    [[nodiscard]] std::optional<PlainAppend> as_plain() const override {
        return PlainAppend{.stream = address_.name, .expected_seq = expected_seq_, .contents = contents(), .ids = ids_};
    }

private:
    [[nodiscard]] const std::vector<Content>& contents() const { return rewritten_.empty() ? given_ : rewritten_; }

    void rewrite(const Content& given, const Preparation& preparation) {
        const EngineOptions& options = preparation.options;
        PendingWrite write{.ns = std::string{preparation.ns},
                           .kind = given.kind,
                           .name = address_.name,
                           .member = preparation.member,
                           .index = rewritten_.size(),
                           .encoding = given.encoding,
                           .content = given.payload,
                           .embed = embed_};
        unpack_attributes(given.attributes, write.tags.emplace(), write.headers);
        if (const KindHooks* hooks = hooks_of(options, given.kind); hooks != nullptr && hooks->prepare_create) {
            call_user("a prepare hook", [&] { hooks->prepare_create(write); });
            validate_rewritten(write, given.encoding, options.limits);
        }
        screen_write(options, write);
        std::string attributes = checked_attributes(write.tags.value_or(Tags{}), write.headers, options.limits);
        rewritten_.push_back({given.kind, given.encoding, std::move(attributes), std::move(write.content)});
        if (write.embed.value_or(false)) preparation.embeddings.add(rewritten_.back(), model_);
    }

    Address address_;
    std::optional<std::int64_t> expected_seq_;
    std::string kind_;
    bool embed_;
    std::optional<std::string> model_;
    std::string attributes_;
    std::vector<Content> given_;
    std::size_t given_bytes_ = 0;
    std::vector<Content> rewritten_;
    std::vector<Uuid> ids_;
};

}  // namespace weir::detail
