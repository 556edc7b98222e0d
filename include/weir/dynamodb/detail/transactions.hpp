#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weir/dynamodb/detail/batch_operations.hpp>
#include <weir/dynamodb/detail/short_forms.hpp>

// TransactWriteItems is one atomic batch of the ledger, and TransactGetItems one snapshot.

namespace weir::detail::dynamo {

inline constexpr std::size_t transaction_actions_max = 100;
inline constexpr std::size_t transaction_bytes_max = std::size_t{4} << 20U;

inline Fault item_named_twice() {
    return validation("Transaction request cannot include multiple operations on one item");
}

inline void check_transaction_size(std::size_t bytes) {
    if (bytes > transaction_bytes_max) throw validation("Transaction request cannot be larger than 4 MB");
}

/// The reasons of the actions that failed, by position.
using Reasons = std::map<std::size_t, Json>;

/// `item` is null unless it is to be shown.
inline Json reason(const Error& error, const Json& item) {
    Json told = response_with("Item", item);
    told["Code"] = error.code() == Errc::condition_failed ? "ConditionalCheckFailed" : "ValidationError";
    told["Message"] = fault_of_update(error).what();
    return told;
}

/// A transaction's refusal, with a reason for each of its actions.
inline Fault cancellation(std::size_t actions, const Reasons& failed) {
    Json reasons = Json::array();
    std::vector<std::string> codes;
    for (std::size_t at = 0; at < actions; ++at) {
        reasons.push_back(failed.contains(at) ? failed.at(at) : tagged_value("Code", "None"));
        codes.push_back(text_of(reasons.back()["Code"]));
    }
    return Fault{"TransactionCanceledException",
                 fmt::format("Transaction cancelled, please refer cancellation reasons for specific reasons [{}]",
                             fmt::join(codes, ", "))}
        .with(tagged_value("CancellationReasons", std::move(reasons)));
}

/// A batch stops at its first refusal, but a cancellation reports every action. This member goes first, under the
/// locks that the actions ask for. Once the transaction is known to fail, it tries them all and then refuses it.
class ActionSurvey final : public Member {
public:
    /// A put has the size of its new item, and any other action that of the stored one.
    void add(std::shared_ptr<Member> item, bool shows_item, std::optional<std::size_t> put_size) {
        actions_.push_back({std::static_pointer_cast<ItemMember>(std::move(item)), shows_item, put_size});
    }

    void describe(ByteWriter& /*out*/) const override {}
    [[nodiscard]] std::size_t bytes() const override { return 0; }
    void add_locks(std::vector<Lock>& /*locks*/) const override {}

    void apply(Draft& draft, std::vector<MemberReceipt>& receipts) override {
        items_size_ = size_of_items(draft);
        if (items_size_ > transaction_bytes_max) throw Error{Errc::condition_failed, "the transaction is too large"};
        const auto may_pass = [&](const Action& action) { return action.item->condition_is_met(draft); };
        if (!is_doomed_ && std::all_of(actions_.begin(), actions_.end(), may_pass)) return;
        Reasons found;
        for (std::size_t at = 0; at < actions_.size(); ++at) {
            try {
                actions_[at].item->apply(draft, receipts);
            } catch (const Error& error) {
                if (error.code() != Errc::condition_failed && error.code() != Errc::invalid_argument) throw;
                const bool shows_item = actions_[at].shows_item && error.code() == Errc::condition_failed;
                found[at] = reason(error, shows_item ? actions_[at].item->item_in(draft) : Json());
            }
        }
        if (!found.empty()) failed_ = std::move(found);
        throw Error{Errc::condition_failed, "the transaction is cancelled"};
    }

    /// Commits the batch, whose first member this is, or throws its cancellation.
    void commit(const AnyPort& port, Request& batch) try { commit_atomic(port, batch); } catch (const Error& error) {
        check_transaction_size(items_size_);
        if (error.code() == Errc::condition_failed) throw cancellation(actions_.size(), failed_);
        const auto member = parse_digits(detail_of(error, "member"));
        if (error.code() != Errc::invalid_argument || !member || std::exchange(is_doomed_, true)) throw;
        failed_[static_cast<std::size_t>(*member - 1)] = reason(error, {});
        commit(port, batch);
    }

private:
    struct Action {
        std::shared_ptr<ItemMember> item;
        bool shows_item;
        std::optional<std::size_t> put_size;
    };

