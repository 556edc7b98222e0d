#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <weir/backends/mongodb/setup.hpp>

namespace weir::detail::mongodb {

/// The shards that hold any of weir's collection.
inline std::vector<std::string> shards_in_use(Link& link) {
    Bson statistics{
        {"aggregate", link.home().collection}, {"pipeline", Array{Bson{{"$collStats", Bson{}}}}}, {"cursor", Bson{}}};
    std::vector<std::string> shards;
    Reply reply;
    link.run(statistics, reply);
    link.drain(reply, [&](View one) {
        shards.emplace_back(one["shard"].text());
        return true;
    });
    return shards;
}

/// A collection that has documents is sharded as one chunk, and the balancer would leave it so for hundreds of
/// megabytes. So each other shard gets an equal share of the hashes now. Of a large collection it gets one chunk.
inline void deal_out(Link& link, const std::string& first) {
    Bson list{{"listShards", 1}};
    Reply reply;
    link.run(list, reply, "admin");
    std::vector<std::string> others;
    reply["shards"].inner().each([&](auto, const Element& shard) {
        if (shard.inner()["_id"].text() != first) others.emplace_back(shard.inner()["_id"].text());
        return true;
    });
    const std::uint64_t share = UINT64_MAX / (others.size() + 1);
    for (std::size_t at = 0; at < others.size();) {
        const auto from = static_cast<std::int64_t>((share * (at + 1)) ^ sign_bit);
        try {
            link.run({{"moveRange", link.home().database + "." + link.home().collection},
                      {"min", Bson{{"ns", from}}},
                      {"toShard", others[at]}},
                     "admin");
            ++at;
        } catch (const Error& error) {
            // An open transaction, or the balancer's own move, is in the way.
            if (!is_repeatable(error) && !has_code(error, 117)) throw;
            pause(link.call(), std::chrono::milliseconds{100});
        }
    }
}

inline void shard_collection(Link& link) {
    const Home& home = link.home();
    require(home.routed,
            "only a sharded cluster has shards, and the URI leads to a replica set: give that of a mongos");
    const Bson key{{"ns", "hashed"}};
    link.run({{"createIndexes", home.collection},
              {"indexes", Array{Bson{{"name", "ns_hashed"}, {"key", key}}}},
              {"writeConcern", majority()}});
    link.run({{"enableSharding", home.database}}, "admin");
    link.run({{"shardCollection", home.database + "." + home.collection}, {"key", key}}, "admin");
    if (const std::vector<std::string> used = shards_in_use(link); used.size() == 1) deal_out(link, used.front());
}

}  // namespace weir::detail::mongodb
