#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/changes/detail/table_changes.hpp>
#include <weir/changes/values.hpp>
#include <weir/core/detail/durations.hpp>
#include <weir/ledger/detail/bound_backend.hpp>
#include <weir/ledger/detail/request.hpp>

// Every change to a table or its stream locks the table's head exclusively, so it waits for the writes in progress,
// and each later write sees it.

namespace weir::detail {

inline constexpr std::size_t open_shards_max = 256;
inline constexpr std::size_t listed_shards_max = 10'000;

inline void validate_stream_options(const StreamOptions& options) {
    require(options.view <= StreamView::new_and_old_images, "the stream's view is unknown");
    require(options.shards >= 1, "a stream needs at least one shard");
    require_within(options.shards, open_shards_max, "open shards in a stream");
    require_positive(options.retention, "a stream's retention");
}

/// The work on one table's stream within one plan. Each step has a half that names locks and a half that stages.
class StreamEdit {
public:
    StreamEdit(const Draft& draft, std::string_view ns, Address table)
        : table_{std::move(table)},
          state_{TableState::decode(draft.at(table_).head.state)},
          id_{std::string{ns}, table_.name, stream_label(state_.label_millis)} {}

    [[nodiscard]] const TableState& state() const { return state_; }
    [[nodiscard]] const StreamId& id() const { return id_; }
    [[nodiscard]] const std::vector<std::string>& new_shards() const { return new_shards_; }

