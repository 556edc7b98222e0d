#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <weir/backends/sql/feed_reads.hpp>
#include <weir/backends/sqlite/backend.hpp>
#include <weir/backends/sqlite/surveys.hpp>

namespace weir::detail::sqlite {

/// The operations that SQLite does its own way. Its one write lock holds every key, present or absent, and its one
/// writer numbers each version at once.
class Connection final : public Surveys {
public:
    using Surveys::Surveys;

    void lock(Workspace& workspace) {
        static constexpr sql::Statement load{
            "SELECT @{head h} FROM @heads h WHERE ns = $1 AND space = $2 AND kind = $3 AND name = $4"};
        static constexpr sql::Statement load_with_last{
            "SELECT @{head h}, @{entry e} FROM @heads h @[entries e: e.head = h.id AND e.seq = h.seq] "
            "WHERE h.ns = $1 AND h.space = $2 AND h.kind = $3 AND h.name = $4"};
        static constexpr sql::Statement meta{"SELECT max(format), max(oldest_reader), max(oldest_writer) FROM @meta"};
        run(meta, {}, [](const Row& row) {
            sql::require_writable_meta(row, 0);
            return false;
        });
        for (HeldLock* held : workspace.wanted()) {
            const Address& at = *held->address;
            run(held->load_last ? load_with_last : load, {held->ns, at.space, at.kind, at.name}, [&](const Row& row) {
                sql::load_lock(workspace, *held, row, 0);
                return false;
            });
            held->taken = true;
        }
        if (const auto open = open_version(workspace.locks.begin()->second.ns))
            workspace.lent_bytes = static_cast<std::size_t>(open->bytes);
        workspace.now = system_now();
    }

    void write(Workspace& workspace) {
        static constexpr sql::Statement insert{
            "INSERT OR FAIL INTO @entries (head, seq, id, created_at, version, state, kind, encoding, attributes, "
            "vectors, payload, receipt) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"};
        admit(sql::Pass::write);
        for (auto& [key, held] : workspace.locks) {
            if (held.slot.changed && held.slot.exists) write_head(held);
        }
        for (const StagedEntry& entry : workspace.entries) {
            const EntryHeader header = entry.stored_header();
            const Content* content = entry.content;
            run(insert, {entry.lock->slot.head.id, header.seq, sql::Bytes{header.id.view()},
                         to_micros(header.created_at), header.version, static_cast<std::int64_t>(header.state),
                         content->kind, content->encoding, sql::Bytes{content->attributes},
                         sql::Bytes{content->vectors}, sql::Bytes{content->payload}, entry.receipt_id()});
        }
        write_versions(workspace);
    }

    FeedState number_feed(const NumberFeed& operation) {
        const std::optional<OpenVersion> open = open_version(operation.ns);
        FeedState state;
        run(sql::feed_end, {operation.ns, open ? open->version - 1 : seq_max}, [&](const Row& row) {
            state = sql::feed_state_at(row);
            return false;
        });
        return state;
    }

    void read_ranges(const ReadRanges& operation, const OnRow& on_row) {
        static constexpr sql::Statement range{
            "SELECT $1, @{entry e}, CASE WHEN $5 = 1 THEN vectors END FROM @entries e "
            "WHERE head = $2 AND seq BETWEEN $3 AND $4 ORDER BY seq"};
        static const std::string sifted_text = fmt::format(
            "SELECT $1, seq, id, created_at, version, state, kind, encoding, CASE WHEN {0} THEN attributes END, "
            "CASE WHEN {0} THEN payload END, CASE WHEN $5 = 1 AND {0} THEN vectors END FROM @entries "
            "WHERE head = $2 AND seq BETWEEN $3 AND $4 ORDER BY seq",
            "instr($6, ',' || lower(hex(kind)) || ',')");
        static const sql::Statement sifted{sifted_text};
        std::string kinds = ",";
        for (const std::string& kind : operation.kinds) kinds += to_hex(kind) + ',';
        bool wanted = true;
        const OnRow forward = [&](const Row& row) { return wanted = on_row(row); };
        in_one_snapshot([&] {
            for (std::size_t i = 0; wanted && i < operation.ranges.size(); ++i) {
                const auto& [head_id, seqs, by_kind] = operation.ranges[i];
                run(by_kind ? sifted : range,
                    {i, head_id, seqs.first, seqs.last, std::int64_t{operation.with_vectors ? 1 : 0}, kinds}, forward);
            }
        });
    }

    void read_together(const ReadNewest& operation, std::size_t /*bytes_max*/, const OnRow& on_row) {
        static constexpr sql::Statement newest{
            "SELECT @{entry e} FROM (SELECT 1) @[heads h: h.ns = $1 AND h.space = $2 AND h.kind = $3 AND h.name = $4] "
            "@[entries e: e.head = h.id AND e.seq = h.seq]"};
        bool wanted = true;
        const OnRow forward = [&](const Row& row) { return wanted = on_row(row); };
        in_one_snapshot([&] {
            for (auto at = operation.addresses.begin(); wanted && at != operation.addresses.end(); ++at)
                run(newest, {operation.ns, at->space, at->kind, at->name}, forward);
        });
    }

