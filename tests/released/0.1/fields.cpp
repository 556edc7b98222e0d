// The fields of every public struct: their names, types and order. Later releases may add more at the end.

#include <cstddef>
#include <type_traits>
#include <utility>

#include <weir/consumers.hpp>
#include <weir/dynamodb.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/secret_gate.hpp>
#include <weir/verify.hpp>

#include "database.hpp"

namespace released {

struct Field {
    const void* address;
    std::size_t size;
    std::size_t alignment;
};

bool lie_end_to_end(const void* start, std::initializer_list<Field> fields) {
    std::size_t offset = 0;
    for (const Field& field : fields) {
        offset = (offset + field.alignment - 1) / field.alignment * field.alignment;
        if (field.address != static_cast<const char*>(start) + offset) return false;
        offset += field.size;
    }
    return true;
}

/// An aggregate that starts with these fields takes the same designated and positional initialisers as it did.
template <class... Types>
struct Fields {
    template <class T>
    static bool are(Types T::*... members) {
        static_assert(std::is_aggregate_v<T> && requires { T{std::declval<Types>()...}; });
        const T value{};
        return lie_end_to_end(&value, {Field{&(value.*members), sizeof(Types), alignof(Types)}...});
    }
};

#define FIELDS(Struct, ...) \
    {                       \
        using T = Struct;   \
        CHECK(__VA_ARGS__); \
    }

void check_fields() {
    using namespace weir;
    using std::int64_t, std::optional, std::size_t, std::string, std::string_view, std::vector;
    running = "fields";
    // clang-format off
    FIELDS(PostgresOptions, Fields<string, string, bool, bool, size_t, Durability, bool, Duration>
        ::are(&T::uri, &T::schema, &T::create, &T::read_only, &T::connections, &T::durability, &T::transaction_pooling,
        &T::open_timeout))
    FIELDS(SqliteOptions, Fields<string, string, bool, bool, size_t, Durability, Duration>
        ::are(&T::path, &T::prefix, &T::create, &T::read_only, &T::connections, &T::durability, &T::open_timeout))
    FIELDS(StreamOptions, Fields<StreamView, size_t, Duration>::are(&T::view, &T::shards, &T::retention))
    FIELDS(TableOptions, Fields<KeyAttribute, optional<KeyAttribute>, optional<StreamOptions>, size_t, Json>
        ::are(&T::partition_key, &T::sort_key, &T::stream, &T::item_bytes_max, &T::metadata))
    FIELDS(ItemCondition, Fields<vector<string>, vector<string>, Json>::are(&T::present, &T::absent, &T::equals))
    FIELDS(ItemUpdate, Fields<Json, Json, Json, Json, vector<string>>
        ::are(&T::set, &T::set_if_absent, &T::add, &T::discard, &T::remove))
    FIELDS(ItemOptions, Fields<ItemCondition, optional<Fence>, optional<vector<Fence>>, optional<Lease>,
        optional<string>, bool>
        ::are(&T::condition, &T::fence, &T::fences, &T::lease, &T::idempotency_key, &T::return_items))
    FIELDS(ItemScanOptions, Fields<optional<string>, int64_t, optional<size_t>>
        ::are(&T::after, &T::limit, &T::max_bytes))
    FIELDS(ListChangeStreamsOptions, Fields<optional<string>, optional<StreamId>, int64_t>
        ::are(&T::table, &T::after, &T::limit))
    FIELDS(ShardStart, Fields<T::Type, int64_t, Timestamp>::are(&T::type, &T::seq, &T::time))
    FIELDS(RecordOptions, Fields<int64_t, size_t, bool>::are(&T::limit, &T::max_bytes, &T::accept_loss))
    FIELDS(ChangeStreamsOptions, Fields<Duration>::are(&T::iterator_lifetime))
    FIELDS(KeyAttribute, Fields<string, KeyType>::are(&T::name, &T::type))
    FIELDS(KeySchema, Fields<KeyAttribute, optional<KeyAttribute>>::are(&T::partition, &T::sort))
    FIELDS(StreamId, Fields<string, string, string>::are(&T::account, &T::table, &T::label))
    FIELDS(TableDescription, Fields<string, Uuid, KeySchema, Timestamp, Json, optional<StreamId>, optional<StreamView>>
        ::are(&T::name, &T::id, &T::keys, &T::created_at, &T::metadata, &T::latest_stream, &T::view))
    FIELDS(ItemReceipt, Fields<bool, int64_t, bool, Json, Json>
        ::are(&T::changed, &T::version, &T::replayed, &T::old_item, &T::new_item))
    FIELDS(ItemPage, Fields<vector<Json>, optional<string>>::are(&T::items, &T::next_after))
    FIELDS(ShardInfo, Fields<string, string, optional<int64_t>, std::uint32_t, std::uint32_t>
        ::are(&T::id, &T::parent, &T::last_seq, &T::first_hash, &T::last_hash))
    FIELDS(StreamDescription, Fields<StreamId, Uuid, KeySchema, StreamView, bool, Timestamp, Duration,
        vector<ShardInfo>>
        ::are(&T::id, &T::table_id, &T::keys, &T::view, &T::enabled, &T::created_at, &T::retention, &T::shards))
    FIELDS(ChangeStreamList, Fields<vector<StreamId>, optional<StreamId>>::are(&T::streams, &T::next_after))
    FIELDS(ChangeRecord, Fields<string, int64_t, Uuid, Timestamp, StreamView, bool, ItemEvent, Json, Json, Json, size_t>
        ::are(&T::shard, &T::seq, &T::id, &T::created_at, &T::view, &T::erased, &T::event, &T::keys, &T::old_image,
        &T::new_image, &T::size_bytes))
    FIELDS(ShardIterator, Fields<StreamId, string, optional<int64_t>, Timestamp>
        ::are(&T::stream, &T::shard, &T::after, &T::issued_at))
    FIELDS(RecordPage, Fields<vector<ChangeRecord>, optional<ShardIterator>, int64_t, optional<Loss>>
        ::are(&T::records, &T::next, &T::head_seq, &T::loss))
    FIELDS(GroupOptions, Fields<FeedFilter, optional<StreamId>, size_t, GroupStart>
        ::are(&T::filter, &T::change_stream, &T::partitions, &T::start))
    FIELDS(RetryOptions, Fields<int64_t, Duration, Duration, OnFailure>
        ::are(&T::attempts, &T::delay, &T::delay_max, &T::then))
    FIELDS(ConsumerOptions, Fields<string, int64_t, Duration, Duration, RetryOptions, bool, std::function<void(const
        Loss&)>, std::function<void(const Error&)>, bool>
        ::are(&T::name, &T::batch_size, &T::lease, &T::poll_interval, &T::retry, &T::accept_loss, &T::on_loss,
        &T::on_error, &T::store_error_text))
    FIELDS(StepResult, Fields<size_t, bool, Duration>::are(&T::handled, &T::more, &T::next_step_in))
    FIELDS(GroupError, Fields<Errc, string, Timestamp>::are(&T::code, &T::message, &T::at))
    FIELDS(Failure, Fields<string, OnFailure, size_t, string, int64_t, int64_t, GroupError, bool>
        ::are(&T::id, &T::outcome, &T::partition, &T::stream, &T::seq, &T::attempts, &T::error, &T::retrying))
    FIELDS(PartitionStatus, Fields<optional<string>, int64_t, int64_t>::are(&T::member, &T::lag, &T::attempts))
    FIELDS(GroupStatus, Fields<string, FeedFilter, optional<StreamId>, int64_t, bool, optional<Timestamp>, bool,
        int64_t, int64_t, optional<GroupError>, vector<string>, vector<PartitionStatus>>
        ::are(&T::name, &T::filter, &T::change_stream, &T::lag, &T::lag_capped, &T::oldest_unread, &T::stopped,
        &T::parked, &T::dead_letters, &T::last_error, &T::members, &T::partitions))
    FIELDS(BackendTraits, Fields<bool, bool, bool, size_t>
        ::are(&T::single_writer, &T::plain_appends, &T::read_only, &T::connections))
    FIELDS(Limits, Fields<size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t>
        ::are(&T::record_bytes, &T::attribute_bytes, &T::batch_members, &T::batch_bytes, &T::version_bytes,
        &T::json_depth, &T::page_entries, &T::page_bytes))
    FIELDS(StreamIdentity, Fields<string_view, string_view, string_view>::are(&T::account, &T::table, &T::label))
    FIELDS(PageSize, Fields<size_t, size_t>::are(&T::entries, &T::bytes))
    FIELDS(Allocation, Fields<T::Verdict, int64_t>::are(&T::verdict, &T::head))
    FIELDS(Uuid, Fields<std::array<char, 16>>::are(&T::bytes))
    FIELDS(Change, Fields<int64_t, bool, ChangeType, string, int64_t, string, string, int64_t, Uuid, Timestamp, Tags,
        Headers, bool, bool, string, string, FeedCursor>
        ::are(&T::version, &T::ends_version, &T::type, &T::stream, &T::seq, &T::kind, &T::key, &T::document_version,
        &T::id, &T::created_at, &T::tags, &T::headers, &T::deleted, &T::erased, &T::encoding, &T::bytes, &T::cursor))
    FIELDS(FeedFilter, Fields<string, vector<string>, vector<ChangeType>>::are(&T::prefix, &T::kinds, &T::types))
    FIELDS(ErasureNotice, Fields<ErasureTarget, string, string, string, int64_t, Timestamp, bool, std::map<string,
        int64_t>, string, string>
        ::are(&T::target, &T::kind, &T::name, &T::name_digest, &T::seq, &T::through, &T::forget_names, &T::sites,
        &T::table, &T::within))
    FIELDS(FeedOptions, Fields<int64_t, optional<size_t>, FeedFilter, bool>
        ::are(&T::limit, &T::max_bytes, &T::filter, &T::accept_loss))
    FIELDS(FeedPage, Fields<vector<Change>, FeedCursor, bool, vector<Loss>>
        ::are(&T::changes, &T::cursor, &T::caught_up, &T::losses))
    FIELDS(WaitOptions, Fields<Duration, std::stop_token, Duration>::are(&T::timeout, &T::stop, &T::poll_interval))
    FIELDS(HandoverNotice, Fields<string, string, Uuid, Uuid, int64_t>
        ::are(&T::kind, &T::name, &T::from, &T::to, &T::last))
    FIELDS(PendingWrite, Fields<T::Target, string, string, string, optional<size_t>, size_t, string, string,
        optional<Tags>, Headers, optional<bool>>
        ::are(&T::target, &T::ns, &T::kind, &T::name, &T::member, &T::index, &T::encoding, &T::content, &T::tags,
        &T::headers, &T::embed))
    FIELDS(KindHooks, Fields<std::function<void(PendingWrite&)>, std::function<void(const Document& current,
        PendingWrite&)>, std::function<void(const Uuid& id, const PendingWrite&)>, bool>
        ::are(&T::prepare_create, &T::prepare_update, &T::after_create, &T::reserved))
    FIELDS(Embedder, Fields<std::function<vector<vector<float>>(std::span<const string_view> texts)>, size_t>
        ::are(&T::embed, &T::text_bytes_max))
    FIELDS(OperationReport, Fields<string_view, Duration, size_t, size_t, optional<Errc>>
        ::are(&T::name, &T::duration, &T::bytes, &T::group_size, &T::error))
    FIELDS(EngineOptions, Fields<Duration, Limits, Duration, size_t, size_t, Duration, std::map<string, KindHooks,
        std::less<>>, std::function<void(const PendingWrite&)>, std::map<string, Embedder, std::less<>>,
        std::function<void(const string& kind, const Uuid& id)>, std::function<void(const Error&)>,
        std::function<void(const OperationReport&)>>
        ::are(&T::timeout, &T::limits, &T::receipt_lifetime, &T::group_calls_max, &T::group_bytes_max,
        &T::group_lock_wait, &T::kinds, &T::screen, &T::embedders, &T::on_change, &T::on_effect_error, &T::observer))
    FIELDS(Fence, Fields<string, string, int64_t, optional<Uuid>, optional<string>>
        ::are(&T::kind, &T::key, &T::version, &T::id, &T::live_until))
    FIELDS(AppendOptions, Fields<optional<int64_t>, string, Tags, Headers, optional<Fence>, optional<vector<Fence>>,
        optional<Lease>, bool, optional<string>, optional<string>>
        ::are(&T::expected_seq, &T::kind, &T::tags, &T::headers, &T::fence, &T::fences, &T::lease, &T::embed,
        &T::embedding_model, &T::idempotency_key))
    FIELDS(WriteOptions, Fields<optional<Tags>, optional<Fence>, optional<vector<Fence>>, optional<Lease>,
        optional<bool>>
        ::are(&T::tags, &T::fence, &T::fences, &T::lease, &T::embed))
    FIELDS(RemoveOptions, Fields<optional<int64_t>, optional<Fence>, optional<vector<Fence>>, optional<Lease>>
        ::are(&T::expected_version, &T::fence, &T::fences, &T::lease))
    FIELDS(ReadOptions, Fields<optional<int64_t>, int64_t, optional<size_t>, bool>
        ::are(&T::after, &T::limit, &T::max_bytes, &T::accept_loss))
    FIELDS(ReadBackwardsOptions, Fields<optional<int64_t>, int64_t, optional<size_t>>
        ::are(&T::before, &T::limit, &T::max_bytes))
    FIELDS(ListOptions, Fields<string, optional<string>, int64_t>::are(&T::prefix, &T::after, &T::limit))
    FIELDS(StatOptions, Fields<bool>::are(&T::recount))
    FIELDS(SimilarOptions, Fields<optional<string>>::are(&T::model))
    FIELDS(SecretMatch, Fields<string_view, size_t, size_t, string>::are(&T::detector, &T::offset, &T::size, &T::mask))
    FIELDS(Receipt, Fields<int64_t, Uuid, Timestamp>::are(&T::seq, &T::id, &T::created_at))
    FIELDS(DocumentReceipt, Fields<Uuid, int64_t, Timestamp>::are(&T::id, &T::version, &T::updated_at))
    FIELDS(MemberReceipt, Fields<int64_t, Uuid, int64_t, Timestamp>::are(&T::seq, &T::id, &T::version, &T::written_at))
    FIELDS(BatchReceipt, Fields<vector<MemberReceipt>, bool>::are(&T::members, &T::replayed))
    FIELDS(Entry<Json>, Fields<int64_t, Uuid, Timestamp, string, string, Tags, Headers, bool, Json>
        ::are(&T::seq, &T::id, &T::created_at, &T::kind, &T::encoding, &T::tags, &T::headers, &T::erased, &T::record))
    FIELDS(Loss, Fields<string, int64_t, int64_t, bool>::are(&T::stream, &T::first_seq, &T::last_seq, &T::forgotten))
    FIELDS(Page<Json>, Fields<vector<Entry<Json>>, int64_t, int64_t, optional<int64_t>, optional<int64_t>,
        optional<Loss>>
        ::are(&T::entries, &T::head_seq, &T::floor_seq, &T::next_after, &T::next_before, &T::loss))
    FIELDS(StreamStat, Fields<int64_t, int64_t, int64_t, int64_t>
        ::are(&T::head_seq, &T::count, &T::floor_seq, &T::bytes))
    FIELDS(StreamInfo, Fields<string, int64_t, int64_t>::are(&T::stream, &T::head_seq, &T::floor_seq))
    FIELDS(StreamList, Fields<vector<StreamInfo>, optional<string>>::are(&T::streams, &T::next_after))
    FIELDS(Document, Fields<string, string, Uuid, int64_t, Timestamp, Timestamp, Tags, Json>
        ::are(&T::kind, &T::key, &T::id, &T::version, &T::created_at, &T::updated_at, &T::tags, &T::doc))
    FIELDS(DocumentList, Fields<vector<Document>, optional<string>>::are(&T::documents, &T::next_after))
    FIELDS(Annotation, Fields<int64_t, Json>::are(&T::version, &T::value))
    FIELDS(Lease, Fields<string, string, int64_t, Timestamp>::are(&T::name, &T::holder, &T::token, &T::expires_at))
    FIELDS(Match, Fields<string, int64_t, string, string, Uuid, double>
        ::are(&T::stream, &T::seq, &T::kind, &T::key, &T::id, &T::similarity))
    FIELDS(Encoded, Fields<string, string, string>::are(&T::bytes, &T::encoding, &T::kind))
    FIELDS(ChunkInfo, Fields<Uuid, string, bool, int64_t>::are(&T::site, &T::ns, &T::is_final, &T::rows))
    FIELDS(ExportOptions, Fields<Watermark, optional<int64_t>, SiteFilter, size_t, optional<size_t>, Compression, bool>
        ::are(&T::since, &T::until, &T::sites, &T::chunk_bytes, &T::max_window_bytes, &T::compression, &T::accept_loss))
    FIELDS(WindowEnd, Fields<Watermark, bool>::are(&T::watermark, &T::window_capped))
    FIELDS(Chunk, Fields<string, int64_t, int64_t, optional<ExportCursor>, optional<WindowEnd>>
        ::are(&T::bytes, &T::rows, &T::window_bytes, &T::next, &T::end))
    FIELDS(ReplicaOptions, Fields<string, bool, Duration>
        ::are(&T::allowed_prefix, &T::accept_loss, &T::staging_lifetime))
    FIELDS(Applied, Fields<Watermark, int64_t, int64_t, vector<Loss>, bool>
        ::are(&T::checkpoint, &T::versions, &T::rows, &T::losses, &T::is_final))
    FIELDS(SiteResetOptions, Fields<bool>::are(&T::follow_original))
    FIELDS(SyncReport, Fields<Watermark, int64_t, int64_t, int64_t, int64_t, int64_t, vector<Loss>, string, bool>
        ::are(&T::checkpoint, &T::goal, &T::versions, &T::rows, &T::chunks, &T::bytes, &T::losses, &T::hold,
        &T::acknowledged))
    FIELDS(SyncOptions, Fields<string, bool, optional<SiteFilter>, size_t, size_t, string, bool,
        std::function<void(const SyncReport&)>>
        ::are(&T::allowed_prefix, &T::accept_loss, &T::sites, &T::chunk_bytes, &T::max_window_bytes, &T::hold,
        &T::register_hold, &T::on_progress))
    FIELDS(SiteFilter, Fields<T::Mode, Uuid>::are(&T::mode, &T::site))
    FIELDS(Truncation, Fields<int64_t, int64_t, int64_t>::are(&T::removed, &T::floor_seq, &T::head_seq))
    FIELDS(RetentionPolicy, Fields<string, optional<Duration>, optional<int64_t>, optional<int64_t>, optional<Duration>>
        ::are(&T::prefix, &T::max_age, &T::max_entries, &T::max_bytes, &T::forget_after))
    FIELDS(ByteCap, Fields<optional<int64_t>, optional<int64_t>>::are(&T::refuse_above, &T::drop_oldest_above))
    FIELDS(HistoryPolicy, Fields<optional<Duration>, optional<Duration>>::are(&T::superseded, &T::delete_markers))
    FIELDS(Hold, Fields<Holder, string, optional<Duration>, int64_t, int64_t, optional<Timestamp>>
        ::are(&T::holder, &T::name, &T::time_limit, &T::version, &T::behind, &T::acknowledged_at))
    FIELDS(Budget, Fields<int64_t, Duration>::are(&T::rows, &T::time))
    FIELDS(Maintenance, Fields<bool, int64_t, int64_t, int64_t, int64_t, int64_t, std::set<string>>
        ::are(&T::more, &T::entries_removed, &T::names_forgotten, &T::expired, &T::feed_rows_removed, &T::erasure_steps,
        &T::held_by))
    FIELDS(EraseOptions, Fields<bool>::are(&T::forget_name))
    FIELDS(Erased, Fields<bool, bool>::are(&T::found, &T::finished))
    FIELDS(Problem, Fields<Damage, string, string, string, string, int64_t, string>
        ::are(&T::damage, &T::ns, &T::type, &T::kind, &T::name, &T::seq, &T::message))
    FIELDS(VerifyReport, Fields<int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, vector<Problem>>
        ::are(&T::namespaces, &T::heads, &T::entries, &T::bytes, &T::feed_rows, &T::problem_count, &T::problems))
    FIELDS(VerifyOptions, Fields<size_t, size_t, std::function<void(const VerifyReport&)>>
        ::are(&T::problems_max, &T::heads_per_pass, &T::on_progress))
    FIELDS(DynamoDbOptions, Fields<string, string, size_t, Duration, Duration>
        ::are(&T::region, &T::partition, &T::shards, &T::retention, &T::iterator_lifetime))
    FIELDS(DynamoDbResponse, Fields<int, string>::are(&T::status, &T::body))
    // clang-format on
}

}  // namespace released
