#pragma once

#include <fmt/format.h>

#include <chrono>
#include <string>

#include <weir/consumers/values.hpp>

// What a member says when its handler took too long, and what to do about it.

namespace weir::detail {

inline GroupError crash_error(Timestamp now) {
    return {Errc::callback_failed,
            "the member died or lost its lease while the handler ran: if the handler is only slow, call keep_lease() "
            "in it, or raise handler_time_max",
            now};
}

inline Error slow_handler_error(const std::string& group, Duration took) {
    return Error{Errc::lease_lost,
                 fmt::format("the handler ran for {:.1f} s, and meanwhile its partition was taken over, rewound or "
                             "removed: if the handler is only slow, call keep_lease() in it, or raise "
                             "handler_time_max; if the process was paused or cut off, raise lease",
                             std::chrono::duration<double>{took}.count()),
                 {{"group", group}}};
}

inline Error overtime_error() {
    return Error{Errc::timeout,
                 "the handler's transaction outlasted handler_time_max, and was ended: raise that, or do less in one "
                 "call"};
}

inline Error silence_error() {
    return Error{Errc::timeout,
                 "the server ended the handler's transaction, which ran no statement for too long; it runs again with "
                 "more time: to spare that, call keep_lease() in the handler, or raise lease"};
}

}  // namespace weir::detail
