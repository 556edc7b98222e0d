#include <hiredis/hiredis.h>

#include <memory>
#include <vector>

#include "peers.hpp"
#include "workload.hpp"

namespace weir::bench {
namespace {

/// Connections to Redis, and `stream_count` new streams there.
class Redis {
public:
    Redis(const Places& places, std::size_t connections) {
        for (std::size_t i = 0; i < connections; ++i) {
            clients_.emplace_back(redisConnect("127.0.0.1", std::stoi(places.redis_port)), &redisFree);
            check(clients_.back() != nullptr && clients_.back()->err == 0, "Redis takes the connection");
        }
    }

    void queue(std::size_t connection, std::size_t stream, const std::string& payload) {
        redisAppendCommand(clients_[connection].get(), "XADD %s * data %b", key(stream).c_str(), payload.data(),
                           payload.size());
    }

    void send(std::size_t connection) {
        for (int done = 0; done == 0;)
            check(redisBufferWrite(clients_[connection].get(), &done) == REDIS_OK, "Redis takes the commands");
    }

    void await(std::size_t connection) {
        void* answer = nullptr;
        redisGetReply(clients_[connection].get(), &answer);
        const Reply reply{static_cast<redisReply*>(answer), &freeReplyObject};
        check(reply != nullptr && reply->type == REDIS_REPLY_STRING, "Redis takes the event");
    }

    /// Also frees the server's memory.
    void verify(std::size_t done) {
        for (std::size_t stream = 0; stream < stream_count; ++stream) {
            done -= static_cast<std::size_t>(ask("XLEN %s", stream));
            ask("DEL %s", stream);
        }
        check(done == 0, "Redis stored every event");
    }

private:
    using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

    [[nodiscard]] std::string key(std::size_t stream) const { return fmt::format("{}-{}", name_, stream); }

    long long ask(const char* command, std::size_t stream) {
        const Reply reply{static_cast<redisReply*>(redisCommand(clients_[0].get(), command, key(stream).c_str())),
                          &freeReplyObject};
        check(reply != nullptr, "Redis answers");
        return reply->integer;
    }

    std::string name_ = fresh_name();
    std::vector<std::unique_ptr<redisContext, decltype(&redisFree)>> clients_;
};

}  // namespace

Load redis_append(const Places& places, std::size_t threads) {
    if (places.redis_port.empty()) return {};
    const auto redis = std::make_shared<Redis>(places, threads);
    const auto call = [=](std::size_t thread, std::size_t turn) {
        redis->queue(thread, stream_of(thread, turn), event(turn));
        redis->await(thread);
        return std::size_t{1};
    };
    return {.threads = threads, .call = call, .verify = [=](std::size_t done) { redis->verify(done); }};
}

Load redis_submit(const Places& places, std::size_t connections) {
    if (places.redis_port.empty()) return {};
    const auto redis = std::make_shared<Redis>(places, connections);
    const auto call = [=](std::size_t, std::size_t turn) {
        // A stream keeps to one connection, and so stays in order.
        const auto stream = [&](std::size_t i) { return stream_of(0, (turn * batch_size) + i); };
        for (std::size_t i = 0; i < batch_size; ++i) redis->queue(stream(i) % connections, stream(i), event(i));
        for (std::size_t connection = 0; connection < connections; ++connection) redis->send(connection);
        for (std::size_t i = 0; i < batch_size; ++i) redis->await(stream(i) % connections);
        return batch_size;
    };
    return {.call = call, .verify = [=](std::size_t done) { redis->verify(done); }};
}

}  // namespace weir::bench
