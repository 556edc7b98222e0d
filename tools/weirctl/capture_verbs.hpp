#pragma once

#include "database.hpp"

namespace weirctl {

/// Stores what captured tables have staged in the scope's namespace, if there is any and the database may be written.
/// Gaps go to standard error, and so does a failure: the verb that follows may be the one that mends it.
/// False after such a failure.
bool drain_captures(const Scope& scope);

}  // namespace weirctl
