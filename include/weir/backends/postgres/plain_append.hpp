#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include <weir/backends/postgres/columns.hpp>
#include <weir/backends/sql/meta.hpp>

namespace weir::detail::postgres {

/// Moves the heads, and gives each one's id, its new number, its place `k` among the streams and the time. It mirrors
/// DenseAllocator, and leaves alone every stream that is not plainly acceptable, for the full plan to decide.
///
/// $1 is the namespace and $2 the lock timeout. For each stream, in order: $3 name, $4 entries, $5 their bytes,
/// $6 the expected head, $7 the largest entry's bytes.
inline std::string move_heads_text(bool is_group, bool has_expected, bool has_tags) {
    const std::string_view streams =
        is_group ? "unnest($3), unnest($4), unnest($5), unnest($6), unnest($7)" : "$3, $4, $5, $6, $7";
    const std::string_view expected_head =
        " AND coalesce(w.head = (SELECT coalesce(max(seq), 0) FROM (SELECT seq FROM @heads "
        "WHERE ns = $1 AND space = @#stream AND kind = '' AND name = w.name FOR UPDATE) held), true)";
    // A stream that was absent may have been created since.
    const std::string_view expected_new =
        is_group ? " AND $6[width_bucket(h.name, $3)] IS DISTINCT FROM 0" : " AND $6 IS DISTINCT FROM 0";
    const std::string_view unindexed =
        " AND NOT EXISTS (SELECT FROM @heads WHERE ns = $1 AND space = @#tag_index AND kind = 'prefix')";
    return fmt::format(
        "INSERT INTO @heads AS h (ns, space, kind, name, seq, floor, bytes, largest, trimmed, site, state) "
        "SELECT $1, @#stream, '', w.name, w.count, 1, w.size, w.largest, 0, '', '' "
        "FROM (SELECT {}) w(name, count, size, head, largest) "
        "WHERE (SELECT set_config('lock_timeout', $2, true) IS NOT NULL AND "
        "EXISTS (SELECT FROM @meta WHERE oldest_writer <= {}) AND "
        "NOT EXISTS (SELECT FROM @heads WHERE ns = $1 AND space = @#quota AND kind = '' AND name = ''){}){} "
        "ON CONFLICT (ns, space, kind, name) DO UPDATE SET seq = h.seq + excluded.seq, "
        "bytes = h.bytes + excluded.bytes, largest = greatest(h.largest, excluded.largest) "
        "WHERE h.site = '' AND h.seq <= 9223372036854775807 - excluded.seq{} "
        "RETURNING id, seq, {} AS k, (date_part('epoch', clock_timestamp()) * 1000000)::bigint AS now",
        streams, current_format.version, has_tags ? unindexed : "", has_expected ? expected_head : "",
        has_expected ? expected_new : "", is_group ? "width_bucket(name, $3)::bigint" : "1");
}

/// Stores one entry, whose columns are $8 to $13.
inline constexpr std::string_view store_one_text =
    "stored AS (INSERT INTO @entries (head, seq, created_at, version, state, id, kind, encoding, attributes, vectors, "
    "payload) SELECT id, seq, now, 0, 0, $8, $9, $10, $11, $12, $13 FROM moved), "
    "queued AS (INSERT INTO @pending (ticket, origin_version, ns, origin_site, runs) "
    "SELECT nextval('@tickets'), 0, $1, '', ARRAY[id, seq, seq] FROM moved)";

/// Stores many. For each entry: $8 to $13 its columns, $14 its stream's place, $15 its number above the old head.
/// For each call: $16 its stream's place, $17 and $18 its first and last number above the old head.
/// The calls share one ticket, drawn once all heads are locked.
/// Each finds its head by a binary search: a join might be planned as a scan of one list for each row of the other.
inline constexpr std::string_view store_many_text =
    "taken AS (SELECT array_agg(k) AS ks, array_agg(id) AS ids, array_agg(seq - $4[k]) AS olds, max(now) AS now "
    "FROM (SELECT * FROM moved ORDER BY k) sorted), "
    "stored AS (INSERT INTO @entries (head, seq, created_at, version, state, id, kind, encoding, attributes, vectors, "
    "payload) SELECT ids[width_bucket(k, ks)], olds[width_bucket(k, ks)] + n, now, 0, 0, id, kind, encoding, "
    "attributes, vectors, payload FROM (SELECT *, unnest($8) AS id, unnest($9) AS kind, unnest($10) AS encoding, "
    "unnest($11) AS attributes, unnest($12) AS vectors, unnest($13) AS payload, unnest($14) AS k, unnest($15) AS n "
    "FROM taken) e WHERE ks[width_bucket(k, ks)] = k), "
    "calls AS MATERIALIZED (SELECT ARRAY(SELECT unnest(ARRAY[ids[p], olds[p] + first_n, olds[p] + last_n]) "
    "FROM (SELECT unnest($16) AS k, unnest($17) AS first_n, unnest($18) AS last_n) c, "
    "LATERAL (SELECT width_bucket(k, ks) AS p) placed WHERE ks[p] = k) AS runs FROM taken WHERE ks IS NOT NULL), "
    "queued AS (INSERT INTO @pending (ticket, commits, origin_version, ns, origin_site, runs) "
    "SELECT nextval('@tickets'), cardinality(runs) / 3, 0, $1, '', runs FROM calls)";

/// The statement that stores one namespace's plain appends. The server spends most of a small append on starting
/// the statement, so a lone entry and appends with no `expected_seq` get shorter texts.
inline std::string plain_append_text(bool is_group, bool has_expected, bool has_tags) {
    return fmt::format("WITH moved AS ({}), {} SELECT k, seq, now, (SELECT @followed()) FROM moved",
                       move_heads_text(is_group, has_expected, has_tags), is_group ? store_many_text : store_one_text);
}

inline const sql::Statement& plain_append_statement(bool is_group, bool has_expected, bool has_tags) {
    struct Forms {
        std::array<std::string, 8> texts{};
        std::array<sql::Statement, 8> statements{};

        Forms() {
            for (unsigned form = 0; form < texts.size(); ++form) {
                texts[form] = plain_append_text((form & 4U) != 0, (form & 2U) != 0, (form & 1U) != 0);
                statements[form] = {texts[form]};
            }
        }
    };
    static const Forms forms;
    return forms.statements[(is_group ? 4U : 0U) + (has_expected ? 2U : 0U) + (has_tags ? 1U : 0U)];
}

/// The plain appends of one namespace within one commit.
class PlainAppends {
public:
    explicit PlainAppends(std::string_view ns) : ns_{ns} {}

