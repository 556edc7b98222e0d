// weir on MongoDB, against the same documents through libmongoc with the same write concern and no transaction.

#include <mongoc/mongoc.h>

#include <weir/backends/mongodb/bson.hpp>

#include "subject.hpp"

namespace weir::bench {
namespace {

using detail::mongodb::Array;
using detail::mongodb::Bson;
using detail::mongodb::Bytes;
using detail::mongodb::Owned;
using detail::mongodb::View;

/// A new collection, dropped with this object.
class Collection {
public:
    explicit Collection(const std::string& uri)
        : uri_{uri}, client_{mongoc_client_new((uri + "&w=majority&journal=true&readConcernLevel=majority").c_str())} {
        const char* database = mongoc_uri_get_database(mongoc_client_get_uri(client_.get()));
        collection_.reset(mongoc_client_get_collection(client_.get(), database, name_.c_str()));
    }
    Collection(const Collection&) = delete;
    Collection& operator=(const Collection&) = delete;
    ~Collection() { mongoc_collection_drop(collection_.get(), nullptr); }

    [[nodiscard]] BytesScope open() const { return Engine{{uri_, name_}}.scope(); }

    /// Inserts so many events at a time, over so many streams.
    Load insert_load(std::size_t count, std::size_t streams) {
        const Bson index{{"name", "place"}, {"key", Bson{{"stream", 1}, {"seq", 1}}}, {"unique", true}};
        const Bson create{{"createIndexes", name_}, {"indexes", Array{index}}};
        check(mongoc_collection_command_simple(collection_.get(), create.native(), nullptr, nullptr, nullptr),
              "the index is made");
        const auto call = [=, this](std::size_t, std::size_t turn) {
            std::vector<Bson> documents;
            std::vector<const _bson_t*> natives;
            for (std::size_t i = 0; i < count; ++i) {
                const std::size_t stream = stream_of(i, turn) % streams;
                documents.push_back(
                    {{"stream", stream_name(stream)}, {"seq", ++heads_[stream]}, {"payload", Bytes{event(i)}}});
                natives.push_back(documents.back().native());
            }
            check(mongoc_collection_insert_many(collection_.get(), natives.data(), count, nullptr, nullptr, nullptr),
                  "the peer inserts");
            return count;
        };
        const auto verify = [this](std::size_t done) {
            const std::int64_t stored = mongoc_collection_count_documents(collection_.get(), Bson{}.native(), nullptr,
                                                                          nullptr, nullptr, nullptr);
            check(static_cast<std::size_t>(stored) == done, "the peer stored every event");
        };
        return {.call = call, .verify = verify};
    }

    Load find_load() {
        const Load insert = insert_load(batch_size, 1);
        for (std::size_t done = 0; done < readable_entries;) done += insert.call(0, 0);
        return {.call = [this](std::size_t, std::size_t turn) {
            const Bson filter{{"stream", stream_name(0)}, {"seq", Bson{{"$gt", page_start(turn)}}}};
            const Bson options{{"sort", Bson{{"seq", 1}}}, {"limit", page_size}, {"batchSize", page_size + 1}};
            const Owned<mongoc_cursor_t, mongoc_cursor_destroy> cursor{
                mongoc_collection_find_with_opts(collection_.get(), filter.native(), options.native(), nullptr)};
            std::vector<std::pair<std::int64_t, std::string>> page;
            page.reserve(page_size);
            for (const bson_t* found = nullptr; mongoc_cursor_next(cursor.get(), &found);)
                page.emplace_back(View{*found}["seq"].integer(), View{*found}["payload"].text());
            check(page.size() == page_size && page.back().second == events().back(), "the peer's page is whole");
            return page.size();
        }};
    }

private:
    std::string uri_;
    std::string name_ = "bench_" + detail::to_hex(detail::new_uuid().view().substr(0, 6));
    Owned<mongoc_client_t, mongoc_client_destroy> client_;
    Owned<mongoc_collection_t, mongoc_collection_destroy> collection_;
    std::vector<std::int64_t> heads_ = std::vector<std::int64_t>(stream_count);
};

}  // namespace

void measure_mongodb(Harness& harness, const std::string& uri) {
    if (uri.empty()) return;
    mongoc_init();
    const auto measure = [&](const char* key, const auto& rows) {
        if (!harness.wants(key)) return;
        const Collection ours{uri};
        Collection peer{uri};
        rows(key, ours.open(), peer);
    };
    measure("mongo.append", [&](const char*, const BytesScope& scope, Collection& peer) {
        const Collection crowded{uri};
        const auto rates = harness.rates(
            {append_load({scope}, 1), peer.insert_load(1, stream_count), append_load({crowded.open()}, crowd)});
        harness.add({"mongo.append.1", rates[0], rates[1], "insertOne"});
        harness.add({"mongo.append.32.gain", rates[2], rates[0], "our one writer", 5});
    });
    measure("mongo.batch", [&](const char* key, const BytesScope& scope, Collection& peer) {
        harness.compare({.key = key, .against = "insertMany", .target = 0.6}, batch_load(scope),
                        peer.insert_load(batch_size, 1));
    });
    measure("mongo.submit.1", [&](const char* key, const BytesScope& scope, Collection& peer) {
        harness.compare({.key = key, .against = "insertMany of 100", .target = 0.4}, submit_load(scope),
                        peer.insert_load(batch_size, stream_count));
    });
    measure("mongo.read", [&](const char* key, const BytesScope& scope, Collection& peer) {
        fill(scope, readable_entries, 1);
        harness.compare({.key = key, .against = "an indexed find", .target = 0.7}, read_load(scope), peer.find_load());
    });
}

}  // namespace weir::bench
