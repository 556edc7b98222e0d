// What EngineOptions sets: limits, hooks, embedders, the secret gate and the observer.

#include <chrono>
#include <set>
#include <span>
#include <vector>

#include <weir/secret_gate.hpp>

#include "database.hpp"

namespace released {

using namespace std::chrono_literals;

struct Heard {
    int created = 0;
    int changed = 0;
    int effect_errors = 0;
    std::set<std::string> operations{};
};

weir::EngineOptions options_that_tell(Heard& heard) {
    const weir::KindHooks note{.prepare_create =
                                   [](weir::PendingWrite& write) {
                                       CHECK(write.target == weir::PendingWrite::Target::document &&
                                             write.ns == "shop" && write.kind == "note");
                                       write.tags = weir::Tags{write.name};
                                   },
                               .prepare_update = [](const weir::Document& current,
                                                    weir::PendingWrite& write) { write.content = current.doc.dump(); },
                               .after_create =
                                   [&](const weir::Uuid&, const weir::PendingWrite&) {
                                       ++heard.created;
                                       throw std::runtime_error{"an effect fails"};
                                   }};
    const auto embed = [](std::span<const std::string_view> texts) {
        std::vector<std::vector<float>> vectors;
        for (const std::string_view text : texts) vectors.push_back({contains(text, "a") ? 1.F : 0.F, 1.F});
        return vectors;
    };
    return {.timeout = 1min,
            .limits = {.record_bytes = 100},
            .receipt_lifetime = 1h,
            .group_calls_max = 8,
            .group_bytes_max = 4096,
            .group_lock_wait = 10ms,
            .kinds = {{"note", note}, {"system", {.reserved = true}}},
            .screen = weir::secret_gate,
            .embedders = {{"letters", weir::Embedder{embed, 64}}},
            .on_change = [&](const std::string&, const weir::Uuid&) { ++heard.changed; },
            .on_effect_error = [&](const weir::Error&) { ++heard.effect_errors; },
            .observer =
                [&](const weir::OperationReport& report) {
                    heard.operations.insert(std::string{report.name} + (report.error ? " failed" : ""));
                }};
}

template <class Backend>
void hooks(const Database<Backend>& db) {
    Heard heard;
    const weir::Scope<Backend> shop = db.open(options_that_tell(heard));
    shop.create("note", "drink", "oolong");
    CHECK(heard.created == 1 && heard.changed == 1 && heard.effect_errors == 1);
    shop.update("note", "drink", "water", 1, {.embed = true});
    const weir::Document drink = shop.get("note", "drink").value();
    CHECK(drink.doc == "oolong" && drink.tags == weir::Tags{"drink"});
    shop.append("fruit", "banana", {.embed = true, .embedding_model = "letters"});
    const std::vector<weir::Match> closest = shop.similar(std::vector<float>{1, 1}, 2, {.model = "letters"});
    CHECK(closest.at(0).stream == "fruit" && closest.at(0).similarity > 0.99 && closest.at(1).key == "drink");

    REFUSED(invalid_argument, shop.batch().create("system", "a", 1).commit());
    REFUSED(invalid_argument, shop.append("fruit", std::string(200, 'x')));
    REFUSED(secret_detected, shop.append("fruit", "mqtt://meter:made-up@hub"));
    REFUSED(seq_conflict, shop.append("fruit", 1, {.expected_seq = 1}));
    CHECK(shop.read("fruit").head_seq == 1);
    for (const char* name : {"create", "append", "append failed", "read_entries"})
        CHECK(heard.operations.contains(name));
}

void check_hooks() {
    EVERYWHERE(hooks);
    const weir::SecretMatch match = weir::find_secret("see mqtt://meter:made-up@hub").value();
    CHECK(match.detector == "url-userinfo" && !contains(match.mask, "made-up") && !weir::find_secret("plain"));
}

}  // namespace released
