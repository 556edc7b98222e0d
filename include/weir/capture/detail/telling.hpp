#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weir/capture/detail/records.hpp>
#include <weir/capture/detail/taps.hpp>
#include <weir/capture/values.hpp>

namespace weir::detail::user {

/// One step of a drain: takes staged changes, and appends their entries in the same transaction.
class Telling {
public:
    /// `told_as` is `erased` for an erasure, whose entries keep no content.
    Telling(Taps& taps, EntryState told_as) : taps_{taps}, state_{taps.state}, told_as_{told_as} {}

    DrainReport run() {
        // JSON can make a value six times as long.
        const PageSize limit{2'000, std::clamp<std::size_t>(taps_.port.limits().version_bytes / 16, 1, 4U << 20U)};
        std::vector<Staged> taken = taps_.tables.staging.take(state_.staging, state_.unit, limit, state_.images);
        if (told_as_ == EntryState::live) drop_mirrored(taken);
        const Staged start;
        const Staged* previous = &start;
        for (const Staged& staged : taken) {
            if (state_.images.contains(staged.shape)) tell(staged, *previous);
            if (staged.ends) end_transaction();
            // A table's truncation fires the trigger of each of its partitions too.
            if (staged.op != Op::truncate_part) previous = &staged;
        }
        append();
        return report_;
    }

private:
    const RowRecords& records_of(std::int64_t shape) {
        const Image& image = state_.images.at(shape);
        return records_.try_emplace(shape, image.table, image.columns).first->second;
    }

    /// A copy leaves out the rows that a mirror wrote: they are another site's.
    void drop_mirrored(std::vector<Staged>& taken) {
        std::map<std::int64_t, std::vector<Staged*>> copies;
        for (Staged& staged : taken) {
            if (staged.op == Op::copy && state_.with_shape(staged.shape) != nullptr)
                copies[staged.shape].push_back(&staged);
        }
        if (copies.empty() || !taps_.tables.targets.is_prepared()) return;
        for (const auto& [shape, rows] : copies) {
            std::vector<std::string> keys;
            for (const Staged* row : rows) keys.push_back(pack(records_of(shape).key(row->values)));
            const auto owners = taps_.tables.targets.owners(state_.with_shape(shape)->id, {keys.begin(), keys.end()});
            for (std::size_t at = 0; at < rows.size(); ++at) {
                if (owners[at]) rows[at]->op = Op::none;
            }
        }
    }

    void tell(const Staged& staged, const Staged& previous) {
        const Image& image = state_.images.at(staged.shape);
        const RowRecords& records = records_of(staged.shape);
        const auto follows = [&](Op op) { return previous.op == op && previous.shape == staged.shape; };
        switch (staged.op) {
            case Op::update:
                if (follows(Op::before) && pack(records.key(previous.values)) == pack(records.key(staged.values)))
                    return tell_row(kinds::update, staged, &previous.values, &staged.values);
                [[fallthrough]];
            case Op::insert:
                return tell_row(kinds::insert, staged, nullptr, &staged.values);
            case Op::copy:
                return tell_row(kinds::copy, staged, nullptr, &staged.values);
            case Op::remove:
                return tell_row(kinds::remove, staged, &staged.values, nullptr);
            case Op::truncate:
                return add(kinds::truncate, records.record(nullptr, nullptr, nullptr));
            case Op::copied:
                return add(kinds::copied, records.record(nullptr, nullptr, nullptr));
            case Op::shape:
                return add(kinds::shape,
                           shape_record(image.table, image.columns, taps_.tables.catalogue.database()).dump());
            case Op::gap:
                return tell_gap(staged.shape, text_of(staged.values.at(0)));
            case Op::missed:
                return tell_gap(staged.shape,
                                "a change could not be read, as after a change of the table without weir");
            case Op::truncate_part:
                if (!follows(Op::truncate)) tell_gap(staged.shape, "one of its partitions was truncated");
                return;
            case Op::retire:
                return void(state_.images.erase(staged.shape));
            default:
                return;
        }
    }

    void tell_row(std::string_view kind, const Staged& staged, const Values* was, const Values* now) {
        const Image& image = state_.images.at(staged.shape);
        const RowRecords& records = records_of(staged.shape);
        const std::size_t bytes_max = taps_.port.limits().record_bytes;
        const Values key = records.key(staged.values);
        const bool has_key = std::none_of(key.begin(), key.end(), is_null);
        if (!image.new_image) now = nullptr;
        if (has_key) {
            std::string record = records.record(&staged.values, image.old_image ? was : nullptr, now);
            if (record.size() > bytes_max) record = records.record(&staged.values, nullptr, now);
            if (record.size() <= bytes_max) return add(kind, std::move(record));
        }
        const std::string_view omitted = has_key ? R"(,"omitted":"too_large")" : R"(,"omitted":"null_key")";
        std::string record = records.record(&staged.values, nullptr, nullptr, omitted);
        if (record.size() > bytes_max) record = records.record(nullptr, nullptr, nullptr, omitted);
        add(kind, std::move(record));
        ++report_.omitted;
    }

    void tell_gap(std::int64_t shape, const std::string& reason) {
        Image& image = state_.images.at(shape);
        if (std::exchange(image.has_gap, true)) return;
        if (CapturedTable* captured = state_.with_shape(shape); captured != nullptr && captured->gap.empty())
            captured->gap = reason;
        add(kinds::gap, Json{{"table", image.table}, {"reason", reason}}.dump());
        report_.gaps.push_back({image.table, reason});
    }

    void add(std::string_view kind, std::string record) {
        contents_.push_back({std::string{kind}, std::string{json_encoding}, {}, std::move(record)});
        state_.half_told = true;
    }

    void end_transaction() {
        if (!state_.half_told) return;
        if (contents_.empty()) add(kinds::end, "{}");
        contents_.back().attributes = pack_attributes({std::string{ends_tag}}, {});
        state_.half_told = false;
    }

    void append() {
        if (contents_.empty()) return;
        if (told_as_ == EntryState::erased) contents_.assign(contents_.size(), {});
        const Address stream = stream_address(stream_of(state_, taps_.port));
        const std::vector<Uuid> ids = new_uuids(contents_.size());
        Plan plan{.name = "drain", .locks = {{stream}}};
        for (const Content& content : contents_) {
            plan.bytes += content.size();
            if (has_tags(content.attributes)) plan.tagged.emplace_back(content.attributes);
        }
        plan.decide = [&](Draft& draft) {
            // Nothing can enter a stream that another site writes now, and that must not stop an erasure.
            if (told_as_ == EntryState::erased && !draft.at(stream).head.site.empty()) return;
            for (std::size_t at = 0; at < ids.size(); ++at)
                draft.append(stream, {.id = ids[at], .created_at = draft.now(), .state = told_as_}, contents_[at]);
        };
        taps_.port.commit(plan);
        report_.entries = std::ssize(contents_);
    }

    Taps& taps_;
    CaptureState& state_;
    EntryState told_as_;
    std::map<std::int64_t, RowRecords> records_;
    std::vector<Content> contents_;
    DrainReport report_;
};

}  // namespace weir::detail::user
