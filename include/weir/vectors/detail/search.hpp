#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weir/core/detail/checks.hpp>
#include <weir/core/detail/deadline.hpp>
#include <weir/storage/reads.hpp>
#include <weir/vectors/values.hpp>

namespace weir::detail {

/// The cosine between `query` and the packed vector of `model`, if there is one.
inline std::optional<double> similarity(std::span<const float> query, std::string_view packed, std::string_view model) {
    for (ByteReader in{packed, "a stored vector"}; !in.done();) {
        const bool wanted = in.text() == model;
        const std::string_view bytes = in.text();
        if (!wanted) continue;
        if (bytes.size() != query.size() * 4) {
            require(false, fmt::format("the vector has {} dimensions, and a stored one has {}", query.size(),
                                       bytes.size() / 4));
        }
        double dot = 0;
        double query_square = 0;
        double stored_square = 0;
        for (std::size_t i = 0; i < query.size(); ++i) {
            std::uint32_t bits = 0;
            for (unsigned b = 0; b < 4; ++b)
                bits |= std::uint32_t{static_cast<unsigned char>(bytes[(i * 4) + b])} << (b * 8);
            const double stored = std::bit_cast<float>(bits);
            dot += stored * query[i];
            query_square += static_cast<double>(query[i]) * query[i];
            stored_square += stored * stored;
        }
        return dot == 0 ? 0 : dot / std::sqrt(query_square * stored_square);
    }
    return std::nullopt;
}

inline Match match_of(StoredVectors stored, double score) {
    Address& at = stored.address;
    if (at.space == Space::stream)
        return {.stream = std::move(at.name), .seq = stored.seq, .id = stored.id, .similarity = score};
    return {.kind = std::move(at.kind), .key = std::move(at.name), .id = stored.id, .similarity = score};
}

/// An exact scan that holds one page of vectors and the best `k`.
template <class Port>
std::vector<Match> find_similar(const Port& port, std::span<const float> query, std::size_t k,
                                const SimilarOptions& options) {
    const auto& embedders = port.options().embedders;
    require(options.model || embedders.size() == 1, "name the model: the engine has not exactly one embedder");
    require(k >= 1, "k must be at least 1");
    require_within(k, port.limits().page_entries, "matches");
    require(!query.empty() && std::all_of(query.begin(), query.end(), [](float value) { return std::isfinite(value); }),
            "the vector is empty or holds a number that is not finite");
    const std::string model = options.model ? *options.model : embedders.begin()->first;
    const auto closer = [](const Match& a, const Match& b) { return a.similarity > b.similarity; };
    const Call call = port.call();
    std::vector<Match> best;
    for (const Space space : {Space::document, Space::stream}) {
        ListVectors list{.ns = port.ns, .after = {space}, .limit = 256};
        for (bool more = true; more;) {
            std::vector<StoredVectors> page = port.perform(list, call);
            more = page.size() == list.limit;
            if (more) std::tie(list.after, list.after_seq) = std::tie(page.back().address, page.back().seq);
            for (StoredVectors& stored : page) {
                const std::optional<double> score = similarity(query, stored.vectors, model);
                if (!score) continue;
                best.push_back(match_of(std::move(stored), *score));
                std::push_heap(best.begin(), best.end(), closer);
                if (best.size() <= k) continue;
                std::pop_heap(best.begin(), best.end(), closer);
                best.pop_back();
            }
        }
    }
    std::sort_heap(best.begin(), best.end(), closer);
    return best;
}

}  // namespace weir::detail
