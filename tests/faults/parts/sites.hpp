#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>

#include <weir/capture.hpp>
#include <weir/schedule.hpp>
#include <weir/tags.hpp>

#include "faults/harness.hpp"
#include "faults/parts/model.hpp"
#include "retention/fixture.hpp"

namespace weir::test::parts {

inline const std::vector<std::string> colours{"c:red", "c:green", "c:blue", "c:rare"};

inline bool has_sql() { return dbms() != Dbms::mongodb; }

/// A source with every part in use, its replica with a mirror, and the ways to hold them against the model.
struct Sites {
    Sites() {
        for (const retention::Node* node : {&source, &replica}) TagIndex{node->shop}.add("c:");
        TagIndex{source.shop}.add("who:");
        source.keep.set_policy({.prefix = "log/", .max_entries = Model::log_entries});
        const IndexSchema by_colour{.name = "by-colour", .keys = {{"colour"}, KeyAttribute{"word"}}};
        Tables{source.shop}.create(
            "items", {.stream = StreamOptions{.shards = 2}, .indexes = {by_colour}, .time_to_live = "until"});
        if (has_sql()) {
            source.db.execute("CREATE TABLE @people (id bigint PRIMARY KEY, word text UNIQUE)");
            Capture{source.shop}.start(name_in(source, "people"), {.stream = "people"});
            Capture{source.shop}.drain();
        }
        sync(source.shop, replica.shop);
    }

    static std::string name_in(const retention::Node& node, const std::string& table) {
        std::string qualified = node.db.sql('@' + table);
        std::erase(qualified, '"');
        return qualified;
    }

    [[nodiscard]] Mirror mirror() const {
        return {replica.shop, {{name_in(source, "people"), name_in(replica, "people")}}, {.accept_loss = true}};
    }

    /// The streams, the feed, the tag index, the table's index and `verify`.
    void compare(Model& model, Place place) const {
        const retention::Node& node = place == Place::source ? source : replica;
        Words read;
        for (const auto& [name, stream] : model.streams) {
            for (const auto& entry : node.shop.entries(name, {.after = 0, .accept_loss = true}))
                read.insert(Model::line(name, entry.seq, entry.erased ? "" : entry.record.get<std::string>()));
        }
        REQUIRE(read == model.entries(place));
        const FeedOptions entries{.filter = {.types = {ChangeType::entry}}, .accept_loss = true};
        REQUIRE(lines_of(node.feed.changes({}, entries)) == read);
        for (const std::string& colour : colours) {
            CAPTURE(colour);
            if (place == Place::replica || model.is_indexed) {
                REQUIRE(lines_of(TagIndex{node.shop}.entries({{.tags = {colour}}}, {.limit = 7})) ==
                        model.entries(place, colour));
            }
            std::vector<std::string> items;
            for (const Json& item :
                 Tables{node.shop}.open("items").query_all({.partition = colour, .index = "by-colour"}))
                items.push_back(item.at("word").get<std::string>());
            REQUIRE(items == model.items_of(colour));
        }
        REQUIRE(damage_in(node.shop) == "");
    }

    void compare_schedule(const Model& model) const {
        std::map<std::string, Timestamp> expected;
        for (const auto& [key, waiting] : model.schedule) expected[key] = waiting.due_at;
        std::map<std::string, Timestamp> found;
        for (const ScheduledEntry& entry : Schedule{source.shop}.entries()) found[entry.key] = entry.due_at;
        REQUIRE((found == expected));
    }

    void compare_mirror(const Model& model) const {
        REQUIRE(replica.rows("people") == std::ssize(model.drained_rows));
        for (const auto& [id, word] : model.drained_rows)
            REQUIRE(replica.rows(fmt::format("people WHERE id = {} AND word = '{}'", id, word)) == 1);
    }

    /// In all tables of both databases, the application's too.
    [[nodiscard]] std::int64_t copies_of(const std::string& marker) const {
        return source.copies_of(marker) + replica.copies_of(marker);
    }

    /// The bytes of both SQLite files, once they are cleared as the manual says.
    [[nodiscard]] std::string cleared_files() const {
        std::ostringstream bytes;
        for (const retention::Node* node : {&source, &replica}) {
            node->db.execute("VACUUM");
            REQUIRE(node->db.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0);
            REQUIRE(std::filesystem::file_size(node->db.options().location + "-wal") == 0);
            bytes << std::ifstream{node->db.options().location, std::ios::binary}.rdbuf();
        }
        return bytes.str();
    }

    retention::Node source;
    retention::Node replica;

private:
    /// Each must come once, and in the feed's order. The captured table's stream is compared through its mirror.
    static Words lines_of(PagedView<Change> changes) {
        Words lines;
        std::int64_t version = 0;
        for (const Change& change : changes) {
            REQUIRE(std::exchange(version, change.version) <= change.version);
            if (change.stream == "people") continue;
            const std::string word = change.erased ? "" : change.record().get<std::string>();
            REQUIRE(lines.insert(Model::line(change.stream, change.seq, word)).second);
        }
        return lines;
    }
};

}  // namespace weir::test::parts
