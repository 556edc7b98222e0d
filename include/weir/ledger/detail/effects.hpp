#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include <weir/core/detail/micros.hpp>
#include <weir/core/detail/uuids.hpp>
#include <weir/storage/head.hpp>

namespace weir::detail {

/// Work for after a confirmed commit, on account of the revision `seq` of `address`.
struct Effect {
    Address address{};
    std::int64_t seq = 0;
    Uuid id{};
    Timestamp written_at{};
    std::function<void()> run{};
};

/// The effects of the writes in a lent transaction, which wait for its commit.
class WaitingEffects {
public:
    /// Notes the effects of one call.
    void add(std::vector<Effect> effects) {
        if (!effects.empty()) calls_.push_back(std::move(effects));
    }

    void clear() { calls_.clear(); }

    /// In order, those whose write still stands: the application may have rolled back, wholly or to a savepoint.
    /// It takes none away, so a failure of `is_stored` or of the commit loses none.
    [[nodiscard]] std::vector<Effect> surviving(const std::function<bool(const Effect&)>& is_stored) const {
        // A revision that was rolled back and written again can look the same, so it belongs to its last writer.
        std::map<std::pair<Address, std::int64_t>, const std::vector<Effect>*> writers;
        for (const auto& call : calls_) {
            for (const Effect& effect : call) writers[{effect.address, effect.seq}] = &call;
        }
        std::vector<Effect> effects;
        for (const auto& call : calls_) {
            for (const Effect& effect : call) {
                if (writers.at({effect.address, effect.seq}) == &call && is_stored(effect)) effects.push_back(effect);
            }
        }
        return effects;
    }

private:
    std::vector<std::vector<Effect>> calls_;
};

}  // namespace weir::detail
