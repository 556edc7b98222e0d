#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/aggregates/store.hpp>
#include <weir/core/detail/digest.hpp>
#include <weir/ledger/detail/member.hpp>

namespace weir::detail {

inline aggregates::StreamMoment moment_of(const Head& head) { return {head.id, head.seq, head.floor, head.bytes}; }

inline Address snapshot_address(std::string_view stream, std::string_view name) {
    validate_name(name, "snapshot_name");
    return {Space::snapshot, std::string{stream}, std::string{name}};
}

struct StoredSnapshot {
    using Moment = aggregates::StreamMoment;

    std::string version{};
    Moment stream{};
    std::string text{};
    std::string check{};

    /// Damage that leaves a well-formed state must not change a result either.
    [[nodiscard]] std::string right_check() const { return digest(std::to_string(stream.seq) + ' ' + text); }

    static constexpr auto layout =
        stored::layout(snapshot_format, "a snapshot", &StoredSnapshot::version,
                       stored::member(&StoredSnapshot::stream,
                                      stored::fields(&Moment::head_id, &Moment::seq, &Moment::floor, &Moment::bytes)),
                       &StoredSnapshot::text, &StoredSnapshot::check,
                       stored::check([](const auto& read) { return read.check == read.right_check(); }));

    static StoredSnapshot unpack(std::string_view state) { return layout.unpack<StoredSnapshot>(state); }
};

/// Stores a snapshot in the commit of a command's events, under their stream's lock. It never refuses the command.
class SnapshotRider final : public Member {
public:
    SnapshotRider(Address address, StoredSnapshot snapshot, std::int64_t built_on)
        : address_{std::move(address)}, snapshot_{std::move(snapshot)}, built_on_{built_on} {
        snapshot_.check = snapshot_.right_check();
    }

    void describe(ByteWriter& /*out*/) const override {}
    [[nodiscard]] std::size_t bytes() const override { return snapshot_.text.size(); }
    void add_locks(std::vector<Lock>& locks) const override { locks.push_back({address_}); }

    void apply(Draft& draft, std::vector<MemberReceipt>& /*receipts*/) override {
        // An erasure since the state was read has changed the stream's size, or removed the snapshot that it came from.
        if (moment_of(draft.at(stream_address(address_.kind)).head) != snapshot_.stream) return;
        if (built_on_ != 0 && draft.at(address_).head.id != built_on_) return;
        draft.set_state(address_, StoredSnapshot::layout.pack(snapshot_));
    }

private:
    Address address_;
    StoredSnapshot snapshot_;
    std::int64_t built_on_;  // the id of a snapshot's head, or 0
};

}  // namespace weir::detail
