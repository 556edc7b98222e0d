#pragma once

#include <string_view>

#include <weir/core/detail/memory.hpp>
#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/replication/detail/apply.hpp>
#include <weir/replication/replica.hpp>

namespace weir {

template <class Backend>
Applied Replica<Backend>::apply(std::string_view chunk) const try {
    return detail::apply_chunk(port_, source_, options_, chunk);
} catch (const std::bad_alloc&) {
    throw detail::out_of_memory(Disposition::unknown);
}

template <class Backend>
Watermark Replica<Backend>::checkpoint() const {
    const auto head = port_.head(detail::SourceCheckpoint::address(to_string(source_)), port_.call());
    if (!head) return {};
    return detail::WatermarkGate::watermark(detail::SourceCheckpoint::unpack(head->state).mark);
}

template <class Backend>
void Replica<Backend>::forget_checkpoint() const {
    const detail::Address checkpoint = detail::SourceCheckpoint::address(to_string(source_));
    const detail::Address staging = detail::StagedPart::address(to_string(source_));
    const detail::Address horizon = detail::FirstHorizon::address(to_string(source_));
    detail::Plan plan{.name = "forget_checkpoint", .locks = {{checkpoint}, {horizon}, {staging}}, .solo = true};
    plan.decide = [&](detail::Draft& draft) {
        if (draft.at(checkpoint).exists && !draft.at(horizon).exists) {
            const detail::Mark mark = detail::SourceCheckpoint::unpack(draft.at(checkpoint).head.state).mark;
            if (mark.version > 0) draft.set_state(horizon, detail::FirstHorizon::pack(mark.bootstrap.horizon));
        }
        draft.remove(checkpoint);
        draft.remove(staging);
    };
    port_.commit(plan);
}

}  // namespace weir
