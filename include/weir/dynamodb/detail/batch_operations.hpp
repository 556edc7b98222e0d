#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/item_operations.hpp>
#include <weir/ledger/detail/commit_request.hpp>

// BatchWriteItem, which is one atomic batch of the ledger, and BatchGetItem.

namespace weir::detail::dynamo {

/// The tables of one request, each permitted and opened once.
class OpenTables {
public:
    explicit OpenTables(const Context& context) : context_{context} {}

    const Table& operator[](const std::string& name) {
        const auto found = tables_.find(name);
        if (found != tables_.end()) return found->second;
        return tables_.emplace(name, context_.recent_table(context_.permitted_table(name))).first->second;
    }

private:
    const Context& context_;
    std::map<std::string, Table> tables_;
};

inline bool names_an_item_twice(const Request& batch) {
    const auto target_of = [](const auto& member) { return *member->target(); };
    const auto targets = batch.members | ranges::views::transform(target_of) | ranges::to<std::set<Address>>;
    return targets.size() < batch.members.size();
}

inline Fault keys_repeat() { return validation("Provided list of item keys contains duplicates"); }

inline const Json::object_t& request_items(const Members& request) {
    const Json::object_t& lists = map_of(request.required("RequestItems"));
    check_idle_members(request);
    Constraints constraints;
    constraints.count("requestItems", lists.size());
    constraints.check();
    return lists;
}

inline Json batch_write_item(const Context& context, const Json& body) {
    const Members request{body, {"RequestItems", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const Json::object_t& lists = request_items(request);
    std::size_t count = 0;
    for (const auto& [name, list] : lists) count += list_of(list).size();
    if (count > 25) throw validation("Too many items requested for the BatchWriteItem call");
    OpenTables tables{context};
    Request batch{.name = "batch_write_item"};
    for (const auto& [name, list] : lists) {
        if (list.empty()) throw invalid("A table's list in RequestItems is empty");
        const Table& table = tables[name];
        for (const Json& element : list) {
            const auto [action, content] = only_member(element, {"PutRequest", "DeleteRequest"});
            const char* subject_name = action == "PutRequest" ? "Item" : "Key";
            const Json subject = item_from_wire(Members{*content, {subject_name}}.required(subject_name));
            check_subject(table.keys(), subject_name, subject);
            batch.members.push_back(
                write_of(action == "PutRequest" ? table.putting(subject) : table.removing(subject)));
        }
    }
    if (names_an_item_twice(batch)) throw keys_repeat();
    commit_atomic(context.port, batch);
    return tagged_value("UnprocessedItems", Json::object());
}

/// The items that one request reads, each with its projection.
struct ItemReads {
    std::vector<TableKey> keys{};
    std::vector<ItemProjection> projections{};
    std::set<std::pair<std::string, std::string>> named{};

    /// False if the item is already among them.
    bool add(const Table& table, const Json& typed_key, const ItemProjection& projection) {
        Json key = item_from_wire(typed_key);
        check_key(table.keys(), key);
        if (!named.emplace(table.name(), key.dump()).second) return false;
        keys.push_back({table, std::move(key)});
        projections.push_back(projection);
        return true;
    }
};

inline Json batch_get_item(const Context& context, const Json& body) {
    constexpr std::size_t keys_max = 100;
    constexpr std::size_t bytes_max = std::size_t{16} << 20U;
    const Members request{body, {"RequestItems", "ReturnConsumedCapacity"}};
    const Json::object_t& lists = request_items(request);
    OpenTables tables{context};
    ItemReads reads;
    std::vector<std::string> owners;  // each key's table, as the request spells it
    Json response = tagged_value("UnprocessedKeys", Json::object());
    for (const auto& [name, content] : lists) {
        const Members list{
            content, {"Keys", "ProjectionExpression", "AttributesToGet", "ExpressionAttributeNames", "ConsistentRead"}};
        const Json::array_t& keys = list_of(list.required("Keys"));
        check_idle_members(list);
        Constraints constraints;
        constraints.count(fmt::format("RequestItems.{}.member.Keys", cut_text(name, 255)), keys.size(), keys_max);
        constraints.check();
        if (owners.size() + keys.size() > keys_max)
            throw validation("Too many items requested for the BatchGetItem call");
        const ItemProjection projection = expressions_of(list).projection;
        for (const Json& key : keys) {
            if (!reads.add(tables[name], key, projection)) throw keys_repeat();
            owners.push_back(name);
        }
        response["Responses"][name] = Json::array();
    }
    // It needs no snapshot, so it reads a few at a time and stops once the answer is full.
    constexpr std::size_t read_together = 25;
    std::vector<std::optional<Json>> items;
    std::size_t bytes = 0;
    for (std::size_t at = 0; at < reads.keys.size(); ++at) {
        if (bytes <= bytes_max) {
            if (at % read_together == 0) {
                const auto keys = std::span{reads.keys}.subspan(at, std::min(read_together, reads.keys.size() - at));
                items = context.tables().get_many({keys.begin(), keys.end()});
            }
            std::optional<Json>& found = items[at % read_together];
            if (!found) continue;
            const Json item = reads.projections[at].of(std::move(*found));
            if (bytes += item_size(item); at == 0 || bytes <= bytes_max) {
                response["Responses"][owners[at]].push_back(item_to_wire(item));
                continue;
            }
        }
        Json& rest = response["UnprocessedKeys"][owners[at]];
        if (rest.is_null()) (rest = lists.at(owners[at]))["Keys"].clear();
        rest["Keys"].push_back(item_to_wire(reads.keys[at].key));
    }
    return response;
}

}  // namespace weir::detail::dynamo
