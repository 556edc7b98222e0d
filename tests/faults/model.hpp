#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/ledger.hpp>

// What one namespace must do, in plain containers. It shares no logic with the library. An outcome is text: the name
// of an error, or what the call gave.
namespace weir::test::model {

struct Write {
    enum class Type : std::uint8_t { append, create, update, remove };

    Type type = Type::append;
    std::string name{};
    std::vector<int> values{};
    std::optional<std::int64_t> expected{};
    std::optional<Fence> fence{};
    std::optional<Lease> lease{};
};

struct Request {
    std::vector<Write> writes{};
    std::optional<Fence> observed{};
    std::optional<std::string> key{};

    /// All that an idempotency key stands for.
    [[nodiscard]] std::string text() const {
        const auto of = [](const std::optional<Fence>& fence) {
            return fence ? fmt::format("{}@{}", fence->key, fence->version) : "-";
        };
        std::string out = of(observed);
        for (const Write& write : writes) {
            out += fmt::format(" [{} {} {} {}", static_cast<int>(write.type), write.name, write.expected.value_or(-1),
                               of(write.fence));
            for (const int value : write.values) out += fmt::format(" {}", value);
        }
        return out;
    }
};

struct Stream {
    std::vector<std::optional<int>> values{};  ///< None once erased.
    std::int64_t floor = 1;

    [[nodiscard]] std::int64_t head() const { return static_cast<std::int64_t>(values.size()); }
    [[nodiscard]] std::optional<int> at(std::int64_t seq) const { return values[static_cast<std::size_t>(seq - 1)]; }
};

struct Versioned {
    std::int64_t version = 0;
    int value = 0;
};

/// An entry when `seq` is set, otherwise a revision of a document.
struct FeedItem {
    std::int64_t commit = 0;
    std::string name{};
    std::int64_t seq = 0;
    std::int64_t version = 0;
    std::optional<int> value{};
};

struct Remembered {
    std::string request{};
    std::string outcome{};
    Timestamp until{};
    std::vector<FeedItem> wrote{};
};

inline constexpr Duration receipt_lifetime = std::chrono::hours{2};

struct Namespace {
    std::map<std::string, Stream> streams{};
    std::map<std::string, Versioned> documents{};
    std::map<std::pair<std::string, std::int64_t>, Versioned> annotations{};
    std::map<std::string, Lease> leases{};
    std::set<std::string> lease_rows{};  ///< Those that no `maintain` can have removed.
    std::set<std::int64_t> swept_tokens{};
    std::map<std::string, Remembered> receipts{};
    std::map<std::string, int> items{};
    std::map<std::string, std::string> item_changes{};  ///< By key, since only an item's own records keep an order.
    std::vector<FeedItem> feed{};
    std::int64_t commits = 0;
    bool in_transaction = false;

    [[nodiscard]] Stream stream(const std::string& name) const {
        return streams.contains(name) ? streams.at(name) : Stream{};
    }

    std::string commit(const Request& request, Timestamp now) {
        std::set<std::string> targets;
        for (const Write& write : request.writes) {
            if (write.type != Write::Type::append && !targets.insert(write.name).second) return "invalid_argument";
        }
        if (request.key && receipts.contains(*request.key) && receipts[*request.key].until > now) {
            const Remembered& first = receipts[*request.key];
            return first.request == request.text() ? first.outcome : "idempotency_conflict";
        }
        if (!holds(request.observed)) return "version_conflict";
        for (const Write& write : request.writes) {
            if (write.lease && !lease_fault(*write.lease, now).empty()) return lease_fault(*write.lease, now);
            if (!holds(write.fence)) return "fence_conflict";
        }
        Namespace after = *this;
        if (!in_transaction) ++after.commits;
        std::string outcome;
        for (const Write& write : request.writes) {
            std::string one = write.type == Write::Type::append ? after.append(write) : after.revise(write);
            if (!one.starts_with(' ')) return one;
            outcome += one;
        }
        const std::vector<FeedItem> wrote(after.feed.begin() + std::ssize(feed), after.feed.end());
        if (request.key) after.receipts[*request.key] = {request.text(), outcome, now + receipt_lifetime, wrote};
        *this = std::move(after);
        return outcome;
    }

    std::string acquire(const std::string& name, Duration term, Timestamp now) {
        Lease& lease = leases[name];
        if (!lease.holder.empty() && lease.expires_at > now) return "lease_held";
        lease = {name, "holder", lease.token + 1, now + term};
        return std::to_string(lease.token);
    }

    /// A `maintain` may remove the row of each released lease, if its budget reaches so far.
    void maintain() {
        for (const auto& [name, lease] : leases) {
            if (lease.holder.empty() && lease_rows.erase(name) > 0) swept_tokens.insert(lease.token);
        }
    }