    [[nodiscard]] std::string_view ns() const { return ns_; }
    [[nodiscard]] bool has_listeners() const { return has_listeners_; }

    /// Appends come sorted by stream. Those to one stream move its head together, up to the first whose `expected_seq`
    /// does not follow from that of the first.
    void add(PlainAppend& append, std::size_t place) {
        if (streams_.empty() || streams_.back().calls.front()->stream != append.stream) streams_.emplace_back();
        Stream& stream = streams_.back();
        if (!stream.calls.empty() && append.expected_seq) {
            const std::optional<std::int64_t> first = stream.calls.front()->expected_seq;
            stream.closed = stream.closed || *append.expected_seq < 1 || first != *append.expected_seq - stream.count;
        }
        if (stream.closed) return;
        stream.calls.push_back(&append);
        runs_.push_back({place, static_cast<std::int64_t>(streams_.size()), stream.count + 1,
                         stream.count + static_cast<std::int64_t>(append.contents.size())});
        stream.count += static_cast<std::int64_t>(append.contents.size());
        entries_ += append.contents.size();
        has_expected_ = has_expected_ || append.expected_seq.has_value();
        for (const Content& content : append.contents) {
            has_tags_ = has_tags_ || has_tags(content.attributes);
            stream.bytes += content.size();
            stream.largest = std::max(stream.largest, content.size());
        }
    }

    /// Calls `queue(statement, parameters, on_row)`.
    template <class Queue>
    void send(const std::string& lock_timeout, Queue&& queue) {
        // A statement of its own, so that the next one's snapshot is taken with the lock held.
        static constexpr sql::Statement await_tag_index{
            "SELECT pg_advisory_xact_lock_shared(hashtextextended('@' || 'queue/' || $1 || '//', @#tag_index)) "
            "WHERE set_config('lock_timeout', $2, true) IS NOT NULL"};
        if (has_tags_) queue(await_tag_index, {ns_, lock_timeout}, [](const Row& /*row*/) { return true; });
        const sql::Statement& statement = plain_append_statement(entries_ > 1, has_expected_, has_tags_);
        const auto on_row = [this](const Row& row) {
            streams_.at(static_cast<std::size_t>(row.integer(0) - 1)).new_head = row.integer(1);
            now_ = std::max(now_, from_micros(row.integer(2)));
            has_listeners_ = row.integer(3) != 0;
            return true;
        };
        if (entries_ > 1)
            return send_group(lock_timeout,
                              [&](std::initializer_list<sql::Param> params) { queue(statement, params, on_row); });
        const PlainAppend& only = *streams_.front().calls.front();
        const Content& content = only.contents.front();
        queue(statement,
              {ns_, lock_timeout, only.stream, entries_, content.size(), expected_head(only), streams_.front().largest,
               sql::Bytes{only.ids.front().view()}, content.kind, content.encoding, sql::Bytes{content.attributes},
               sql::Bytes{content.vectors}, sql::Bytes{content.payload}},
              on_row);
    }

