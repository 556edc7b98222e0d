#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <weir/feed/change.hpp>
#include <weir/feed/wait_options.hpp>
#include <weir/ledger/detail/port.hpp>

namespace weir::detail {

/// What one look at the database found.
enum class Look : std::uint8_t { found, nothing, look_again };

/// The changes of the feed that a waiting call wants to be woken for.
struct Interest {
    FeedFilter filter{};
    std::function<bool(std::string_view name)> takes{};  ///< Narrows it to some streams or keys.
    bool polls = false;                                  ///< It also waits for what the feed does not show.
};

/// For a reader of a change stream: its records are written together with items. That a shard has ended is not in the
/// feed.
inline FeedFilter table_changes() { return {.types = {ChangeType::table, ChangeType::item}}; }

/// Looks, and between looks sleeps until a commit of interest, until something is found (true) or the wait is over.
template <class Backend>
bool look_until_found(const Port<Backend>& port, const WaitOptions& wait, const Interest& interest,
                      const std::function<Look()>& look);

}  // namespace weir::detail
