#include <memory>
#include <vector>

#include "postgres_client.hpp"

namespace weir::bench {
namespace {

struct Queue {
    explicit Queue(const Places& places) : client{places.pgq} { ask("pgq.create_queue('{0}')"); }

    /// The first value of a call, in which `{0}` stands for the queue.
    std::string ask(const std::string& call) {
        return PQgetvalue(client.run("SELECT " + fmt::format(fmt::runtime(call), name)).get(), 0, 0);
    }

    [[nodiscard]] std::string insert(std::string_view data) const {
        return fmt::format("pgq.insert_event('{}', 'Event', {})", name, data);
    }

    void prepare_batch() {
        client.prepare(fmt::format("SELECT count({}) FROM unnest($1::text[]) data", insert("data")));
    }

    std::size_t batch() {
        client.execute({payloads});
        return batch_size;
    }

    std::string table() { return ask("pgq.current_event_table('{0}')"); }

    std::string name = fresh_name();
    std::string payloads = event_array<detail::postgres::Texts>();
    Client client;
};

}  // namespace

Load pgq_append(const Places& places, std::size_t threads) {
    if (places.pgq.empty()) return {};
    Queue queue{places};
    auto clients = std::make_shared<std::vector<Client>>();
    for (std::size_t i = 0; i < threads; ++i)
        clients->emplace_back(places.pgq).prepare("SELECT " + queue.insert("$1::text"));
    const auto call = [=](std::size_t thread, std::size_t turn) {
        (*clients)[thread].execute({event(turn)});
        return std::size_t{1};
    };
    return {.threads = threads, .call = call, .verify = rows_counted(places.pgq, queue.table())};
}

Load pgq_batch(const Places& places) {
    if (places.pgq.empty()) return {};
    const auto queue = std::make_shared<Queue>(places);
    queue->prepare_batch();
    return {.call = [=](std::size_t, std::size_t) { return queue->batch(); },
            .verify = rows_counted(places.pgq, queue->table())};
}

Load pgq_consume(const Places& places) {
    if (places.pgq.empty()) return {};
    const auto queue = std::make_shared<Queue>(places);
    const std::string start = queue->ask("last_tick_id FROM pgq.get_queue_info('{0}')");
    const std::string rewind = "pgq.register_consumer_at('{0}', 'drain', " + start + ")";
    queue->ask(rewind);
    queue->prepare_batch();
    for (std::size_t done = 0; done < readable_entries;) {
        done += queue->batch();
        if (done % page_size != 0) continue;
        queue->ask("pgq.force_tick('{0}')");
        queue->ask("pgq.ticker('{0}')");
    }
    queue->client.run("ANALYZE " + queue->table());
    queue->client.prepare("SELECT * FROM pgq.get_batch_events($1::bigint)");
    return {.call = [=](std::size_t, std::size_t) {
        const std::string batch = queue->ask("pgq.next_batch('{0}', 'drain')");
        if (batch.empty()) return queue->ask(rewind), std::size_t{0};
        const std::size_t events = queue->client.read_page({int8(std::stoul(batch))}, 5, Rows::as_they_arrive);
        queue->ask("pgq.finish_batch(" + batch + ")");
        return events;
    }};
}

}  // namespace weir::bench
