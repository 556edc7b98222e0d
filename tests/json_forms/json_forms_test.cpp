#include <string>

#include <weir/json_forms.hpp>

#include "support/database.hpp"

namespace weir::test::forms {

using Catch::Matchers::ContainsSubstring;

/// JSON with single quotes for double ones.
Json json(std::string text) {
    std::replace(text.begin(), text.end(), '\'', '"');
    return parse_json_request(text);
}

/// `count` copies of `item`, joined by commas. Each `#` becomes the copy's number.
std::string repeated(const std::string& item, int count) {
    std::string list;
    for (int i = 0; i < count; ++i) {
        std::string copy = item;
        if (const auto at = copy.find('#'); at != std::string::npos) copy.replace(at, 1, std::to_string(i));
        list += (i == 0 ? "" : ",") + copy;
    }
    return list;
}

const std::string plain = "{'op':'append','stream':'s','record':1}";
const std::string current = "{'kind':'head','key':'lease','version':1}";
const std::string stale = "{'kind':'head','key':'lease','version':2}";
const std::string nothing = "{'kind':'head','key':'k#','version':null}";

/// A database that holds the document "lease" at version 1.
struct Fixture {
    Database database;
    TestScope scope = database.open().scope();
    JsonForms<AnyBackend> forms{scope};
    DocumentReceipt lease = scope.create("head", "lease", Json());

