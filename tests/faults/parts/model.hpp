#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weir/core/time.hpp>

// What one namespace and its replica hold, in plain containers. Each piece of content is a word that occurs once, and
// starts with the marker of its owner, so that a search of the raw database can tell what an erasure has left.

namespace weir::test::parts {

using Words = std::set<std::string>;

struct Record {
    std::string word{};
    std::string tag{};
    int step = 0;  ///< When it was committed.
    bool erased = false;
    bool replicated = false;
};

struct Stream {
    std::vector<Record> records{};
    std::int64_t floor = 1;

    [[nodiscard]] std::int64_t head() const { return std::ssize(records); }
    [[nodiscard]] Record& at(std::int64_t seq) { return records.at(static_cast<std::size_t>(seq - 1)); }
};

struct Waiting {
    Record record{};
    Timestamp due_at{};
};

struct Item {
    std::string word{};
    std::string colour{};
    Timestamp expires_at{};
};

enum class Place : std::uint8_t { source, replica };

class Model {
public:
    static constexpr std::int64_t log_entries = 4;  ///< What the policy keeps of each stream under `log/`.

    std::map<std::string, Stream> streams{};
    std::map<std::string, Waiting> schedule{};  ///< By its stream, which is also its key.
    std::map<std::string, Item> items{};
    std::map<int, std::string> rows{};  ///< Of the captured table.
    std::map<int, std::string> drained_rows{};
    bool has_staged = false;
    bool mirror_may_lack = false;
    bool is_indexed = true;
    bool is_full = false;  ///< The cap refuses every byte.
    int step = 0;

    /// What all that has belonged to `owner` since its last erasure starts with. Without one, the namespace's.
    [[nodiscard]] std::string marker(const std::string& owner = "") {
        std::string plain = owner;
        std::replace(plain.begin(), plain.end(), '/', '_');
        return fmt::format("MARK{}_{}", erasures_[""],
                           owner.empty() ? "" : fmt::format("{}_{}_", plain, erasures_[owner]));
    }

    [[nodiscard]] std::string word(const std::string& owner) { return fmt::format("{}{}_", marker(owner), ++words_); }

    /// Gives the marker that is gone.
    std::string erase(const std::string& owner) {
        std::string gone = marker(owner);
        for (auto& [name, stream] : streams) {
            for (Record& record : stream.records) record.erased |= record.word.starts_with(gone);
        }
        std::erase_if(schedule, [&](const auto& entry) { return entry.second.record.word.starts_with(gone); });
        std::erase_if(items, [&](const auto& item) { return item.first.starts_with(gone); });
        ++erasures_[owner];
        return gone;
    }

    void append(const std::string& stream, Record record) {
        record.step = step;
        streams[stream].records.push_back(std::move(record));
    }

    /// Gives how many entries landed.
    std::int64_t land(Timestamp now) {
        for (auto& [stream, waiting] : schedule) {
            if (waiting.due_at > now) continue;
            if (is_full) waiting.due_at = now + std::chrono::minutes{1};
            if (!is_full) append(stream, waiting.record);
        }
        return static_cast<std::int64_t>(
            std::erase_if(schedule, [&](const auto& entry) { return entry.second.due_at <= now; }));
    }

    void maintain(Timestamp now) {
        land(now);
        if (!is_full) std::erase_if(items, [&](const auto& item) { return item.second.expires_at <= now; });
        for (auto& [name, stream] : streams) {
            if (name.starts_with("log/")) stream.floor = std::max(stream.floor, stream.head() + 1 - log_entries);
        }
    }

    void replicate() {
        for (auto& [name, stream] : streams) {
            for (std::int64_t seq = stream.floor; seq <= stream.head(); ++seq) stream.at(seq).replicated = true;
        }
    }

    /// A line for each entry that is there, or with `tag` for each that a search finds.
    [[nodiscard]] Words entries(Place place, const std::string& tag = "") {
        Words lines;
        for (auto& [name, stream] : streams) {
            for (std::int64_t seq = 1; seq <= stream.head(); ++seq) {
                const Record& record = stream.at(seq);
                if (place == Place::source ? seq < stream.floor : !record.replicated) continue;
                if (tag.empty() || (!record.erased && record.tag == tag))
                    lines.insert(line(name, seq, record.erased ? "" : record.word));
            }
        }
        return lines;
    }

    /// In the order of the index.
    [[nodiscard]] std::vector<std::string> items_of(const std::string& colour) const {
        Words found;
        for (const auto& [key, item] : items) {
            if (item.colour == colour) found.insert(item.word);
        }
        return {found.begin(), found.end()};
    }

    static std::string line(const std::string& stream, std::int64_t seq, const std::string& word) {
        return fmt::format("{}#{} {}", stream, seq, word);
    }

private:
    std::map<std::string, int> erasures_;
    int words_ = 0;
};

}  // namespace weir::test::parts
