#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/uuid.hpp>

namespace weir {

/// Turns texts into vectors, one each, before the transaction.
struct Embedder {
    std::function<std::vector<std::vector<float>>(std::span<const std::string_view> texts)> embed{};
    std::size_t text_bytes_max = std::size_t{32} << 10U;  ///< Longer text is cut for the model, never in storage.
};

/// Which vectors to compare.
struct SimilarOptions {
    std::optional<std::string> model{};  ///< Needed unless the engine has exactly one embedder.
};

/// An entry or a document that is close to a vector.
struct Match {
    std::string stream{};  ///< With `seq`, for an entry.
    std::int64_t seq = 0;  ///< 0 for a document.
    std::string kind{};    ///< With `key`, for a document.
    std::string key{};
    Uuid id{};
    double similarity = 0;  ///< The cosine, from -1 to 1.
};

}  // namespace weir
