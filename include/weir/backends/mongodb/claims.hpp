#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include <weir/backends/mongodb/documents.hpp>
#include <weir/backends/mongodb/link.hpp>

// A writer loses whenever another commits to one of its heads while it works, so a slow one could lose for ever. It
// then claims its heads, and other writers of those stand back once, for a moment. A claim is a request, and no lock.

namespace weir::detail::mongodb {

struct Claim {
    Timestamp until{};
    KeySet heads{};
};

inline Claim claim_in(View found) {
    Claim claim{from_micros(found["until"].integer())};
    for (ByteReader in{found["heads"].text(), "a writer's claim"}; !in.done();)
        claim.heads.push_back(static_cast<std::uint32_t>(in.number()));
    return claim;
}

/// Outside any transaction, and without waiting for a disk. A claim that is lost costs only time.
inline bool send_claim(const Link& writer, const char* verb, const char* list, const Bson& statement) noexcept try {
    writer.outside().run(
        {{verb, writer.home().collection}, {list, Array{statement}}, {"writeConcern", Bson{{"w", 1}}}});
    return true;
} catch (...) {
    return false;
}

/// A namespace has one claim at a time, so this gives false while an earlier one lasts.
inline bool file_claim(const Link& writer, std::string_view ns, const KeySet& heads, Timestamp now, Duration work) {
    const Duration term = std::min<Duration>((work * 3) + std::chrono::milliseconds{100}, std::chrono::seconds{5});
    ByteWriter packed;
    for (const std::uint32_t head : heads) packed.number(head);
    const Bson lapsed{{"_id", key_of(Sort::claim, ns)}, {"ns", ns}, {"until", Bson{{"$lte", to_micros(now)}}}};
    const Bson claim{{"until", to_micros(now + term)}, {"heads", Bytes{packed.bytes()}}};
    return send_claim(writer, "update", "updates", {{"q", lapsed}, {"u", Bson{{"$set", claim}}}, {"upsert", true}});
}

inline void drop_claim(const Link& writer, std::string_view ns) {
    send_claim(writer, "delete", "deletes", {{"q", Bson{{"_id", key_of(Sort::claim, ns)}, {"ns", ns}}}, {"limit", 1}});
}

}  // namespace weir::detail::mongodb