    Json append(const std::string& request) const { return forms.append(json(request)); }
    Json batch(const std::string& request) const { return forms.batch(json(request)); }
    Json fenced(const std::string& fence) const { return append("{'stream':'s','record':1,'fence':" + fence + "}"); }
    std::int64_t head() const { return scope.stat("s").head_seq; }
};

std::string invalid(const Error& error) {
    CHECK(error.code() == Errc::invalid_argument);
    CHECK(json_form(error)["kind"] == "invalid_input");
    return error.what();
}

Json details(const Error& error) { return json_form(error)["details"]; }

TEST_CASE_METHOD(Fixture, "what is appended in JSON is read and counted in JSON") {
    const Json first = append("{'stream':'s','record':null,'note_kind':'k','tags':['t'],'headers':{'h':'v'}}");
    Json second = append("{'stream':'s','record':{'a':[1]},'expected_seq':2}");
    CHECK(second.size() == 3);
    Json entry = first;
    entry.update(json("{'seq':1,'record':null,'kind':'k','tags':['t'],'headers':{'h':'v'}}"));
    Json page = json("{'head_seq':2,'floor_seq':1,'next_after':1}");
    page["entries"].push_back(entry);
    CHECK(forms.read(json("{'stream':'s','limit':1}")) == page);
    second.update(json("{'record':{'a':[1]},'kind':'observation'}"));
    page["entries"][0] = second;
    page["next_after"] = nullptr;
    CHECK(forms.read(json("{'stream':'s','after':1}")) == page);
    CHECK(forms.read(json("{'stream':'x'}")) == json("{'entries':[],'head_seq':0,'floor_seq':1,'next_after':null}"));
    CHECK(forms.stat(json("{'stream':'s'}")) == json("{'head_seq':2,'count':2,'floor_seq':1}"));

    Json refusal = json_form(ERROR_OF(append("{'stream':'s','record':1,'expected_seq':0}")));
    CHECK(refusal.erase("message") == 1);
    CHECK(refusal == json("{'reason':'seq_conflict','kind':'conflict','retryable':false,"
                          "'domain_disposition':'not_committed',"
                          "'details':{'reason':'seq_conflict','stream':'s','expected_seq':'0','next_seq':'3'}}"));
}

TEST_CASE_METHOD(Fixture, "documents are written, found and deleted in JSON") {
    batch("{'ops':[{'op':'write','kind':'plan','key':'lease','doc':1,'tags':['t'],'expected_version':null}]}");
    const Json updated = batch("{'ops':[{'op':'write','kind':'plan','key':'lease','doc':2,'expected_version':1}]}");
    Json found = forms.get(json("{'kind':'plan','key':'lease'}"));
    CHECK(found["doc"] == 2);
    CHECK(found["tags"] == json("['t']"));
    for (const char* name : {"id", "version", "updated_at"}) CHECK(found[name] == updated["results"][0][name]);
    CHECK(details(ERROR_OF(forms.get(json("{'key':'lease'}"))))["kinds"] == "head,plan");

    const std::string remove = "{'atomic':true,'ops':[{'op':'delete','kind':'plan','key':'lease','expected_version':";
    CHECK(ERROR_OF(batch(remove + "1}]}")).code() == Errc::version_conflict);
    CHECK(ERROR_OF(batch(remove + "2,'fence':" + stale + "}]}")).code() == Errc::fence_conflict);
    batch(remove + "2}]}");
    CHECK(json_form(ERROR_OF(batch(remove + "2}]}")))["kind"] == "not_found");
    CHECK(ERROR_OF(forms.get(json("{'kind':'plan','key':'lease'}"))).code() == Errc::not_found);
    CHECK(forms.get(json("{'key':'lease'}"))["id"] == to_string(lease.id));
}

TEST_CASE_METHOD(Fixture, "scenario 7: a name is at most 512 bytes without U+0000, and a record must be given") {
    std::string name;
    for (int i = 0; i < 256; ++i) name += "\xC3\xA9";
    CHECK(append("{'record':1,'stream':'" + name + "'}")["seq"] == 1);
    for (const std::string& bad : {name + "\xC3\xA9", name + "x", std::string{"a\\u0000b"}}) {
        CHECK_THAT(invalid(ERROR_OF(append("{'record':1,'stream':'" + bad + "'}"))), ContainsSubstring("stream name"));
    }
    CHECK_THAT(invalid(ERROR_OF(append("{'stream':'s'}"))), ContainsSubstring("'record'"));
    CHECK(scope.list_streams().streams.size() == 1);
}

TEST_CASE_METHOD(Fixture, "scenario 17: only a list of fences gives an index") {
    const std::string refusal = "{'reason':'fence_conflict','key':'lease','expected_version':'2','current_version':'1'";
    CHECK(details(ERROR_OF(fenced(stale))) == json(refusal + "}"));
    CHECK(details(ERROR_OF(fenced("[" + stale + "]"))) == json(refusal + ",'index':'0'}"));
    CHECK(details(ERROR_OF(fenced("[" + nothing + "," + stale + ",{'kind':'head','key':'x','version':1}]"))) ==
          json(refusal + ",'index':'1'}"));
    CHECK(fenced("{'kind':'head','key':'lease','expected_version':1,'id':'" + to_string(lease.id) + "'}")["seq"] == 1);
}

TEST_CASE_METHOD(Fixture, "scenario 19: a fence of the wrong shape is invalid") {
    const std::string of_lease = "{'kind':'head','key':'lease'";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"[]", "empty"},
        {"null", "an object or a list"},
        {"[" + current + "," + nothing + "," + stale + "]", "fences 0 and 2"},
        {"[" + repeated("0", 101) + "]", "101 is over the limit of 100"},
        {of_lease + ",'version':0}", "positive"},
        {of_lease + "}", "must state its version"},
        {of_lease + ",'version':1,'expected_version':1}", "both"},
        {of_lease + ",'version':null,'id':'" + to_string(lease.id) + "'}", "need a positive version"},
        {of_lease + ",'version':null,'live_until':'at'}", "need a positive version"},
        {of_lease + ",'version':1,'live_until':''}", "empty"},
        {of_lease + ",'version':1,'id':'7'}", "UUID"},
        {"{'key':'lease','version':1}", "'kind'"},
    };
    for (const auto& bad : cases) CHECK_THAT(invalid(ERROR_OF(fenced(bad.first))), ContainsSubstring(bad.second));
    CHECK(head() == 0);
}

