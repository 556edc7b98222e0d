#pragma once

#include <optional>
#include <string>

#include <weir/capture/detail/drain.hpp>
#include <weir/erasure/detail/job.hpp>

// Captured changes that wait to enter an erased stream or namespace go with it. They become erased entries, so that a
// mirror knows what it lacks.

namespace weir::detail {

/// The namespace's captures, if changes of theirs wait to enter what the job erases.
template <class Backend>
std::optional<user::CaptureState> staged_for(const Port<Backend>& port, const ErasureJob& job) {
    const bool everything = job.notice.target == ErasureTarget::everything;
    if (!everything && job.notice.target != ErasureTarget::stream) return std::nullopt;
    user::CaptureState state;
    port.perform(UseTables{[&](const user::Tables& tables) { state = user::CaptureState::read(tables, port.ns); }});
    if (state.staging == 0 || (!everything && job.name != user::stream_of(state, port.erased()))) return std::nullopt;
    std::optional<SeqRange> waiting;
    port.perform(UseTables{[&](const user::Tables& tables) { waiting = tables.staging.waiting(state.staging); }});
    if (waiting.value_or(SeqRange{}).last == 0) return std::nullopt;
    require(!port.lent,
            "captured changes wait to enter what is to be erased, and a lent transaction cannot take them: commit it, "
            "and erase afterwards");
    return state;
}

template <class Backend>
void erase_staged(const Port<Backend>& port, const user::CaptureState& state) {
    const TablePort on = table_port(port);
    user::Drain{on, {}}.erase_staged(state);
}

}  // namespace weir::detail
