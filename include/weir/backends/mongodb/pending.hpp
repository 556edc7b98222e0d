#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/entries.hpp>
#include <weir/storage/workspace.hpp>

// A commit leaves its rows of the feed in pieces, which share the start of their keys. Only the last piece has a
// ticket, and names the first. The server draws the ticket while the transaction holds its heads.

namespace weir::detail::mongodb {

struct PendingRow {
    bool starts_version = false;
    Origin origin{};
    std::int64_t head_id = 0;
    SeqRange range{};
};

inline constexpr std::size_t piece_rows_max = 500;

inline std::vector<PendingRow> rows_in(View piece) {
    std::vector<PendingRow> rows;
    for (ByteReader in{piece["rows"].text(), "a commit that waits for its version"}; !in.done();)
        rows.push_back(
            {in.number() != 0, {std::string{in.text()}, in.number()}, in.number(), {in.number(), in.number()}});
    return rows;
}

/// The pieces of one transaction in one namespace.
class PendingCommit {
public:
    /// Of a transaction that has only this call.
    explicit PendingCommit(std::string_view ns)
        : ns_{ns}, stem_{key_of(Sort::pending, ns, random_int64(), random_int64())} {}

    /// Of a lent one. Any handle or engine may have written in it before, so its pieces are kept under its session's
    /// id.
    PendingCommit(Link& link, std::string_view ns)
        : ns_{ns},
          stem_{key_of(Sort::pending, ns) +
                to_hex(View{*mongoc_client_session_get_lsid(link.session())}["id"].text())} {
        std::vector<PendingRow> rows;
        link.find({ns, keys_between(stem_, key(highest)), "_id_", by_key(true), 1}, [&](View piece) {
            count_ = number_in(piece["_id"].text(), 2);
            first_ = piece["first"].text();
            bytes_ = static_cast<std::size_t>(piece["bytes"].integer());
            rows = rows_in(piece);
            return true;
        });
        if (rows.empty() || is_committed(link.outside(), rows.back())) {
            first_.clear();
            bytes_ = 0;
        } else {
            is_open_ = rows.back().origin.site.empty();
        }
    }

    /// Of the version that earlier calls began.
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    /// Takes the ticket from the piece of the call before.
    void supersede(Statements& updates) const {
        if (!first_.empty()) updates.update(ns_, key_is(key(count_)), Bson{{"$unset", Bson{{"ticket", 1}}}});
    }

    /// Adds this namespace's versions. With `as_one`, those of this site continue one another.
    void insert(Statements& inserts, const std::vector<StagedVersion>& versions, bool as_one) {
        if (first_.empty()) first_ = key(count_ + 1);
        ByteWriter out;
        std::size_t rows = 0;
        const auto piece = [&] {
            return Bson{{"_id", key(++count_)}, {"ns", ns_}, {"rows", Bytes{std::exchange(out, {}).bytes()}}};
        };
        for (const StagedVersion& version : versions) {
            if (version.ns != ns_) continue;
            const bool is_local = version.origin.site.empty();
            bool starts = !(std::exchange(is_open_, as_one && is_local) && is_local);
            bytes_ += is_local ? version.bytes : 0;
            for (const StagedRun& run : version.runs) {
                if (rows > 0 && rows % piece_rows_max == 0) inserts.add(piece());
                ++rows;
                out.number(std::exchange(starts, false) ? 1 : 0)
                    .text(version.origin.site)
                    .number(version.origin.version);
                out.number(run.lock->slot.head.id).number(run.first_seq).number(run.first_seq + (run.count - 1));
            }
        }
        inserts.add(piece().add("first", first_).add("bytes", bytes_).add("ticket", Tick{}));
    }

private:
    [[nodiscard]] std::string key(std::int64_t count) const { return stem_ + number_text(count); }

    /// The driver does not tell one transaction of a session from the next. But others see an earlier one's piece or,
    /// if that was numbered since our snapshot, its entries. If even their head is gone, `supersede` meets a conflict.
    [[nodiscard]] bool is_committed(Link others, const PendingRow& last) const {
        others.read_newest();
        bool is_seen = false;
        others.find({.ns = ns_, .filter = key_is(key(count_)), .fields = {{"_id", 1}}},
                    [&](View) { return is_seen = true; });
        if (is_seen) return true;
        const auto heads = heads_with(others, ns_, {last.head_id});
        return !heads.empty() && heads.begin()->second.head.seq >= last.range.last;
    }

    std::string_view ns_;
    std::string stem_;
    std::string first_;
    std::int64_t count_ = 0;
    std::size_t bytes_ = 0;
    bool is_open_ = false;  // its last row is of a version that this site's writes continue
};

}  // namespace weir::detail::mongodb
