#pragma once

#include <functional>

#include "verb.hpp"

namespace weirctl {

/// Stores what captured tables have staged in the scope's namespace, if there is any and the database may be written.
/// Gaps go to standard error, and so does a failure: the verb that follows may be the one that mends it.
/// False after such a failure.
bool drain_captures(const Scope& scope);

/// Runs `work` on the verb's namespace after such a drain. If the drain failed, so does this, once the work is done.
void after_drain(const Invocation& call, const std::string& verb, const std::function<void(const Scope&)>& work);

}  // namespace weirctl
