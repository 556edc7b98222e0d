// Export, apply, sync and sites.

#include <chrono>

#include <weir/replication.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

static_assert(weir::chunk_bytes_min == 4096 && weir::chunk_bytes_max == 32 << 20 && weir::chunk_header_bytes == 24);

template <class Backend>
void windows(const Database<Backend>& db) {
    const Database<Backend> elsewhere{db.dbms};
    const weir::Scope<Backend> source = db.open();
    const weir::Scope<Backend> target = elsewhere.open();
    for (int i = 0; i < 4; ++i) source.append("pump", std::string(3'000, 'x'));
    const weir::Uuid site = weir::Site{source}.id();
    const weir::Exporter exporter{source};
    const weir::Replica replica{target, site, {.allowed_prefix = "pump", .accept_loss = false, .staging_lifetime = 1h}};
    const weir::ExportOptions options{.since = replica.checkpoint(),
                                      .until = 3,
                                      .sites = weir::SiteFilter::only(site),
                                      .chunk_bytes = weir::chunk_bytes_min,
                                      .max_window_bytes = 1 << 20,
                                      .compression = weir::has_zstd ? weir::Compression::zstd : weir::Compression::none,
                                      .accept_loss = true};

    weir::Chunk chunk = exporter.first(options);
    const weir::ChunkInfo info = weir::inspect_chunk(chunk.bytes);
    CHECK(info.site == site && info.ns == "shop" && !info.is_final && info.rows == chunk.rows);
    CHECK(weir::chunk_size(chunk.bytes.substr(0, weir::chunk_header_bytes)) == chunk.bytes.size());
    weir::Applied applied = replica.apply(chunk.bytes);
    int chunks = 1;
    for (; chunk.next; ++chunks) {
        const weir::ExportCursor cursor = weir::ExportCursor::parse(chunk.next->to_string());
        CHECK(cursor == *chunk.next && prints(cursor, weir::to_string(cursor)));
        chunk = exporter.next(cursor);
        applied = replica.apply(chunk.bytes);
    }
    const weir::Watermark mark = chunk.end.value().watermark;
    CHECK(applied.is_final && applied.checkpoint.version() == 3 && mark.version() == 3 && !chunk.end->window_capped);
    CHECK(weir::Watermark::parse(mark.to_string()) == mark && prints(mark, weir::to_string(mark)));
    CHECK(target.stat("pump").count == 3 && count(exporter.window(options)) == chunks);
    CHECK(exporter.first({weir::Watermark{3}}).rows == 1);
    replica.forget_checkpoint();
    CHECK(replica.checkpoint() == weir::Watermark{});
}

template <class Backend>
void sites(const Database<Backend>& db) {
    const Database<weir::Sqlite> file{Dbms::sqlite};
    const weir::Scope<Backend> source = db.open();
    const weir::Scope<weir::Sqlite> target = file.open();
    const weir::Site here{source};
    const weir::Site there{target};
    source.append("pump", 1);
    source.create("k", "pump", 1);
    std::int64_t progress = 0;
    const weir::SyncOptions options{.allowed_prefix = "pump",
                                    .sites = weir::SiteFilter::all_but(there.id()),
                                    .chunk_bytes = 8192,
                                    .max_window_bytes = 1 << 20,
                                    .hold = "central",
                                    .register_hold = true,
                                    .on_progress = [&](const weir::SyncReport& so_far) { progress = so_far.rows; }};
    const weir::SyncReport report = weir::sync(source, target, options);
    CHECK(report.rows == 2 && report.versions == 2 && report.goal == 2 && progress == 2 && report.losses.empty());
    CHECK(report.checkpoint.consistent() && report.acknowledged && report.hold == "central");
    CHECK(there.writer("pump") == here.id() && here.writer("k", "pump") == here.id() && !here.writer("none"));
    REFUSED(foreign_writer, target.append("pump", 2));

    here.hand_over("pump", there.id());
    here.hand_over("k", "pump", there.id());
    weir::sync(source, target, options);
    CHECK(target.append("pump", 2).seq == 2 && weir::sync(target, source).rows == 1);
    const weir::FeedPage page = weir::Feed{source}.read({}, {.filter = {.types = {weir::ChangeType::notice}}});
    const weir::HandoverNotice notice = weir::HandoverNotice::parse(page.changes.at(0).bytes);
    CHECK(notice == weir::HandoverNotice{"", "pump", here.id(), there.id(), 1});
    CHECK(weir::HandoverNotice::parse(notice.to_string()) == notice);
    here.take_over("pump");
    here.take_over("k", "pump");
    CHECK(source.append("pump", 3).seq == 3 && here.writer("k", "pump") == here.id());

    const weir::Uuid before = here.id();
    const weir::Uuid after = here.reset({.follow_original = false});
    CHECK(after != before && here.id() == after);
}

void check_replication() {
    EVERYWHERE(windows);
    EVERYWHERE(sites);
}

}  // namespace released