    /// It ends once that is over the limit. So few items that they cannot be are not read.
    [[nodiscard]] std::size_t size_of_items(const Draft& draft) const {
        std::size_t size = 0;
        if (actions_.size() * TableOptions{}.item_bytes_max <= transaction_bytes_max) return size;
        for (auto action = actions_.begin(); action != actions_.end() && size <= transaction_bytes_max; ++action) {
            const Json item = action->put_size ? Json() : action->item->item_in(draft);
            size += item.is_null() ? action->put_size.value_or(0) : item_size(item);
        }
        return size;
    }

    std::vector<Action> actions_;
    Reasons failed_;
    std::size_t items_size_ = 0;
    bool is_doomed_ = false;  // an action was invalid, and the batch is run again only to learn of the others
};

/// Adds the action's size to `bytes`, and the action to the survey.
inline std::shared_ptr<Member> transaction_member(OpenTables& tables, const Json& element, ActionSurvey& survey,
                                                  std::size_t& bytes) {
    const auto [action, content] = only_member(element, {"Put", "Update", "Delete", "ConditionCheck"});
    const char* subject_name = action == "Put" ? "Item" : "Key";
    const Members request{
        *content,
        {"TableName", subject_name, action == "Update" ? "UpdateExpression" : subject_name, "ConditionExpression",
         "ExpressionAttributeNames", "ExpressionAttributeValues", "ReturnValuesOnConditionCheckFailure"}};
    const Json subject = item_from_wire(request.required(subject_name));
    const Expressions said = expressions_of(request);
    check_transaction_size(bytes += item_size(subject) + said.bytes);
    const Table& table = tables[text_of(request.required("TableName"))];
    check_subject(table.keys(), subject_name, subject);
    const ItemOptions options{.condition = in_short_forms(said.condition)};
    std::shared_ptr<Member> member;
    if (action == "Put") {
        member = write_of(table.putting(subject, options));
    } else if (action == "Update") {
        member = write_of(table.updating(subject, in_short_forms(said.update), options));
    } else if (action == "Delete") {
        member = write_of(table.removing(subject, options));
    } else {
        if (said.condition.empty()) throw missing_member("conditionExpression");
        member = write_of(table.checking(subject, options.condition));
    }
    survey.add(member, wants_item_on_failure(request),
               action == "Put" ? std::optional{item_size(subject)} : std::nullopt);
    return member;
}

inline Json transact_write_items(const Context& context, const Json& body) {
    const Members request{
        body, {"TransactItems", "ClientRequestToken", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics"}};
    const Json::array_t& actions = list_of(request.required("TransactItems"));
    const auto token = request.text("ClientRequestToken");
    check_idle_members(request);
    Constraints constraints;
    constraints.count("transactItems", actions.size(), transaction_actions_max);
    constraints.length("clientRequestToken", token, 1, 36);
    constraints.check();
    // A receipt is recalled before any table is looked at, so a stale handle would repeat a deleted table's success.
    if (token) context.trusts_cache = false;
    OpenTables tables{context};
    const auto survey = std::make_shared<ActionSurvey>();
    Request batch{.name = "transact_write_items"};
    std::size_t bytes = 0;
    for (const Json& element : actions) batch.members.push_back(transaction_member(tables, element, *survey, bytes));
    if (names_an_item_twice(batch)) throw item_named_twice();
    if (token) batch.idempotency_key = "dynamodb:" + *token;
    batch.members.insert(batch.members.begin(), survey);
    survey->commit(context.port, batch);
    return Json::object();
}

inline Json transact_get_items(const Context& context, const Json& body) {
    const Members request{body, {"TransactItems", "ReturnConsumedCapacity"}};
    const Json::array_t& actions = list_of(request.required("TransactItems"));
    check_idle_members(request);
    Constraints constraints;
    constraints.count("transactItems", actions.size(), transaction_actions_max);
    constraints.check();
    OpenTables tables{context};
    ItemReads reads;
    for (const Json& action : actions) {
        const Members get{Members{action, {"Get"}}.required("Get"),
                          {"TableName", "Key", "ProjectionExpression", "ExpressionAttributeNames"}};
        const ItemProjection projection = expressions_of(get).projection;
        if (!reads.add(tables[text_of(get.required("TableName"))], get.required("Key"), projection))
            throw item_named_twice();
    }
    Json responses = Json::array();
    std::size_t bytes = 0;
    for (std::optional<Json>& item : context.tables().get_many(reads.keys)) {
        if (item) check_transaction_size(bytes += item_size(*item));
        responses.push_back(found_item(std::move(item), reads.projections[responses.size()]));
    }
    return tagged_value("Responses", std::move(responses));
}

}  // namespace weir::detail::dynamo