    void read_entries(bool backwards, sql::Params params, const OnRow& on_row) {
        static constexpr sql::Statement head{
            "SELECT @{head h} FROM @heads h WHERE ns = $1 AND space = $2 AND kind = $3 AND name = $4"};
        // The reader stops at its limit.
        static constexpr sql::Statement forward{
            "SELECT @{entry e}, CASE WHEN $3 THEN vectors END FROM @entries e WHERE head = $1 AND seq >= $2 "
            "ORDER BY seq"};
        static constexpr sql::Statement backward{
            "SELECT @{entry e}, CASE WHEN $3 THEN vectors END FROM @entries e WHERE head = $1 AND seq <= $2 "
            "ORDER BY seq DESC"};
        // The head's statement stays open, so the entries come from its snapshot.
        execute(head, params, [&](const Row& row) {
            if (on_row(row)) run(backwards ? backward : forward, {row.integer(0), params[4], params[6]}, on_row);
            return false;
        });
    }

    [[nodiscard]] const sql::Statement& census_statement() const {
        static const std::string text = sql::census_text("0");
        static const sql::Statement census{text};
        return census;
    }

    /// SQLite runs in this process, and its own clock has only milliseconds.
    Timestamp clock(const Row* /*page_row*/) { return system_now(); }

    Loan begin_loan(Duration /*idle_timeout*/) {
        begin(call().remaining());
        if (borrower_ == nullptr) borrower_ = std::make_shared<Connection>(nullptr, native(), prefix());
        return {&owned_session(), borrower_, native(), Sqlite::handle_name};
    }

    bool reclaim_space(std::size_t pages) {
        static constexpr sql::Statement mode{"PRAGMA auto_vacuum"};
        static constexpr sql::Statement free_pages{"PRAGMA freelist_count"};
        constexpr std::int64_t incremental = 2;
        if (integer(mode) != incremental || integer(free_pages) == 0) return false;
        sql::in_transaction(*this, call().remaining(), [&] {
            run_once(fmt::format("PRAGMA incremental_vacuum({})", std::clamp<std::size_t>(pages, 1, 1'000'000)));
            return true;
        });
        return integer(free_pages) > 0;
    }

    [[nodiscard]] sql::Words catalogue() {
        return ask(
            "SELECT lower(substr(name, length(:v1) + 1)) FROM sqlite_master WHERE type <> 'trigger' AND "
            "lower(substr(name, 1, length(:v1))) = :v1",
            {prefix()}, 1);
    }

    [[nodiscard]] bool has_own_table(std::string_view name) {
        static constexpr sql::Statement find{"SELECT 1 FROM sqlite_master WHERE type = 'table' AND lower(name) = $1"};
        return integer(find, {own_name(name)}).has_value();
    }

    void lock_schema() {}

private:
    /// While the outer statement is open, the inner ones need not each start a read transaction.
    template <class Reads>
    void in_one_snapshot(const Reads& reads) {
        static constexpr sql::Statement share_snapshot{"SELECT 1 FROM @meta"};
        run(share_snapshot, {}, [&](const Row&) {
            reads();
            return false;
        });
    }

    void write_head(HeldLock& held) {
        static constexpr sql::Statement update{
            "UPDATE OR FAIL @heads SET seq = $1, floor = $2, bytes = $3, trimmed = $4, site = $5, state = $6, "
            "expires_at = $7, largest = $8 WHERE id = $9"};
        static constexpr sql::Statement insert{
            "INSERT OR FAIL INTO @heads (seq, floor, bytes, trimmed, site, state, expires_at, largest, ns, space, "
            "kind, name) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"};
        Head& head = held.slot.head;
        const Address& at = *held.address;
        const sql::Bytes state{head.state};
        if (head.id != 0)
            return run(update, {head.seq, head.floor, head.bytes, head.trim, head.site, state, sql::expiry_of(head),
                                head.largest, head.id});
        run(insert, {head.seq, head.floor, head.bytes, head.trim, head.site, state, sql::expiry_of(head), head.largest,
                     held.ns, at.space, at.kind, at.name});
        head.id = inserted_rowid();
    }

    void write_versions(const Workspace& workspace) {
        static constexpr sql::Statement newest{"SELECT max(version) FROM @feed WHERE ns = $1"};
        static constexpr sql::Statement insert{
            "INSERT OR FAIL INTO @feed (ns, version, run, stamp, head, first_seq, last_seq, origin_site, "
            "origin_version) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"};
        std::map<std::string_view, std::int64_t> last_versions;
        std::vector<std::int64_t> stamps(workspace.versions.size());
        fill_random(stamps.data(), stamps.size() * sizeof(std::int64_t));
        auto stamp = stamps.begin();
        for (const auto& [ns, origin, runs, bytes] : workspace.versions) {
            const bool joins = lent() && origin.site.empty();
            OpenVersion open = (joins ? open_version(ns) : std::nullopt).value_or(OpenVersion{});
            const auto [last, first_time] = last_versions.try_emplace(ns);
            if (first_time) last->second = integer(newest, {ns}).value_or(0);
            // An append through the view may have come between, and nothing may land before it.
            if (open.version == 0 || open.version != last->second) open = {++last->second, *stamp++};
            for (const auto& [held, first_seq, count] : runs) {
                run(insert, {ns, open.version, open.runs++, open.stamp, held->slot.head.id, first_seq,
                             first_seq + (count - 1), origin.site, origin.version});
            }
            open.bytes += static_cast<std::int64_t>(bytes);
            if (joins) note_open_version(ns, open);
        }
    }

    std::shared_ptr<Connection> borrower_;
};

}  // namespace weir::detail::sqlite