    /// Gives each append that was stored its numbers. Called once the commit is confirmed.
    void confirm() const {
        for (const Stream& stream : streams_) {
            if (stream.new_head == 0) continue;
            std::int64_t head = stream.new_head - stream.count;
            for (PlainAppend* call : stream.calls) {
                call->first_seq = head + 1;
                call->created_at = now_;
                head += static_cast<std::int64_t>(call->contents.size());
            }
        }
    }

private:
    struct Stream {
        std::vector<PlainAppend*> calls{};
        std::int64_t count = 0;
        std::size_t bytes = 0;
        std::size_t largest = 0;
        std::int64_t new_head = 0;
        bool closed = false;
    };

    /// One call's entries, by their numbers above the stream's old head.
    struct Run {
        std::size_t place = 0;  ///< In the commit, which is also its order in the feed.
        std::int64_t stream = 0;
        std::int64_t first = 0;
        std::int64_t last = 0;
    };

    static std::optional<std::int64_t> expected_head(const PlainAppend& append) {
        if (!append.expected_seq) return std::nullopt;
        return std::max<std::int64_t>(*append.expected_seq, 0) - 1;
    }

    template <class Queue>
    void send_group(const std::string& lock_timeout, Queue&& queue) {
        std::size_t bytes = 0;
        for (const Stream& stream : streams_) bytes += stream.bytes;
        ContentColumns c{entries_, bytes};
        Texts names;
        Integers counts, sizes, heads, largest, entry_places, entry_numbers, call_places, first_numbers, last_numbers;
        for (const Stream& stream : streams_) {
            names.add(stream.calls.front()->stream);
            counts.add(stream.count);
            sizes.add(static_cast<std::int64_t>(stream.bytes));
            heads.add(expected_head(*stream.calls.front()));
            largest.add(static_cast<std::int64_t>(stream.largest));
            std::int64_t number = 0;
            for (const PlainAppend* call : stream.calls) {
                for (std::size_t i = 0; i < call->contents.size(); ++i) {
                    c.add(call->ids[i], call->contents[i]);
                    entry_places.add(names.size());
                    entry_numbers.add(++number);
                }
            }
        }
        std::sort(runs_.begin(), runs_.end(), [](const Run& a, const Run& b) { return a.place < b.place; });
        for (const Run& run : runs_) {
            call_places.add(run.stream);
            first_numbers.add(run.first);
            last_numbers.add(run.last);
        }
        queue({ns_, lock_timeout, names.param(), counts.param(), sizes.param(), heads.param(), largest.param(),
               c.ids.param(), c.kinds.param(), c.encodings.param(), c.attributes.param(), c.vectors.param(),
               c.payloads.param(), entry_places.param(), entry_numbers.param(), call_places.param(),
               first_numbers.param(), last_numbers.param()});
    }

    std::string_view ns_;
    std::vector<Stream> streams_;
    std::vector<Run> runs_;
    std::size_t entries_ = 0;
    bool has_expected_ = false;
    bool has_tags_ = false;
    bool has_listeners_ = false;
    Timestamp now_;
};

/// A commit's appends by namespace, in the canonical lock order.
inline std::vector<PlainAppends> sort_plain_appends(const Commit& commit) {
    // Their places keep the calls to one stream in order. With clang, libstdc++ 12's stable_sort gives a warning.
    std::vector<std::size_t> order(commit.plans.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [plans = commit.plans](std::size_t a, std::size_t b) {
        return std::tie(plans[a]->ns, plans[a]->plain->stream, a) < std::tie(plans[b]->ns, plans[b]->plain->stream, b);
    });
    std::vector<PlainAppends> sorted;
    for (const std::size_t place : order) {
        const Plan* plan = commit.plans[place];
        if (sorted.empty() || sorted.back().ns() != plan->ns) sorted.emplace_back(plan->ns);
        sorted.back().add(*plan->plain, place);
    }
    return sorted;
}

}  // namespace weir::detail::postgres
