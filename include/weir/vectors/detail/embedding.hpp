#pragma once

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/detail/text.hpp>
#include <weir/storage/entry.hpp>
#include <weir/vectors/values.hpp>

namespace weir::detail {

/// A model's name, then its vector as little-endian 32-bit floats.
inline std::string pack_vector(std::string_view model, const std::vector<float>& vector) {
    std::string bytes;
    for (const float value : vector) {
        if (!std::isfinite(value)) throw Error{Errc::callback_failed, "an embedder gave a number that is not finite"};
        for (unsigned shift = 0; shift < 32; shift += 8)
            bytes += static_cast<char>(std::bit_cast<std::uint32_t>(value) >> shift);
    }
    if (bytes.empty()) throw Error{Errc::callback_failed, "an embedder gave an empty vector"};
    return ByteWriter{}.text(model).text(bytes).take();
}

/// Collects the contents of one call that want vectors, and embeds them together, equal texts once.
class EmbeddingQueue {
public:
    /// `content` must stay in place until `run`.
    void add(Content& content, const std::optional<std::string>& only_model) {
        requests_.push_back({&content, only_model});
    }

    void run(const std::map<std::string, Embedder, std::less<>>& embedders) {
        for (const auto& [model, embedder] : embedders) {
            std::map<std::string_view, std::vector<Content*>> by_text;
            for (const Request& request : requests_) {
                if (request.only_model.value_or(model) != model) continue;
                by_text[cut_text(request.content->payload, embedder.text_bytes_max)].push_back(request.content);
            }
            if (!by_text.empty()) embed(model, embedder, by_text);
        }
    }

private:
    struct Request {
        Content* content = nullptr;
        std::optional<std::string> only_model{};
    };

    static void embed(const std::string& model, const Embedder& embedder,
                      const std::map<std::string_view, std::vector<Content*>>& by_text) {
        std::vector<std::string_view> texts;
        texts.reserve(by_text.size());
        for (const auto& [text, contents] : by_text) texts.push_back(text);
        const auto vectors = call_user("an embedder", [&] { return embedder.embed(texts); });
        if (vectors.size() != texts.size()) {
            throw Error{Errc::callback_failed,
                        fmt::format("an embedder gave {} vectors for {} texts", vectors.size(), texts.size())};
        }
        auto vector = vectors.begin();
        for (const auto& [text, contents] : by_text) {
            const std::string packed = pack_vector(model, *vector++);
            for (Content* content : contents) content->vectors += packed;
        }
    }

    std::vector<Request> requests_;
};

}  // namespace weir::detail
