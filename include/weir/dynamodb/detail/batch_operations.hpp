#pragma once

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/context.hpp>
#include <weir/dynamodb/detail/expressions.hpp>
#include <weir/ledger/detail/commit_request.hpp>

// BatchWriteItem and TransactWriteItems. Each is one atomic batch of the ledger.

namespace weir::detail::dynamo {

/// The tables of one request, each permitted and opened once.
class OpenTables {
public:
    explicit OpenTables(const Context& context) : context_{context} {}

    const Table& operator[](const std::string& name) {
        const auto found = tables_.find(name);
        if (found != tables_.end()) return found->second;
        return tables_.emplace(name, context_.tables().open(context_.permitted_table(name))).first->second;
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

/// The name and the content of a structure's only member.
inline std::pair<std::string_view, const Json*> only_member(const Json& element,
                                                            std::initializer_list<std::string_view> names) {
    const Members members{element, names};
    std::pair<std::string_view, const Json*> only{};
    int count = 0;
    for (const std::string_view name : names) {
        const Json* content = members.find(std::string{name});
        if (content == nullptr) continue;
        only = {name, content};
        ++count;
    }
    if (count != 1) throw invalid("Each element of the request must hold exactly one action");
    return only;
}

inline Json batch_write_item(const Context& context, const Json& body) {
    const Members request{body, {"RequestItems", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const Json::object_t& lists = map_of(request.required("RequestItems"));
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
            batch.members.push_back(
                write_of(action == "PutRequest" ? table.putting(subject) : table.removing(subject)));
        }
    }
    if (names_an_item_twice(batch)) throw validation("Provided list of item keys contains duplicates");
    commit_atomic(context.port, batch);
    return tagged_value("UnprocessedItems", Json::object());
}

inline BatchMember transaction_member(OpenTables& tables, const Json& element) {
    const auto [action, content] = only_member(element, {"Put", "Update", "Delete", "ConditionCheck"});
    const char* subject_name = action == "Put" ? "Item" : "Key";
    const Members request{
        *content,
        {"TableName", subject_name, action == "Update" ? "UpdateExpression" : subject_name, "ConditionExpression",
         "ExpressionAttributeNames", "ExpressionAttributeValues", "ReturnValuesOnConditionCheckFailure"}};
    const Json subject = item_from_wire(request.required(subject_name));
    const ItemActions actions = parse_item_actions(request);
    const Table& table = tables[text_of(request.required("TableName"))];
    if (action == "Put") return table.putting(subject, actions.options);
    if (action == "Update") return table.updating(subject, actions.update, actions.options);
    if (action == "Delete") return table.removing(subject, actions.options);
    if (!request.has("ConditionExpression")) throw missing_member("conditionExpression");
    return table.checking(subject, actions.options.condition);
}

/// A batch stops at its first refusal, but a cancellation reports every condition. This member goes first and tries
/// them all, under the locks that their own members ask for.
class ConditionSurvey final : public Member {
public:
    explicit ConditionSurvey(std::vector<std::shared_ptr<Member>> items) : items_{std::move(items)} {}

    void describe(ByteWriter& /*out*/) const override {}
    [[nodiscard]] std::size_t bytes() const override { return 0; }
    void add_locks(std::vector<Lock>& /*locks*/) const override {}

    void apply(Draft& draft, std::vector<MemberReceipt>& /*receipts*/) override {
        failed.clear();
        for (std::size_t i = 0; i < items_.size(); ++i) {
            if (!static_cast<const ItemMember&>(*items_[i]).condition_is_met(draft)) failed.insert(i);
        }
        if (!failed.empty()) throw Error{Errc::condition_failed, "The conditional request failed"};
    }

    std::set<std::size_t> failed;

private:
    std::vector<std::shared_ptr<Member>> items_;
};

/// A transaction's refusal, with a reason for each of its actions.
class Cancellation : public Fault {
public:
    Cancellation(std::size_t actions, const std::set<std::size_t>& failed, std::string_view code, const char* message)
        : Fault{"TransactionCanceledException", summary(actions, failed, code)} {
        Json list = Json::array();
        for (std::size_t i = 0; i < actions; ++i) {
            list.push_back(tagged_value("Code", std::string{failed.contains(i) ? code : "None"}));
            if (failed.contains(i)) list.back()["Message"] = message;
        }
        reasons_ = std::make_shared<const Json>(std::move(list));
    }

    [[nodiscard]] const Json& reasons() const { return *reasons_; }

private:
    static std::string summary(std::size_t actions, const std::set<std::size_t>& failed, std::string_view code) {
        std::string codes;
        for (std::size_t i = 0; i < actions; ++i) {
            codes += fmt::format("{}{}", i > 0 ? ", " : "", failed.contains(i) ? code : "None");
        }
        return fmt::format("Transaction cancelled, please refer cancellation reasons for specific reasons [{}]", codes);
    }

    std::shared_ptr<const Json> reasons_;  // shared, so that copying an exception cannot throw
};

inline Json transact_write_items(const Context& context, const Json& body) {
    const Members request{
        body, {"TransactItems", "ClientRequestToken", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const Json::array_t& actions = list_of(request.required("TransactItems"));
    const auto token = request.text("ClientRequestToken");
    Constraints constraints;
    if (actions.empty()) constraints.add("transactItems", "have length greater than or equal to 1");
    if (actions.size() > 100) constraints.add("transactItems", "have length less than or equal to 100");
    constraints.length("clientRequestToken", token, 1, 36);
    constraints.check();
    OpenTables tables{context};
    Request batch{.name = "transact_write_items"};
    for (const Json& element : actions) batch.members.push_back(write_of(transaction_member(tables, element)));
    if (names_an_item_twice(batch))
        throw validation("Transaction request cannot include multiple operations on one item");
    if (token) batch.idempotency_key = "dynamodb:" + *token;
    const auto survey = std::make_shared<ConditionSurvey>(batch.members);
    batch.members.insert(batch.members.begin(), survey);
    try {
        commit_atomic(context.port, batch);
    } catch (const Error& error) {
        if (error.code() == Errc::condition_failed) {
            throw Cancellation{actions.size(), survey->failed, "ConditionalCheckFailed", error.what()};
        }
        const auto member = parse_digits(detail_of(error, "member"));
        if (error.code() != Errc::invalid_argument || !member) throw;
        throw Cancellation{actions.size(), {static_cast<std::size_t>(*member - 1)}, "ValidationError", error.what()};
    }
    return Json::object();
}

}  // namespace weir::detail::dynamo
