// Every enumerator and its value. Later releases may add more at the end.

#include <initializer_list>

#include <weir/consumers.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "database.hpp"

namespace released {

template <class Enum>
constexpr bool count_from(int value, std::initializer_list<Enum> enumerators) {
    for (const Enum enumerator : enumerators) {
        if (static_cast<int>(enumerator) != value++) return false;
    }
    return true;
}

// clang-format off
static_assert(count_from(0, {weir::ShardStart::Type::trim_horizon, weir::ShardStart::Type::latest,
    weir::ShardStart::Type::at_seq, weir::ShardStart::Type::after_seq, weir::ShardStart::Type::at_time}));
static_assert(count_from(0, {weir::KeyType::string, weir::KeyType::number, weir::KeyType::binary}));
static_assert(count_from(0, {weir::StreamView::keys_only, weir::StreamView::new_image, weir::StreamView::old_image,
    weir::StreamView::new_and_old_images}));
static_assert(count_from(0, {weir::ItemEvent::insert, weir::ItemEvent::modify, weir::ItemEvent::remove}));
static_assert(count_from(0, {weir::From::beginning, weir::From::now}));
static_assert(count_from(0, {weir::OnFailure::stop, weir::OnFailure::park, weir::OnFailure::dead_letter}));
static_assert(count_from(0, {weir::Durability::full, weir::Durability::relaxed}));
static_assert(count_from(0, {weir::Errc::invalid_argument, weir::Errc::seq_conflict, weir::Errc::fence_conflict,
    weir::Errc::version_conflict, weir::Errc::identity_conflict, weir::Errc::expired, weir::Errc::live_until_unreadable,
    weir::Errc::key_conflict, weir::Errc::stream_write_not_found, weir::Errc::unknown_op}));
static_assert(count_from(11, {weir::Errc::key_ambiguous, weir::Errc::secret_detected, weir::Errc::conflict,
    weir::Errc::idempotency_conflict, weir::Errc::lease_held, weir::Errc::lease_lost, weir::Errc::exhausted,
    weir::Errc::not_found, weir::Errc::already_exists, weir::Errc::condition_failed, weir::Errc::iterator_expired,
    weir::Errc::trimmed, weir::Errc::history_changed, weir::Errc::gap, weir::Errc::diverged, weir::Errc::foreign_writer,
    weir::Errc::quota_exceeded, weir::Errc::codec_mismatch, weir::Errc::callback_failed, weir::Errc::read_only,
    weir::Errc::no_transaction, weir::Errc::busy, weir::Errc::serialization_failure, weir::Errc::timeout,
    weir::Errc::cancelled, weir::Errc::unavailable, weir::Errc::permission_denied, weir::Errc::storage_full,
    weir::Errc::unsupported_format, weir::Errc::corrupt, weir::Errc::storage}));
static_assert(count_from(0, {weir::Disposition::not_committed, weir::Disposition::unknown}));
static_assert(count_from(0, {weir::Allocation::Verdict::granted, weir::Allocation::Verdict::conflict,
    weir::Allocation::Verdict::exhausted}));
static_assert(count_from(0, {weir::ChangeType::entry, weir::ChangeType::document, weir::ChangeType::annotation,
    weir::ChangeType::table, weir::ChangeType::item, weir::ChangeType::notice}));
static_assert(count_from(0, {weir::ErasureTarget::entry, weir::ErasureTarget::stream, weir::ErasureTarget::document,
    weir::ErasureTarget::item, weir::ErasureTarget::everything}));
static_assert(count_from(0, {weir::Holder::replica, weir::Holder::group}));
static_assert(count_from(0, {weir::PendingWrite::Target::entry, weir::PendingWrite::Target::document,
    weir::PendingWrite::Target::annotation}));
static_assert(count_from(0, {weir::Compression::none, weir::Compression::zstd}));
static_assert(count_from(0, {weir::SiteFilter::Mode::all, weir::SiteFilter::Mode::only,
    weir::SiteFilter::Mode::all_but}));
static_assert(count_from(0, {weir::Damage::bad_head, weir::Damage::bad_state, weir::Damage::missing_entry,
    weir::Damage::stray_entry, weir::Damage::bad_entry, weir::Damage::broken_revisions, weir::Damage::wrong_size,
    weir::Damage::wrong_quota, weir::Damage::unpublished_entry, weir::Damage::feed_order, weir::Damage::bad_feed_row,
    weir::Damage::orphan_entries, weir::Damage::broken_shard}));
// clang-format on

}  // namespace released
