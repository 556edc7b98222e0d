#pragma once

#include <optional>
#include <string>
#include <utility>

#include <weir/capture/detail/drain.hpp>

namespace weir::detail {

/// Before an erasure of `stream`, or with none of the namespace: takes the captured changes that wait to enter it.
/// They become erased entries, so that a mirror knows what it lacks.
template <class Backend>
void erase_staged_changes(const Port<Backend>& port, const std::optional<std::string>& stream) {
    if constexpr (PerformsOne<Backend, UseTables>) {
        user::CaptureState state;
        std::optional<SeqRange> waiting;
        port.perform(UseTables{[&](const user::Tables& tables) {
            state = user::CaptureState::read(tables, port.ns);
            if (state.staging != 0) waiting = tables.staging.waiting(state.staging);
        }});
        if (waiting.value_or(SeqRange{}).last == 0) return;
        if (stream && *stream != user::stream_of(state, port.erased())) return;
        require(!port.lent,
                "captured changes wait to enter what is to be erased, and a lent transaction cannot take them: commit "
                "it, and erase afterwards");
        const TablePort on = table_port(port);
        user::Drain{on, {}}.erase_staged(std::move(state));
    }
}

}  // namespace weir::detail
