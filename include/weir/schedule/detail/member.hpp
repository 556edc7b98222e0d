#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger/detail/append_member.hpp>
#include <weir/schedule/detail/stored.hpp>

namespace weir::detail {

/// Schedules, moves or cancels the entry under one key.
class ScheduleMember final : public Member {
public:
    /// What a new entry is.
    struct Fresh {
        std::unique_ptr<AppendMember> append{};
        bool replace = false;
        bool raises_flag = false;
    };

    /// Without a time it cancels, and without an append it moves.
    ScheduleMember(std::string ns, std::string_view key, std::optional<Timestamp> due_at, Fresh fresh)
        : ns_{std::move(ns)}, address_{scheduled_address(key)}, due_at_{due_at}, fresh_{std::move(fresh)} {
        validate_name(key, "key");
        require(!key.empty(), "the key is empty");
        const Timestamp time = due_at.value_or(Timestamp{});
        require(time >= std::chrono::sys_days{std::chrono::year{0} / 1 / 1} &&
                    time < std::chrono::sys_days{std::chrono::year{10'000} / 1 / 1},
                "the time must lie within the years 0 to 9999");
    }

    void validate(const EngineOptions& options, bool in_batch) const override {
        if (fresh_.append) fresh_.append->validate(options, in_batch);
    }

    void describe(ByteWriter& out) const override {
        out.text("schedule").text(address_.name).text(due_at_ ? std::to_string(to_micros(*due_at_)) : "");
        out.number(fresh_.replace ? 1 : 0);
        if (fresh_.append) fresh_.append->describe(out);
    }

    [[nodiscard]] const Address* target() const override { return &address_; }

    void prepare(const Preparation& preparation) override {
        require(preparation.ns == ns_, "the member was made by the schedule of another namespace");
        turn_ = next_schedule_turn();
        if (fresh_.append) fresh_.append->prepare(preparation);
        require_within(bytes(), state_bytes_max, "bytes in a scheduled entry");
    }

    [[nodiscard]] std::size_t bytes() const override { return fresh_.append ? fresh_.append->bytes() : 0; }

    void add_locks(std::vector<Lock>& locks) const override {
        locks.push_back({address_});
        if (due_at_)
            locks.push_back({StoredSchedule{.key = address_.name, .due_at = *due_at_, .turn = turn_}.due_address()});
        if (fresh_.raises_flag) locks.push_back({schedule_flag_address()});
    }

    /// A head that an earlier plan of the same transaction has made is locked already.
    void add_later_locks(const Draft& draft, std::vector<Lock>& locks) const override {
        const Slot& slot = draft.at(address_);
        if (slot.exists) locks.push_back({StoredSchedule::unpack(slot.head.state).due_address()});
    }

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        std::optional<StoredSchedule> entry;
        if (const Slot& slot = draft.at(address_); slot.exists) {
            if (fresh_.append && !fresh_.replace)
                throw Error{Errc::key_conflict,
                            "an entry is already scheduled under the key: cancel it, or give replace",
                            {{"key", address_.name}}};
            entry = StoredSchedule::unpack(draft.at(StoredSchedule::unpack(slot.head.state).due_address()).head.state);
            stage_unscheduled(draft, *entry);
        }
        if (fresh_.append) entry = fresh_entry(draft.now());
        receipts.push_back({.id = entry ? entry->id : Uuid{}, .version = entry ? 1 : 0, .written_at = draft.now()});
        if (!entry || !due_at_) return;
        entry->due_at = *due_at_;
        entry->turn = turn_;
        entry->refusal = 0;
        stage_scheduled(draft, std::move(*entry));
        if (fresh_.raises_flag && !draft.at(schedule_flag_address()).exists) draft.edit(schedule_flag_address());
    }

private:
    [[nodiscard]] StoredSchedule fresh_entry(Timestamp now) const {
        const PlainAppend append = fresh_.append->as_plain().value_or(PlainAppend{});
        return {.key = address_.name,
                .stream = std::string{append.stream},
                .id = append.ids.front(),
                .scheduled_at = now,
                .content = append.contents.front()};
    }

    std::string ns_;
    Address address_;
    std::optional<Timestamp> due_at_;
    Fresh fresh_;
    std::int64_t turn_ = 0;
};

}  // namespace weir::detail
