#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/indexing.hpp>
#include <weir/changes/detail/record.hpp>
#include <weir/changes/detail/update.hpp>
#include <weir/changes/tables.hpp>
#include <weir/ledger/detail/document_member.hpp>

namespace weir::detail {

inline Error no_table(std::string_view name) {
    return Error{Errc::not_found, fmt::format("the table '{}' does not exist", name), {{"table", std::string{name}}}};
}

/// The locked head of a table that still lives and that this site writes. What a replica applies is not captured,
/// so a stream is complete only if the table and its items have one writing site.
inline const Slot& writable_table(const Draft& draft, const Address& address, const Uuid& id) {
    const Slot& slot = draft.at(address);
    if (!slot.has_holder() || slot.last.id != id) throw no_table(address.name);
    if (!slot.head.site.empty()) {
        throw Error{
            Errc::foreign_writer, "another site writes this table", {{"name", address.name}, {"site", slot.head.site}}};
    }
    return slot;
}

/// One action on one item, with the capture of its change.
class ItemMember final : public Member {
public:
    using Action = ItemAction;

    /// `subject` is the item of a put, and otherwise the key. Throws for bad input.
    ItemMember(std::shared_ptr<const TableDefinition> table, Action action, const Json& subject,
               const ItemUpdate& update, const ItemOptions& options, const Limits& limits)
        : table_{std::move(table)},
          action_{action},
          condition_{options.condition, limits},
          keeps_items_{options.return_items},
          record_bytes_max_{limits.record_bytes} {
        if (action == Action::put) {
            const Json item = canonical_attributes(subject, "an item", limits);
            key_ = key_of(table_->keys, item);
            text_ = stored_text(item);
        } else {
            key_ = checked_key(table_->keys, subject, limits);
        }
        if (action == Action::update) {
            update_ = CheckedUpdate{update, key_, limits, table_->item_bytes_max};
            text_ = update_.text();
        }
        key_text_ = key_.dump();
        table_address_ = table_address(table_->name);
        address_ = item_address(table_->id, table_->keys, key_);
        hash_ = partition_hash(address_.name);
        fingerprint_ = item_fingerprint(address_.name);
        if (table_->keys.sort && action != Action::check)
            order_ = {order_index, entry_name(table_->keys, key_, address_.name)};
        guards = Guards::of(options);
        const std::lock_guard lock{table_->hint->mutex};
        if (action != Action::check) likely_shard_ = shard_by(table_->hint->state);
    }

    void describe(ByteWriter& out) const override {
        out.text("item").number(static_cast<int>(action_)).text(address_.kind).text(key_text_).text(text_);
        condition_.describe(out);
    }

    [[nodiscard]] const Address* target() const override { return &address_; }
    [[nodiscard]] std::size_t bytes() const override { return text_.size(); }

    void prepare(const Preparation& preparation) override {
        ids_ = new_uuids(2);
        if (text_.empty() || !preparation.options.screen) return;
        screen_write(preparation.options,
                     {.target = PendingWrite::Target::document,
                      .ns = std::string{preparation.ns},
                      .kind = table_->name,
                      .name = address_.name,
                      .member = preparation.member,
                      .encoding = std::string{json_encoding},
                      .content = action_ == Action::put ? text_ : fmt::format("[{},{}]", key_text_, text_)});
    }

    /// In place of `prepare`, for a deletion that housekeeping makes.
    void prepare_expiry() {
        ids_ = new_uuids(2);
        expires_ = true;
    }

    /// The table is locked with or without a stream: that is what makes an enable wait for this write.
    void add_locks(std::vector<Lock>& locks) const override {
        locks.push_back({table_address_, LockMode::shared, true});
        locks.push_back({address_, action_ == Action::check ? LockMode::shared : LockMode::exclusive, true});
        // An update seldom creates its item. For the others this saves a round trip.
        if (order_ && action_ != Action::update) locks.push_back({index_address(address_, *order_)});
    }

    /// A wrong shard is a closed one, which no writer needs, and it may have been removed.
    [[nodiscard]] std::optional<Lock> likely_lock() const override {
        if (!likely_shard_) return std::nullopt;
        return Lock{*likely_shard_, LockMode::if_present};
    }

    void add_later_locks(const Draft& draft, std::vector<Lock>& locks) const override {
        if (action_ == Action::check) return;
        add_index_locks(draft, locks);
        const std::optional<Address> shard = shard_in(draft);
        if (shard) locks.push_back({*shard});
        if (shard == likely_shard_) return;
        const std::lock_guard lock{table_->hint->mutex};
        table_->hint->state = draft.at(table_address_).head.state;
    }

    /// Whether the condition is true of the item as the transaction sees it.
    [[nodiscard]] bool condition_is_met(const Draft& draft) const {
        return condition_.empty() || condition_.holds(item_or_null(text_in(draft)));
    }

