// Streams, documents, fences, batches, idempotency keys, hooks and embedding.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <span>
#include <string_view>
#include <vector>

#include <weir/sqlite.hpp>

using namespace std::chrono_literals;
using Shop = weir::Scope<weir::Sqlite>;

bool streams(const Shop& shop) {
    // [streams]
    const weir::Receipt first = shop.append("order-7", {{"total", 42}}, {.expected_seq = 1, .kind = "placed"});
    const std::vector<weir::Json> steps{"packed", "shipped"};
    shop.append_many("order-7", steps, {.headers = {{"trace", "4bf9"}}});

    const auto page = shop.read("order-7", {.after = first.seq, .limit = 100});
    for (const auto& entry : shop.entries_backwards("order-7")) std::cout << entry.seq << ' ' << entry.record << '\n';
    // [/streams]
    return page.head_seq == 3 && page.entries.at(0).record == "packed";
}

bool documents(const Shop& shop) {
    // [documents]
    shop.create("stock", "tea", {{"left", 10}});
    const weir::Document tea = shop.get("stock", "tea").value();
    shop.update("stock", "tea", {{"left", 9}}, tea.version);
    // [/documents]

    // [batch]
    const auto sale = shop.batch()
                          .append("order-8", {{"item", "tea"}})
                          .update("stock", "tea", {{"left", 9}}, tea.version)  // stale by now
                          .fence({.kind = "recall", .key = "tea", .version = weir::absent})
                          .try_commit();
    if (!sale) std::cout << "member " << sale.error().details().at("member") << ": " << sale.error().what() << '\n';
    // [/batch]
    return !sale && sale.error().code() == weir::Errc::version_conflict && shop.stat("order-8").count == 0;
}

// [retry]
weir::Receipt charge(const Shop& shop, const std::string& request_id) {
    for (int attempt = 1;; ++attempt) {
        try {
            return shop.with_timeout(5s).append("charges", {{"cents", 4200}}, {.idempotency_key = request_id});
        } catch (const weir::Error& error) {
            // The key makes the repeat safe, whatever the disposition.
            if (!error.retryable() || attempt == 5) throw;
        }
    }
}
// [/retry]

/// Stands in for a model: how often a text has each of two letters.
std::vector<std::vector<float>> embed_texts(std::span<const std::string_view> texts) {
    std::vector<std::vector<float>> vectors;
    for (const std::string_view text : texts) {
        const auto count = [&](char letter) {
            return static_cast<float>(std::count(text.begin(), text.end(), letter));
        };
        vectors.push_back({count('a'), count('o')});
    }
    return vectors;
}

bool hooks_and_embedding() {
    // [hooks]
    weir::EngineOptions options;
    options.kinds["note"].prepare_create = [](weir::PendingWrite& write) { write.tags = weir::Tags{"unread"}; };
    options.embedders["letters"] = {.embed = embed_texts};
    const auto notes = weir::StreamEngine<weir::Sqlite>{{.path = "notes.db"}, options}.scope();

    notes.batch().create("note", "fruit", "banana").create("note", "drink", "oolong").commit();
    const std::vector<weir::Match> closest = notes.similar(std::vector<float>{1, 0}, 1);  // "fruit"
    // [/hooks]
    return closest.at(0).key == "fruit" && notes.get("note", "fruit").value().tags == weir::Tags{"unread"};
}

int main() {
    const Shop shop = weir::StreamEngine<weir::Sqlite>{{.path = "app.db"}}.scope("shop");
    const weir::Receipt charged = charge(shop, "request-1");
    const bool charged_once = charge(shop, "request-1") == charged && shop.stat("charges").count == 1;
    return streams(shop) && documents(shop) && charged_once && hooks_and_embedding() ? 0 : 1;
}
