#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weir/tags/detail/pointers.hpp>
#include <weir/tags/detail/prefixes.hpp>
#include <weir/verify/detail/entries.hpp>

// Checks what is made from streams against them.

namespace weir::detail {

/// Each of a scheduled entry's two heads must lead to the other, unless it has changed since it was listed.
template <class Backend>
void check_scheduled(const Port<Backend>& port, const Findings& findings, const ListedHead& listed) try {
    const StoredSchedule entry = StoredSchedule::unpack(listed.head.state);
    const Address other = listed.address.space == Space::due ? scheduled_address(entry.key) : entry.due_address();
    const std::optional<Head> found = port.head(other, port.call());
    const bool is_flagged = listed.address.space == Space::due || port.head(schedule_flag_address(), port.call());
    if (is_flagged && found && StoredSchedule::unpack(found->state).due_address() == entry.due_address()) return;
    if (port.head(listed.address, port.call()).value_or(Head{}).state != listed.head.state) return;
    findings.add(Damage::broken_schedule, scheduled_address(entry.key), 0,
                 is_flagged ? "its key and its time do not lead to each other"
                            : "nobody looks for it: schedule any other entry");
} catch (const Error& error) {
    if (error.code() != Errc::corrupt) throw;  // the other head is reported in its turn
}

template <class Backend>
void check_snapshot(const Port<Backend>& port, const Findings& findings, const ListedHead& listed) {
    const StoredSnapshot snapshot = StoredSnapshot::unpack(listed.head.state);
    const Head stream = port.head(stream_address(listed.address.kind), port.call()).value_or(Head{});
    if (stream.id == snapshot.stream.head_id && stream.seq >= snapshot.stream.seq) return;
    if (entries_kept(port.head(erasure_queue_address(), port.call()).value_or(Head{})) > 0) return;
    if (port.head(listed.address, port.call()).value_or(Head{}).state != listed.head.state) return;
    findings.add(Damage::stray_snapshot, listed.address, snapshot.stream.seq,
                 "its stream never came so far, or is gone");
}

/// Compares the tags of the entries up to one version with the pointers to them, by a count and a sum for each prefix.
template <class Backend>
class TagAudit {
public:
    TagAudit(const Port<Backend>& port, const Findings& findings) : port_{port}, findings_{findings} {}

    void run() {
        const TagIndexState state = read_tag_index(port_, port_.call());
        if (state.index.prefixes.empty()) return;
        const auto before = removals();
        until_ = number_all(port_, port_.call()).version;
        tally_entries(state.index);
        tally_pointers();
        // The two tallies are comparable only if nothing was removed between them.
        if (removals() != before || before.back() != 0) return;
        for (const auto& prefix : state.index.prefixes) {
            const auto [carried, pointed] = tallies_[prefix.generation];
            if (!state.filling_of(prefix).is_done || carried == pointed) continue;
            findings_.add(Damage::broken_tag_index, indexed_prefix_address(prefix.text), 0,
                          fmt::format("entries carry {} such tags, and the index has {} pointers, or other ones",
                                      carried.count, pointed.count));
        }
    }

private:
    struct Tally {
        std::int64_t count = 0;
        std::size_t sum = 0;

        bool operator==(const Tally&) const = default;

        void add(const Address& tag, std::int64_t head_id, const TagPointer& at) {
            ++count;
            sum +=
                std::hash<std::string>{}(fmt::format("{} {} {} {} {}", tag.name, head_id, at.seq, at.version, at.run));
        }
    };

    [[nodiscard]] std::vector<std::int64_t> removals() const {
        const auto head = [&](Address at) { return port_.head(std::move(at), port_.call()).value_or(Head{}); };
        const Head erasures = head(erasure_queue_address());
        return {head(trims_address()).trim, IndexedPrefixes::unpack(head(tag_index_address()).state).generation,
                erasures.seq, entries_kept(erasures)};
    }

    void tally_entries(const IndexedPrefixes& index) {
        const ScanOptions streams{.page = audit_page(port_), .until = until_, .wants = [](const FeedRun& run) {
                                      return run.address.space == Space::stream;
                                  }};
        for (Position from;;) {
            const Scan scan = scan_feed(port_, from, streams, port_.call());
            for (const ScanItem& item : scan.items) {
                if (!item.entry) continue;
                const TagPointer at{.seq = item.entry->header.seq, .run = item.run->run, .version = item.run->version};
                for (const Address& tag : index.heads_for(item.entry->content.attributes))
                    tallies_[generation_of(tag)].first.add(tag, item.run->head.id, at);
            }
            if (scan.caught_up) return;
            from = scan.end;
        }
    }

    void tally_pointers() {
        for (ListHeads list{.space = Space::tag, .page = audit_page(port_)};;) {
            const ListHeads::Result page = port_.list(list, port_.call());
            for (const ListedHead& tag : page.heads) {
                for (std::int64_t done = tag.head.floor - 1; done < tag.head.seq;)
                    done = tally_after(tag.address, done);
            }
            if (!page.more) return;
            list.after = page.heads.back().address;
        }
    }

    std::int64_t tally_after(const Address& tag, std::int64_t done) {
        const Call call = port_.call();
        std::vector<Pointed> pointers = pointers_after(port_, tag, done, audit_rows, call);
        const std::vector<Pointed*> all = addresses_of(pointers);
        const auto streams = follow_pointers(port_, all, 0, call);
        pass_over_erased(port_, all, call);
        for (const Pointed& one : pointers) {
            if (one.stream != nullptr && one.at.version > 0 && one.at.version <= until_)
                tallies_[generation_of(tag)].second.add(tag, one.head_id, one.at);
        }
        findings_.show_progress();
        return pointers.empty() ? seq_max : pointers.back().number;
    }

    const Port<Backend>& port_;
    const Findings& findings_;
    std::int64_t until_ = 0;
    std::map<std::int64_t, std::pair<Tally, Tally>> tallies_;  // of the entries and of the pointers, by generation
};

template <class Backend>
void check_tag_index(const Port<Backend>& port, const Findings& findings) try {
    TagAudit<Backend>{port, findings}.run();
} catch (const Error& error) {
    if (error.code() != Errc::corrupt) throw;
    findings.add(Damage::broken_tag_index, tag_index_address(), 0, error.what());
}

}  // namespace weir::detail
