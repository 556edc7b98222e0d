#include <string>

#include <weir/codecs.hpp>
#include <weir/json_forms.hpp>
#include <weir/secret_gate.hpp>

#include "support/database.hpp"

namespace weir::test::gate {

// Every credential here is made up, and put together at run time so that no scanner takes this file for a leak.

std::string token(std::string prefix, std::size_t size) { return prefix.append(size - prefix.size(), 'Q'); }

std::string_view detector(std::string_view text) { return find_secret(text).value_or(SecretMatch{}).detector; }

const std::string aws_key = token("AKIA", 20);

TEST_CASE("a vendor's prefix matches from its minimum length, at the start of a word") {
    const std::vector<std::tuple<std::string, std::size_t, std::string>> vendors{
        {"AKIA", 20, "aws-access-key-id"},
        {"ASIA", 20, "aws-access-key-id"},
        {"ghp_", 36, "github-token"},
        {"gho_", 36, "github-token"},
        {"ghu_", 36, "github-token"},
        {"ghs_", 36, "github-token"},
        {"ghr_", 36, "github-token"},
        {"github_pat_", 93, "github-token"},
        {"sk-proj-", 88, "openai-api-key"},
        {"sk-", 30, "openai-api-key"},
        {"sk-ant-", 108, "anthropic-api-key"},
        {"sk_live_", 30, "stripe-secret-key"},
        {"xoxa-", 40, "slack-token"},
        {"rk_live_", 30, "stripe-restricted-key"},
        {"xoxb-", 40, "slack-token"},
        {"xoxp-", 40, "slack-token"},
        {"xoxr-", 40, "slack-token"},
        {"xoxs-", 40, "slack-token"},
        {"fm2_", 20, "fly-token"},
        {"AGE-SECRET-KEY-", 60, "age-secret-key"},
        {"FlyV1 ", 10, "fly-token"},
        {"vercel_", 20, "vercel-token"},
    };
    for (const auto& vendor : vendors) {
        const std::string whole = token(std::get<0>(vendor), std::get<1>(vendor));
        CAPTURE(whole);
        CHECK(detector(whole) == std::get<2>(vendor));
        CHECK(detector("a_key=" + whole + "\tand more") == std::get<2>(vendor));
        CHECK(detector(whole.substr(0, whole.size() - 1) + " and more").empty());
        CHECK(detector("x" + whole).empty());
        CHECK(detector("7" + whole).empty());
    }
}

TEST_CASE("private keys, web tokens and passwords in URLs are known by their structure") {
    const std::string begin = std::string{"-----BEGIN "} + "RSA PRIVATE KEY-----";
    for (const std::string& sequel :
         {"\n" + token("", 40), "\\r\\n" + token("", 40), "\nProc-Type: 4,ENCRYPTED\n\n" + token("", 40),
          std::string{" abc -----END RSA PRIVATE KEY-----"}}) {
        CHECK(detector("-" + begin + sequel) == "pem-private-key");
    }
    for (const std::string& sequel : {std::string{}, "\n" + token("", 39), " starts a key.\n" + token("", 40)}) {
        CHECK(detector(begin + sequel).empty());
    }
    CHECK(detector("-----BEGIN PUBLIC KEY-----\n" + token("", 64) + "\n-----END PUBLIC KEY-----").empty());

    const std::string part = token("eyJ", 10);
    CHECK(detector("Bearer " + part + "." + part + ".x") == "jwt");
    CHECK(detector("eyJ." + part + "." + part + ".x") == "jwt");
    for (const std::string& near : {part + "." + part, part + "." + part + ". ", part + "." + token("eyJ", 9) + ".x",
                                    token("eyJ", 9) + "." + part + ".x", part + "." + token("abc", 10) + ".x"}) {
        CHECK(detector(near).empty());
    }

    for (const char* url : {"postgres://me:p@db/x", "redis://:p@db", "see git+ssh://me:p@ss@db"}) {
        CHECK(detector(url) == "url-userinfo");
    }
    for (const char* url : {"a://me@db", "a://me:@db", "a://db:80/x@y", "a://db:80?x@y", "a://db:80#@y",
                            "a://db:80 x@y", "://me:p@db", "a://me@db:80"}) {
        CHECK(detector(url).empty());
    }
}

TEST_CASE("harmless look-alikes pass") {
    for (const std::string& text : {token("sk-learn", 40), token("sk-image", 40), token("sk-lego", 40),
                                    token("sk-base", 40), token("sk-misc", 40), token("akia", 20), token("task-", 40),
                                    std::string{"(vercel_deployment_settings.py:12),"}}) {
        CAPTURE(text);
        CHECK(detector(text).empty());
    }
    CHECK(detector(token("vercel_", 20) + ".py") == "vercel-token");
    CHECK(detector("vercel_" + std::string(24, 'q') + ".py") == "vercel-token");
    CHECK(detector("sk-learn/" + aws_key) == "aws-access-key-id");
}

TEST_CASE("the leftmost match is reported, masked") {
    const SecretMatch match = find_secret("a " + token("ghp_", 36) + " " + aws_key).value();
    CHECK(match.offset == 2);
    CHECK(match.size == 36);
    CHECK(match.mask == "ghp_QQ...36chars");
    CHECK(find_secret("a://:p@h").value().mask == "a://...8chars");
    CHECK(find_secret(token("AKIAx\xC3\xA9", 21)).value().mask == "AKIAx...20chars");
}

TEST_CASE("text that is all near misses is scanned to its end") {
    // Going over the rest again at each miss would take minutes.
    for (const std::string miss : {"sk-learn-", "eyJ-", "a://b", "-----BEGIN PRIVATE KEY-----.", "-"}) {
        std::string text;
        while (text.size() < 1'000'000) text += miss;
        CHECK(find_secret(text + " " + aws_key).value().offset == text.size() + 1);
    }
}

TEST_CASE("scenario 39: a credential in a later member refuses the whole batch, in both modes") {
    const Database database;
    const TestScope scope = database.open({.screen = secret_gate}).scope();
    const Json clean = Json::parse(R"(["9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
                                       "123e4567-e89b-42d3-a456-426614174000"])");
    for (const bool atomic : {true, false}) {
        const auto location = [&](const Json& record, const Json& doc, const std::string& tag) {
            auto batch = scope.batch();
            batch.append("s", clean).create("head", "k", doc, {.tags = Tags{tag}}).append("s", record);
            const Error error = atomic ? ERROR_OF(batch.commit()) : ERROR_OF(batch.commit_each());
            CHECK(json_form(error)["details"]["code"] == "secret_detected");
            CHECK(error.details().at("detector") == "aws-access-key-id");
            CHECK(json_form(error).dump().find(aws_key.substr(0, 7)) == std::string::npos);
            return error.details().at("location");
        };
        CHECK(location(aws_key, clean, "t") == "member[2].record");
        CHECK(location(clean, aws_key, "t") == "member[1].doc");
        CHECK(location(clean, clean, aws_key) == "member[1].tags");
    }
    CHECK(scope.stat("s").head_seq == 0);
    CHECK(!scope.get("head", "k"));
    CHECK(scope.append(aws_key, clean).seq == 1);
}