    /// After each acquisition: takes on a higher token only where the name may have had no row, and the token follows
    /// a removed one.
    bool jump(const std::string& name, std::int64_t token) {
        const bool had_row = !lease_rows.insert(name).second;
        if (had_row || token <= leases[name].token || !swept_tokens.contains(token - 1)) return false;
        leases[name].token = token;
        return true;
    }

    std::string renew(const Lease& claim, Duration term, Timestamp now) {
        if (!lease_fault(claim, now).empty()) return lease_fault(claim, now);
        leases[claim.name].expires_at = now + term;
        return std::to_string(claim.token);
    }

    bool release(const Lease& claim) {
        Lease& lease = leases[claim.name];
        return lease.token == claim.token && !std::exchange(lease.holder, {}).empty();
    }

    std::string annotate(const std::string& name, std::int64_t seq, int value, std::int64_t expected) {
        const Stream owner = stream(name);
        if (seq < owner.floor || seq > owner.head() || !owner.at(seq)) return "not_found";
        Versioned& note = annotations[{name, seq}];
        if (note.version != expected) return "version_conflict";
        note = {expected + 1, value};
        return std::to_string(note.version);
    }

    void truncate(const std::string& name, std::int64_t before) {
        if (!streams.contains(name)) return;
        Stream& cut = streams[name];
        cut.floor = std::max(cut.floor, std::min(before, cut.head() + 1));
    }

    /// A receipt that names the entry goes with it.
    std::string erase(const std::string& name, std::int64_t seq) {
        if (seq > stream(name).head()) return "not_found";
        streams[name].values[static_cast<std::size_t>(seq - 1)].reset();
        std::erase_if(receipts, [&](const auto& receipt) {
            return std::ranges::any_of(receipt.second.wrote,
                                       [&](const FeedItem& item) { return item.name == name && item.seq == seq; });
        });
        return "erased";
    }

    /// Puts the item, or removes it if `value` is 0.
    std::string set_item(const std::string& key, int value, bool only_if_absent) {
        if (only_if_absent && items[key] != 0) return "condition_failed";
        if (items[key] == value) return "unchanged";
        item_changes[key] += fmt::format("{}>{} ", std::exchange(items[key], value), value);
        return "changed";
    }

    [[nodiscard]] bool was_removed(const FeedItem& item) const {
        return item.seq > 0 && item.seq < streams.at(item.name).floor;
    }

    [[nodiscard]] std::string read(const std::string& name, std::optional<std::int64_t> after, std::int64_t limit,
                                   bool accept_loss) const {
        const Stream from = stream(name);
        if (after && *after + 1 < from.floor && !accept_loss) return "trimmed";
        std::string page;
        std::int64_t seq = std::max(after.value_or(0) + 1, from.floor);
        for (; seq <= from.head() && limit-- > 0; ++seq) page += fmt::format("{}={} ", seq, from.at(seq).value_or(-1));
        return page + fmt::format("head {} next {}", from.head(), seq <= from.head() ? seq - 1 : -1);
    }

    [[nodiscard]] std::string read_backwards(const std::string& name, std::int64_t before, std::int64_t limit) const {
        const Stream from = stream(name);
        std::string page;
        std::int64_t seq = std::min(before - 1, from.head());
        for (; seq >= from.floor && limit-- > 0; --seq) page += fmt::format("{}={} ", seq, from.at(seq).value_or(-1));
        return page + fmt::format("head {} next {}", from.head(), seq >= from.floor ? seq + 1 : -1);
    }

private:
    [[nodiscard]] bool holds(const std::optional<Fence>& fence) const {
        if (!fence) return true;
        return fence->version == (documents.contains(fence->key) ? documents.at(fence->key).version : absent);
    }

    std::string lease_fault(const Lease& claim, Timestamp now) {
        const Lease& lease = leases[claim.name];
        if (lease.token != claim.token || lease.holder.empty()) return "lease_lost";
        return lease.expires_at <= now ? "expired" : "";
    }

    std::string append(const Write& write) {
        Stream& to = streams[write.name];
        if (write.expected && *write.expected != to.head() + 1) return "seq_conflict";
        std::string outcome;
        for (const int value : write.values) {
            to.values.emplace_back(value);
            feed.push_back({commits, write.name, to.head()});
            outcome += fmt::format(" {}", to.head());
        }
        return outcome;
    }

    std::string revise(const Write& write) {
        const bool exists = documents.contains(write.name);
        if (exists && write.type == Write::Type::create) return "key_conflict";
        if (!exists && write.type != Write::Type::create) return "stream_write_not_found";
        const Versioned next{documents[write.name].version + 1, write.values.front()};
        if (exists && write.expected && *write.expected != next.version - 1) return "version_conflict";
        documents[write.name] = next;
        feed.push_back({commits, write.name, 0, next.version, next.value});
        if (write.type == Write::Type::remove) {
            documents.erase(write.name);
            feed.back().value.reset();
        }
        return fmt::format(" {}", next.version);
    }
};

}  // namespace weir::test::model