TEST_CASE_METHOD(Fixture, "scenario 28: an unknown op refuses its own member, or the whole atomic batch") {
    const std::string ops =
        "{'ops':[" + plain + "," + plain + ",{'op':'fly','to':1},{'op':'write','kind':'head','key':'k','doc':1}]";
    CHECK(details(ERROR_OF(batch(ops + ",'atomic':true}"))) == json("{'reason':'unknown_op','op':'fly','member':'2'}"));
    CHECK(ERROR_OF(batch(ops + ",'fence':" + stale + "}")).code() == Errc::unknown_op);
    CHECK(head() == 0);
    CHECK(!scope.get("head", "k"));

    Json answer = batch(ops + "}");
    CHECK(answer["committed"] == true);
    CHECK(answer["results"][0]["seq"] == 1);
    CHECK(answer["results"][1]["seq"] == 2);
    CHECK(answer["results"][2]["details"] == json("{'reason':'unknown_op','op':'fly'}"));
    CHECK(answer["results"][2]["domain_disposition"] == "not_committed");
    CHECK(answer["results"][3]["version"] == 1);
}

TEST_CASE_METHOD(Fixture, "scenario 30: a batch of the wrong shape is invalid, and writes nothing") {
    const std::string start = "{'ops':[" + plain;
    const std::string write = ",{'op':'write','kind':'head','key':'k','doc':1}";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"{'ops':[]}", "no members"},
        {start + write + write + "]}", "member 2 writes a key"},
        {start + write + ",{'op':'delete','kind':'head','key':'k'}],'atomic':true}", "member 2 writes a key"},
        {start + "],'atomic':false,'fence':" + current + "}", "need atomic"},
        {start + "],'observed':[" + current + "]}", "need atomic"},
        {start + "],'idempotency_key':'k'}", "need atomic"},
        {start + "],'fence':[" + current + "]}", "one object"},
        {start + "],'atomic':true,'observed':[{'kind':'head','key':'k','expected_version':1}]}", "unknown field"},
        {start + "],'atomc':true}", "unknown field 'atomc'"},
        {start + "],'atomic':1}", "true or false"},
        {start + ",{'op':'append','stream':'s','record':1,'tags':[]}]}", "member 1: an append has an unknown field"},
        {start + ",{'op':'append','stream':'s','record':1,'expected_seq':1.5}]}", "64-bit integer"},
        {start + ",{'op':'append','stream':'s','record':1,'expected_seq':9223372036854775808}]}", "64-bit integer"},
        {start + ",{'op':'write','kind':'head','key':'k'}]}", "'doc'"},
        {start + ",{'op':'write','kind':'head','key':'k','doc':1,'expected_version':0}]}", "at least 1"},
        {start + ",{'op':7}]}", "the string 'op'"},
        {start + ",[]]}", "the string 'op'"},
        {"[]", "must be an object"},
    };
    for (const auto& bad : cases) CHECK_THAT(invalid(ERROR_OF(batch(bad.first))), ContainsSubstring(bad.second));
    CHECK(head() == 0);
}

TEST_CASE_METHOD(Fixture, "a batch is atomic by default exactly when it has a fence") {
    const std::string ops = "{'ops':[" + plain + ",{'op':'append','stream':'s','record':1,'fence':" + stale + "}]";
    CHECK(details(ERROR_OF(batch(ops + ",'fence':" + current + "}")))["member"] == "1");
    CHECK(!details(ERROR_OF(batch(ops + ",'fence':" + stale + "}"))).contains("member"));
    CHECK(details(ERROR_OF(batch(ops + ",'atomic':true,'observed':[" + current + "," + stale + "]}")))["index"] == "1");
    CHECK(head() == 0);
    CHECK(batch(ops + ",'fence':null,'observed':[]}")["results"][1]["reason"] == "fence_conflict");
    CHECK(head() == 1);
}