    /// The item as the transaction sees it, or null.
    [[nodiscard]] Json item_in(const Draft& draft) const { return item_or_null(text_in(draft)); }

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        const auto settings = settings_in(*table_, *writable_table(draft, table_address_, table_->id).last_content);
        // A put that no index can take is bad input whatever its condition says; an update may rely on its condition.
        if (action_ != Action::put) require_condition(draft);
        const std::string_view before = text_in(draft);
        std::string after = text_after(before);
        IndexPlaces places = action_ == Action::check ? IndexPlaces{} : places_after(*settings, before, after);
        if (action_ == Action::put) require_condition(draft);
        if (keeps_items_) items_ = {std::string{before}, after};
        if (after == before) {
            receipts.push_back({.written_at = draft.now()});
            return;
        }
        if (!places.empty() || !draft.at(address_).head.state.empty()) reindex(draft, {{address_, std::move(places)}});
        capture(draft, {key_text_, before, after, expires_});
        const EntryState state = after.empty() ? EntryState::deleted : EntryState::live;
        const EntryHeader header = before.empty() ? EntryHeader{.id = ids_[0], .created_at = draft.now(), .version = 1}
                                                  : next_revision(draft.at(address_).last, draft.now(), state);
        const std::string_view encoding = after.empty() ? "" : json_encoding;
        draft.append(address_, header, draft.keep({.encoding = std::string{encoding}, .payload = std::move(after)}));
        receipts.push_back({.id = header.id, .version = header.version, .written_at = header.created_at});
    }

    /// What a commit of this member alone did.
    [[nodiscard]] ItemReceipt receipt_from(const BatchReceipt& committed) const {
        const std::int64_t version = committed.members.front().version;
        if (committed.replayed) return {version != 0, version, true};
        return {version != 0, version, false, item_or_null(items_.first), item_or_null(items_.second)};
    }

private:
    static Json item_or_null(std::string_view text) { return text.empty() ? Json() : parse_item(text); }

    [[nodiscard]] std::string stored_text(const Json& item) const {
        if (item.is_null()) return {};
        require_item_size(item_size(item), table_->item_bytes_max);
        std::string text = item.dump();
        require_within(text.size(), record_bytes_max_, "bytes in the record");
        return text;
    }

    [[nodiscard]] std::string_view text_in(const Draft& draft) const {
        const Slot& slot = draft.at(address_);
        return slot.has_holder() ? std::string_view{slot.last_content->payload} : std::string_view{};
    }

    [[nodiscard]] std::string text_after(std::string_view before) const {
        if (action_ == Action::update) return stored_text(update_.applied_to(item_or_null(before), key_));
        return action_ == Action::check ? std::string{before} : text_;
    }

    void require_condition(const Draft& draft) const {
        if (condition_is_met(draft)) return;
        throw Error{Errc::condition_failed, "the condition on the item does not hold", {{"table", table_->name}}};
    }

    /// Throws for a value that an index cannot have as its key.
    [[nodiscard]] IndexPlaces places_after(const TableSettings& settings, std::string_view before,
                                           std::string_view after) const {
        if (after.empty()) return {};
        if (!settings.looks_into_items()) return order_ ? IndexPlaces{*order_} : IndexPlaces{};
        const Json item = parse_item(after);
        check_index_keys(settings, item, action_ == Action::put ? "" : before);
        return places_of(settings, item, address_.name);
    }

    /// A guess, which is wrong if an earlier plan of the transaction writes the item. `reindex` then asks for more.
    void add_index_locks(const Draft& draft, std::vector<Lock>& locks) const try {
        const Slot& table = draft.at(table_address_);
        if (!table.has_holder() || table.last.id != table_->id) return;
        const auto settings = settings_in(*table_, *table.last_content);
        const std::string_view before = text_in(draft);
        const bool needs_text = action_ != Action::update || settings->looks_into_items();
        if (!order_ && !settings->looks_into_items() && draft.at(address_).head.state.empty()) return;
        Reindexing{address_, places_after(*settings, before, needs_text ? text_after(before) : key_text_)}.add_locks(
            draft, locks);
    } catch (const Error& error) {
        // `apply` refuses it, if it is still bad by then.
        if (error.code() != Errc::invalid_argument) throw;
    }

    [[nodiscard]] std::optional<Address> shard_in(const Draft& draft) const {
        return shard_by(draft.at(table_address_).head.state);
    }

    [[nodiscard]] std::optional<Address> shard_by(std::string_view table_state) const {
        const auto id = TableState::route(table_state, table_->id, hash_);
        if (!id) return std::nullopt;
        return shard_address(*id);
    }

    void capture(Draft& draft, const ItemChange& change) const {
        const std::optional<Address> shard = shard_in(draft);
        if (!shard) return;
        ShardState state = ShardState::decode(draft.at(*shard).head.state);
        if (state.closed) throw Error{Errc::corrupt, "a table lists a closed shard as open", {{"shard", shard->name}}};
        state.changed_at = std::max(state.changed_at, draft.now());
        draft.append(*shard, {.id = ids_[1], .created_at = state.changed_at},
                     draft.keep(encode_record(change, state.view, fingerprint_)));
        draft.set_state(*shard, state.encode());
    }

    std::shared_ptr<const TableDefinition> table_;
    Action action_;
    CheckedCondition condition_;
    bool keeps_items_;
    std::size_t record_bytes_max_;
    Json key_;
    CheckedUpdate update_;
    std::string key_text_;
    std::string text_;  // the item of a put, or the actions of an update
    Address table_address_;
    Address address_;
    std::optional<Address> likely_shard_;
    std::optional<IndexPlace> order_;
    bool expires_ = false;
    std::uint32_t hash_ = 0;
    std::string fingerprint_;
    std::vector<Uuid> ids_;  // for a new item, and for the record
    std::pair<std::string, std::string> items_;
};

}  // namespace weir::detail
