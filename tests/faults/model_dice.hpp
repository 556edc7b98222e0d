#pragma once

#include <random>

#include "faults/model.hpp"

namespace weir::test::model {

/// Makes random requests that are mostly right for the namespace as it stands, and otherwise just wrong.
class Dice {
public:
    explicit Dice(std::uint32_t seed) : random_{seed} {}

    /// From 0 to `bound` - 1, the same with every standard library.
    std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_()) % bound; }
    bool one_in(std::int64_t times) { return below(times) == 0; }
    int value() { return ++values_; }

    /// Names that are prefixes of one another, and that sort differently by byte and by language.
    std::string name() {
        static const std::vector<std::string> names{"a", "a/1", "B", "b", "\xC3\xA9", "a%'_"};
        return pick(names);
    }

    template <class Value>
    const Value& pick(const std::vector<Value>& values) {
        return values[static_cast<std::size_t>(below(static_cast<std::int64_t>(values.size())))];
    }

    std::int64_t near(std::int64_t right, std::int64_t lowest) {
        return std::max(lowest, one_in(4) ? right - 1 + below(3) : right);
    }

    /// One of the last few that were acquired.
    std::optional<Lease> lease() {
        if (leases.size() > 3) leases.erase(leases.begin());
        return leases.empty() ? std::nullopt : std::optional{pick(leases)};
    }

    Write write(const Namespace& state, bool many) {
        Write made{one_in(2) ? Write::Type::append : static_cast<Write::Type>(1 + below(3)), name(), {value()}};
        if (made.type == Write::Type::append) {
            while (many && one_in(3)) made.values.push_back(value());
            if (one_in(3)) made.expected = near(state.stream(made.name).head() + 1, 1);
        } else {
            if (!state.documents.contains(made.name) && !one_in(4)) made.type = Write::Type::create;
            const bool pinned = made.type == Write::Type::update || (made.type == Write::Type::remove && one_in(2));
            if (pinned) made.expected = near(version(state, made.name), 1);
            if (made.type == Write::Type::remove) made.values = {0};
        }
        if (one_in(5)) made.fence = fence(state);
        if (one_in(8)) made.lease = lease();
        return made;
    }

    Request request(const Namespace& state) {
        if (!keyed_.empty() && one_in(8)) return pick(keyed_);
        Request made;
        const bool is_batch = one_in(3);
        for (auto count = is_batch ? 2 + below(3) : 1; count > 0; --count)
            made.writes.push_back(write(state, !is_batch));
        if (is_batch && one_in(3)) made.observed = fence(state);
        if (!one_in(4)) return made;
        made.key = fmt::format("k{}", below(40));
        if (keyed_.size() > 5) keyed_.erase(keyed_.begin());
        return keyed_.emplace_back(made);
    }

    std::vector<Lease> leases;

private:
    static std::int64_t version(const Namespace& state, const std::string& key) {
        return state.documents.contains(key) ? state.documents.at(key).version : 0;
    }

    Fence fence(const Namespace& state) {
        Fence made{.kind = "note", .key = name()};
        made.version = near(version(state, made.key), 0);
        if (made.version == 0) made.version = absent;
        return made;
    }

    std::mt19937 random_;
    std::vector<Request> keyed_;
    int values_ = 0;
};

}  // namespace weir::test::model
