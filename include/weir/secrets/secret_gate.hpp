#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weir/ledger/engine_options.hpp>

namespace weir {

/// A credential in a text.
struct SecretMatch {
    std::string_view detector{};  ///< Such as "github-token". It lasts as long as the program.
    std::size_t offset = 0;       ///< In bytes, as is `size`.
    std::size_t size = 0;
    std::string mask{};  ///< At most its first six characters, and its length: "AKIAIO...20chars".
};

/// The leftmost credential in `text` that has a known prefix or structure. It takes linear time.
std::optional<SecretMatch> find_secret(std::string_view text);

/// For `EngineOptions::screen`. Throws `secret_detected`, with `detector`, `location` and `mask`, when a write's
/// content, tags or headers hold a credential. That fails the whole call. Stream names and keys are not scanned.
void secret_gate(const PendingWrite& write);

}  // namespace weir
