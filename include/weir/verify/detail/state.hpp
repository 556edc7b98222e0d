#pragma once

#include <weir/aggregates/detail/snapshot.hpp>
#include <weir/capture/detail/mirror_state.hpp>
#include <weir/changes/detail/record.hpp>
#include <weir/changes/detail/table_walks.hpp>
#include <weir/consumers/detail/formats.hpp>
#include <weir/feed/detail/holds.hpp>
#include <weir/feed/detail/swept_stamps.hpp>
#include <weir/ledger/detail/leases.hpp>
#include <weir/ledger/detail/receipts.hpp>
#include <weir/replication/detail/checkpoint.hpp>
#include <weir/retention/detail/forgetting.hpp>
#include <weir/retention/detail/tag_sweep.hpp>
#include <weir/sync_protocol/detail/token_binding.hpp>

// Reads each stored form as its owner would. Every function here throws an Error if that fails.

namespace weir::detail {

inline void read_ledger_state(Space space, const Head& head) {
    ByteReader in{head.state, "the stored state"};
    if (space == Space::receipt) {
        if (StoredReceipt::unpack(head.state).request_digest.empty() || !head.expires_at) in.fail();
    } else if (space == Space::lease) {
        if (unpack_lease({}, head.state).token < 1) in.fail();
    } else if (space == Space::quota && !in.done()) {
        in.number();
    }
    for (std::int64_t last = 0; space == Space::stream && !in.done();) {
        SeqRange hole;
        range_form.read(in, hole);
        if (hole.first <= last || hole.last < hole.first || hole.last > head.seq) in.fail();
        last = hole.last;
    }
}

inline void read_state(const Address& address, const Head& head) {
    const std::string& state = head.state;
    switch (address.space) {
        case Space::table:
            return void(indexed_version(head, {}));
        case Space::item:
            return void(index_places(head));
        case Space::table_walk:
            return void(TableWalk::decode(state));
        case Space::catalog:
            return void(decode_stream(state));
        case Space::shard:
            return void(ShardState::decode(state));
        case Space::source:
            if (address == SourceCheckpoint::address(address.kind)) SourceCheckpoint::unpack(state);
            if (address == OriginMark::address(address.kind)) OriginMark::unpack(state);
            if (address == FirstHorizon::address(address.kind)) FirstHorizon::unpack(state);
            if (address == source_contact_address(address.kind)) LastTime::of(state);
            if (TokenBinding::is_at(address)) TokenBinding::unpack(state);
            return;
        case Space::trims:
            if (address.kind == StampBlock::kind) StampBlock::unpack(state);
            if (address == lapsed_stamps_address()) stamps_lapsed_through(head);
            return;
        case Space::staging:
            return void(StagedPart::unpack(state));
        case Space::hold:
            if (address == replica_contact_address(address.name)) return void(LastTime::of(state));
            return void(StoredHold::unpack(state));
        case Space::policy:
            if (address == progress_address()) MaintenanceProgress::unpack(state);
            if (address == maintained_address()) LastTime::of(state);
            if (address == retired_leases_address()) unpack_lease({}, state);
            if (address == erasure_queue_address()) ErasureProgress::unpack(state);
            if (address == tag_sweep_address()) TagSweep::unpack(state);
            return RetentionSettings{}.add({address, head});
        case Space::forgotten:
            return void(kept_rows(head));
        case Space::group:
            return void(StoredGroup::decode(address.name, state));
        case Space::member:
            return void(StoredMember::decode(state));
        case Space::partition:
            return void(StoredPartition::decode(state));
        case Space::failure:
            if (holds_failure(address)) StoredFailure::decode(state);
            return;
        case Space::mirror:
            if (address.name.empty()) return void(user::MirrorState::layout.unpack<user::MirrorState>(state));
            return void(user::SourceState::layout.unpack<user::SourceState>(state));
        case Space::tag_index:
            if (address == forgiven_losses_address()) return;
            return address == tag_index_address() ? void(IndexedPrefixes::unpack(state)) : void(Filling::unpack(state));
        case Space::scheduled:
        case Space::due:
            return void(StoredSchedule::unpack(state));
        case Space::snapshot:
            return void(StoredSnapshot::unpack(state));
        default:
            return read_ledger_state(address.space, head);
    }
}

inline void read_content(const Address& address, const Head& head, const StoredEntry& entry) {
    const auto& [header, content] = entry;
    if (header.state == EntryState::erased) require(content == Content{}, "it is erased, and still has content");
    if (header.state == EntryState::deleted) require(address.space != Space::stream, "a stream holds a delete marker");
    if (header.state != EntryState::live) return;
    if (address.space == Space::shard)
        return void(decode_record(entry, address.name, ShardState::decode(head.state).view));
    if (address == erasure_queue_address()) ErasureJob::unpack(entry);
    if (address.space == Space::tag) TagPointer::unpack(content.payload);
    if (!is_published(address.space)) return;
    Tags tags;
    Headers headers;
    unpack_attributes(content.attributes, tags, headers);
    for (ByteReader in{content.vectors, "the list of an entry's vectors"}; !in.done();) {
        in.text();
        if (in.text().size() % sizeof(float) != 0) in.fail();
    }
    if (content.encoding == json_encoding || address.space == Space::document) {
        require(Json::accept(content.payload), "its JSON is malformed");
    }
    if (address.space == Space::table) settings_in(read_table_definition(address.name, entry), content);
    if (is_erasure_notice(address)) ErasureNotice::parse(content.payload);
}

}  // namespace weir::detail
