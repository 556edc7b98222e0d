#pragma once

#include <fmt/format.h>

#include <string>

#include <weir/core/printing.hpp>
#include <weir/ledger/values.hpp>
#include <weir/policies/detail/json_codec.hpp>
#include <weir/storage/entry.hpp>

namespace weir::detail {

inline Error trimmed_error(const Loss& loss) {
    if (loss.forgotten) {
        return Error{Errc::trimmed,
                     fmt::format("unread entries under '{}' were removed", loss.stream),
                     {{"stream_prefix", loss.stream}}};
    }
    return Error{
        Errc::trimmed,
        fmt::format("unread entries of '{}' were removed, within {} to {}", loss.stream, loss.first_seq, loss.last_seq),
        {{"stream", loss.stream},
         {"first_seq", std::to_string(loss.first_seq)},
         {"last_seq", std::to_string(loss.last_seq)}}};
}

}  // namespace weir::detail