TEST_CASE_METHOD(Fixture, "the first check to fail is the one reported") {
    const std::string fences = "{'op':'append','stream':'s','record':1,'fence':[" + repeated(nothing, 100) + "]}";
    const std::string bad_fence = "'fence':{'kind':'head','key':'k','version':0}";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"{'ops':[" + repeated("0", 1001) + "]}", "1001 is over"},
        {"{'atomic':true,'ops':[0],'observed':[" + repeated("0", 101) + "]}", "observations: 101"},
        {"{'ops':[{'op':'append','stream':'s','record':1," + bad_fence + "},0]}", "member 0"},
        {"{'ops':[{'op':'fly'},0],'fence':[]}", "member 1"},
        {"{'ops':[{'op':'fly'}," + fences + "]," + bad_fence + "}", "positive"},
        {"{'ops':[{'op':'fly'}," + fences + "],'fence':" + current + "}", "fences in a batch: 101"},
    };
    for (const auto& bad : cases) CHECK_THAT(invalid(ERROR_OF(batch(bad.first))), ContainsSubstring(bad.second));

    const std::string model = "{'ops':[" + plain + ",{'op':'append','stream':7,'record':1,'embedding_model':'m'}]";
    CHECK(details(ERROR_OF(batch(model + ",'atomic':true}"))) == json("{'member':'1'}"));
    CHECK(details(ERROR_OF(batch(model + "}"))).empty());
    CHECK(ERROR_OF(JsonForms{scope.read_only()}.batch(Json())).code() == Errc::read_only);
}

TEST_CASE_METHOD(Fixture, "a request repeated with its idempotency key gets its first result") {
    const std::string one = "{'stream':'s','record':1,'idempotency_key':'a'}";
    const Json receipt = append(one);
    CHECK(append(one) == receipt);
    const std::string many = "{'atomic':true,'idempotency_key':'b','ops':[" + plain;
    Json first = batch(many + "]}");
    CHECK(!first.contains("replayed"));
    first["replayed"] = true;
    CHECK(batch(many + "]}") == first);
    CHECK(ERROR_OF(batch(many + "," + plain + "]}")).code() == Errc::idempotency_conflict);
    CHECK(head() == 2);
}

TEST_CASE("a per-member batch that a failure stopped is not called committed, and keeps its results") {
    const Database database;
    AnyBackend::Options options = database.options();
    int commits = 0;
    options.intercept = [&](std::string_view operation, const std::function<void()>& proceed) {
        if (operation == "commit" && ++commits == 2) throw Error{Errc::storage, "\xE9", {}, Disposition::unknown};
        proceed();
    };
    Json answer = JsonForms{Engine{options}.scope()}.batch(json("{'ops':[" + repeated(plain, 3) + "]}"));
    CHECK(answer["committed"] == false);
    CHECK(answer["results"][0]["seq"] == 1);
    CHECK(answer["results"][1]["domain_disposition"] == "unknown");
    CHECK(answer["results"][2]["reason"] == "cancelled");
    CHECK_NOTHROW(answer.dump());
}

TEST_CASE_METHOD(Fixture, "a request's text is bounded before it is parsed, and is never quoted") {
    const auto nested = [](std::size_t depth) {
        return "{'ops':[{'op':'append','stream':'s','record':" + std::string(depth, '[') + std::string(depth, ']') +
               "}]}";
    };
    CHECK(batch(nested(256))["results"][0]["seq"] == 1);
    CHECK_THAT(invalid(ERROR_OF(json(nested(257)))), ContainsSubstring("257 is over the limit of 256"));
    CHECK_THAT(invalid(ERROR_OF(json("{'private' 1}"))), !ContainsSubstring("private"));
    CHECK_THAT(invalid(ERROR_OF(json(std::string{"{}\0x", 4}))), ContainsSubstring("NUL"));
    const Limits small{.batch_bytes = 1};
    CHECK_THAT(invalid(ERROR_OF(parse_json_request(std::string(json_request_bytes_max(small) + 1, ' '), small))),
               ContainsSubstring("bytes in the request"));
}

}  // namespace weir::test::forms