TEST_CASE("the gate sees every string of every write as its reader would") {
    const Database database;
    const TestScope scope = database.open({.screen = secret_gate}).scope();
    const auto location = [](const Error& error) { return error.details().at("location"); };
    const auto text = scope.with<JsonTextCodec>();
    const std::string escaped = R"("line\n\u0041)" + aws_key.substr(1) + '"';
    for (const std::string& record : {escaped, "{" + escaped + ":1}", R"({"a":[)" + escaped + R"(],"a":1})"}) {
        CHECK(location(ERROR_OF(text.append("s", record))) == "note[0].content");
    }
    CHECK(text.append("s", R"(["AKIA","is a prefix, but a short string"])").seq == 1);
    CHECK(text.append("s", R"({"AKIA":"and_a_long_neighbour"})").seq == 2);

    // In CBOR, the byte before a string of this length is the letter t.
    CHECK(location(ERROR_OF(scope.with<CborCodec>().append("s", aws_key))) == "note[0].content");
    const std::vector<std::string> records{"fine", "\xFF" + aws_key};
    CHECK(location(ERROR_OF(scope.with<BytesCodec>().append_many("s", records))) == "note[1].content");
    CHECK(location(ERROR_OF(scope.append("s", 1, {.headers = {{"h", aws_key}}}))) == "note[0].headers");
    CHECK(location(ERROR_OF(scope.append("s", 1, {.headers = {{aws_key, "v"}}}))) == "note[0].headers");
    CHECK(ERROR_OF(scope.create("head", "k", aws_key)).code() == Errc::secret_detected);
    CHECK(ERROR_OF(scope.annotate("s", 1, aws_key, 0)).code() == Errc::secret_detected);
    CHECK(scope.stat("s").head_seq == 2);
}

}  // namespace weir::test::gate