    /// Chooses the label and the shards of a new stream.
    void lock_opening(Timestamp now, std::size_t shards, std::vector<Lock>& locks) {
        state_.label_millis = std::max(to_micros(now) / 1'000, state_.label_millis + 1);
        id_.label = stream_label(state_.label_millis);
        locks.push_back({catalog_address(id_)});
        locks.push_back({shard_address(new_shards_.emplace_back(timed_shard_id(state_.label_millis, 0)))});
        lock_new_shards(new_shards_.back(), state_.label_millis, shards, locks);
    }

    void open(Draft& draft, const TableDefinition& table, const StreamOptions& options) {
        if (draft.at(catalog_address(id_)).exists) throw Error{Errc::conflict, "the new stream's label is taken"};
        StreamDescription stream{
            id_, table.id, table.keys, options.view, true, from_micros(state_.label_millis * 1'000), options.retention};
        open_children(draft, stream, {.last_hash = 0xFFFF'FFFFU}, draft.now());
        state_.streamed_table = table.id;
        state_.view = options.view;
        store(draft, stream);
    }

    void lock_closing(std::vector<Lock>& locks) const {
        locks.push_back({catalog_address(id_)});
        for (const auto& shard : state_.open_shards) locks.push_back({shard_address(shard.id)});
    }

    void close(Draft& draft) {
        StreamDescription stream = load(draft);
        for (ShardInfo& shard : stream.shards) {
            if (!shard.last_seq) close_shard(draft, shard);
        }
        stream.enabled = false;
        store(draft, stream);
    }

    void lock_splitting(Timestamp now, std::string_view parent, std::size_t children, std::vector<Lock>& locks) {
        std::string newest;
        bool is_open = false;
        for (const auto& shard : state_.open_shards) {
            // The newest shard is always open.
            newest = std::max(newest, shard.id);
            is_open = is_open || shard.id == parent;
        }
        if (!is_open) throw Error{Errc::not_found, "the table's stream has no such open shard", {{"missing", "shard"}}};
        require_within(state_.open_shards.size() - 1 + children, open_shards_max, "open shards in a stream");
        locks.push_back({catalog_address(id_)});
        locks.push_back({shard_address(parent)});
        lock_new_shards(std::move(newest), to_micros(now) / 1'000, children, locks);
    }

    void split(Draft& draft, std::string_view parent_id) {
        StreamDescription stream = load(draft);
        require_within(stream.shards.size() + new_shards_.size(), listed_shards_max, "shards in a stream");
        const auto parent = std::find_if(stream.shards.begin(), stream.shards.end(),
                                         [&](const ShardInfo& shard) { return shard.id == parent_id; });
        if (parent == stream.shards.end()) throw Error{Errc::corrupt, "a stream does not list one of its open shards"};
        const Timestamp closed_at = close_shard(draft, *parent);
        open_children(draft, stream, *parent, closed_at);
        store(draft, stream);
    }

private:
    static Timestamp close_shard(Draft& draft, ShardInfo& shard) {
        const Address address = shard_address(shard.id);
        ShardState state = ShardState::decode(draft.at(address).head.state);
        state.closed = true;
        state.changed_at = std::max(state.changed_at, draft.now());
        draft.set_state(address, state.encode());
        shard.last_seq = draft.at(address).head.seq;
        return state.changed_at;
    }

    void lock_new_shards(std::string newest, std::int64_t now_millis, std::size_t count, std::vector<Lock>& locks) {
        while (new_shards_.size() < count) {
            if (shard_ordinal(newest) >= shard_ordinal_max) {
                throw Error{Errc::exhausted, "the stream has used its last shard id"};
            }
            newest = next_shard_id(newest, now_millis);
            locks.push_back({shard_address(new_shards_.emplace_back(newest))});
        }
    }

    /// Shares the parent's hashes out evenly. The parent is a copy, because the list that holds it grows.
    void open_children(Draft& draft, StreamDescription& stream, ShardInfo parent, Timestamp now) const {
        const std::uint64_t width = std::uint64_t{parent.last_hash} - parent.first_hash + 1;
        require(width >= new_shards_.size(), "the shard serves too few keys to be split so often");
        const auto edge = [&](std::size_t child) { return parent.first_hash + (width * child / new_shards_.size()); };
        for (std::size_t child = 0; child < new_shards_.size(); ++child) {
            const Address address = shard_address(new_shards_[child]);
            if (draft.at(address).exists)
                throw Error{Errc::conflict, "a new shard's id is taken", {{"taken", "shard"}}};
            draft.set_state(address, ShardState{id_, parent.id, stream.view, false, now}.encode());
            stream.shards.push_back({address.name, parent.id, std::nullopt, static_cast<std::uint32_t>(edge(child)),
                                     static_cast<std::uint32_t>(edge(child + 1) - 1)});
        }
    }

    [[nodiscard]] StreamDescription load(const Draft& draft) const {
        return decode_stream(draft.at(catalog_address(id_)).head.state);
    }

    void store(Draft& draft, const StreamDescription& stream) {
        state_.open_shards.clear();
        for (const ShardInfo& shard : stream.shards) {
            if (!shard.last_seq) state_.open_shards.push_back({shard.last_hash, shard.id});
        }
        std::sort(state_.open_shards.begin(), state_.open_shards.end(),
                  [](const auto& left, const auto& right) { return left.last_hash < right.last_hash; });
        draft.set_state(catalog_address(id_), encode_stream(stream));
        state_.store_in(draft.edit(table_));
    }

    Address table_;
    TableState state_;
    StreamId id_;
    std::vector<std::string> new_shards_;
};

/// The two halves of a change to a table.
struct TableChange {
    std::string_view name{};
    std::function<void(const Draft&, StreamEdit&, std::vector<Lock>&)> lock{};
    std::function<void(Draft&, StreamEdit&)> stage{};
};

inline StreamEdit commit_table_change(const AnyPort& port, const Address& table, const TableChange& change,
                                      const Call& call) {
    std::optional<StreamEdit> edit;
    Plan plan{.name = change.name, .locks = {{table, LockMode::exclusive, true}}, .solo = true};
    plan.later_locks = [&](const Draft& draft, std::vector<Lock>& locks) {
        change.lock(draft, edit.emplace(draft, port.ns, table), locks);
    };
    plan.decide = [&](Draft& draft) { change.stage(draft, edit.value()); };
    // Another table may have drawn the same shard id in the same millisecond. Each attempt draws anew.
    constexpr int attempts_max = 64;
    for (int attempt = 1;; ++attempt) {
        try {
            port.commit(plan, call);
            return std::move(edit).value();
        } catch (const Error& error) {
            if (!error.details().contains("taken") || attempt == attempts_max) throw;
        }
    }
}

inline TableDefinition create_table(const AnyPort& port, std::string_view name, const TableOptions& options) {
    const Address address = table_address(name);
    const KeySchema keys{options.partition_key, options.sort_key};
    validate_key_schema(keys);
    require(options.item_bytes_max >= 1, "item_bytes_max must be at least 1");
    validate_json(options.metadata, port.limits().json_depth);
    if (options.stream) validate_stream_options(*options.stream);
    const TableSettings settings = first_settings(keys, options);
    const Call call = port.call();
    TableDefinition table{address.name, new_uuid(), keys, options.item_bytes_max, port.now(call)};
    const Content revision = table_revision(table, settings, port.limits());
    const auto lock = [&](const Draft& draft, StreamEdit& edit, std::vector<Lock>& locks) {
        if (draft.at(address).has_holder()) {
            throw Error{Errc::already_exists, fmt::format("the table '{}' exists", name), {{"table", address.name}}};
        }
        if (options.stream) edit.lock_opening(table.created_at, options.stream->shards, locks);
    };
    const auto stage = [&](Draft& draft, StreamEdit& edit) {
        draft.append(address, {.id = table.id, .created_at = draft.now(), .version = 1}, revision);
        if (options.stream) edit.open(draft, table, *options.stream);
        note_indexed(draft, address, settings.reindexed_in);
    };
    commit_table_change(port, address, {"create_table", lock, stage}, call);
    return table;
}

/// The items stay until housekeeping purges them, under an id that no table has any more.
inline void delete_table(const AnyPort& port, const TableDefinition& table) {
    const Address address = table_address(table.name);
    const auto lock = [&](const Draft& draft, StreamEdit& edit, std::vector<Lock>& locks) {
        writable_table(draft, address, table.id);
        if (edit.state().captures(table.id)) edit.lock_closing(locks);
    };
    const auto stage = [&](Draft& draft, StreamEdit& edit) {
        draft.append(address, next_revision(draft.at(address).last, draft.now(), EntryState::deleted), draft.keep({}));
        if (edit.state().captures(table.id)) edit.close(draft);
    };
    commit_table_change(port, address, {"delete_table", lock, stage}, port.call());
}

inline StreamId enable_table_stream(const AnyPort& port, const TableDefinition& table, const StreamOptions& options) {
    validate_stream_options(options);
    const Address address = table_address(table.name);
    const Call call = port.call();
    const Timestamp now = port.now(call);
    const auto lock = [&](const Draft& draft, StreamEdit& edit, std::vector<Lock>& locks) {
        writable_table(draft, address, table.id);
        if (edit.state().captures(table.id)) {
            throw Error{Errc::already_exists, "the table already has an enabled stream", {{"table", table.name}}};
        }
        edit.lock_opening(now, options.shards, locks);
    };
    const auto stage = [&](Draft& draft, StreamEdit& edit) { edit.open(draft, table, options); };
    return commit_table_change(port, address, {"enable_stream", lock, stage}, call).id();
}

inline void require_enabled_stream(const Draft& draft, const StreamEdit& edit, const TableDefinition& table) {
    const Slot& slot = draft.at(table_address(table.name));
    if (!slot.has_holder() || slot.last.id != table.id) throw no_table(table.name);
    if (edit.state().captures(table.id)) return;
    throw Error{Errc::not_found, "the table has no enabled stream", {{"table", table.name}, {"missing", "stream"}}};
}

inline StreamId disable_table_stream(const AnyPort& port, const TableDefinition& table) {
    const auto lock = [&](const Draft& draft, StreamEdit& edit, std::vector<Lock>& locks) {
        require_enabled_stream(draft, edit, table);
        edit.lock_closing(locks);
    };
    const auto stage = [](Draft& draft, StreamEdit& edit) { edit.close(draft); };
    return commit_table_change(port, table_address(table.name), {"disable_stream", lock, stage}, port.call()).id();
}

inline std::vector<std::string> split_table_shard(const AnyPort& port, const TableDefinition& table,
                                                  std::string_view shard, std::size_t children) {
    require(children >= 1, "a shard needs at least one child");
    require_within(children, open_shards_max, "open shards in a stream");
    const Call call = port.call();
    const Timestamp now = port.now(call);
    const auto lock = [&](const Draft& draft, StreamEdit& edit, std::vector<Lock>& locks) {
        require_enabled_stream(draft, edit, table);
        edit.lock_splitting(now, shard, children, locks);
    };
    const auto stage = [&](Draft& draft, StreamEdit& edit) { edit.split(draft, shard); };
    const Address address = table_address(table.name);
    return commit_table_change(port, address, {"split_shard", lock, stage}, call).new_shards();
}

}  // namespace weir::detail
