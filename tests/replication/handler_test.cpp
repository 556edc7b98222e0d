#include <weir/changes.hpp>
#include <weir/replication/detail/export_cursor.hpp>
#include <weir/retention.hpp>
#include <weir/sync_protocol.hpp>
#include <weir/verify.hpp>

#include "nodes.hpp"

namespace weir::test::replication::served {

using Catch::Matchers::ContainsSubstring;

/// A hub with a handler, which its clients call directly.
struct Hub {
    Node hub;
    Node device;
    Node other;
    std::vector<Error> logged;
    std::vector<SyncGrant> grants{{"token-a", "shop", "a/", true, true},     {"token-b", "shop", "b/", true, true},
                                  {"token-all", "shop", "", true, true},     {"token-up", "shop", "a/", true, false},
                                  {"token-down", "shop", "a/", false, true}, {"token-bank", "bank", "", true, true}};
    std::vector<std::string> operations;
    std::vector<Duration> pauses;

    SyncResponse handle(std::string_view token, std::string_view operation, std::string_view body) {
        operations.emplace_back(operation);
        const SyncHandler handler{hub.engine, {grants, [&](const Error& error) { logged.push_back(error); }}};
        return handler.handle(token, operation, body);
    }

    SyncResponse ask(std::string_view token, const Node& as, std::string_view operation, Json fields = Json::object(),
                     std::string_view chunk = {}) {
        fields["site"] = to_string(as.site.id());
        return handle(token, operation, fields.dump().append("\n").append(chunk));
    }

    SyncRemote remote(const std::string& token) {
        const auto send = [this, token](std::string_view operation, const std::string& body, const std::stop_token&) {
            return handle(token, operation, body);
        };
        return {send, {.wait = [this](Duration delay) { pauses.push_back(delay); }}};
    }
};

Json line_of(const SyncResponse& response) { return Json::parse(response.body.substr(0, response.body.find('\n'))); }

/// A first chunk of `site`'s, with one notice.
std::string notice_chunk(const Uuid& site, const char* kind, const Uuid& signer, const std::string& payload) {
    using namespace detail;
    std::string out(chunk_header_bytes, '\0');
    put_section(out, Section::run, RunSection{1, 7, 0, {}, {Space::notice, kind, to_string(signer)}}.pack());
    put_section(out, Section::entry, EntrySection::pack_start({{.seq = 1, .id = new_uuid()}, {.payload = payload}}),
                payload);
    put_section(out, Section::window, WindowSection{site, "shop", SiteFilter::only(site), {}, {1, 7}, {}, true}.pack());
    return seal_chunk(std::move(out), Compression::none);
}

TEST_CASE_METHOD(Hub, "devices push their own writes and pull their prefix, with no echo") {
    device.write("a/up", 3, 5'000);
    other.write("b/up", 1, 10);
    hub.write("a/down", 2, 5'000);
    const SyncOptions options{.chunk_bytes = GENERATE(4'096U, 1U << 20U),
                              .compression = has_zstd ? Compression::zstd : Compression::none};
    CHECK(sync(device.json, remote("token-a"), options).rows == 3);
    CHECK(sync(other.json, remote("token-b"), options).rows == 1);
    CHECK(sync(remote("token-a"), device.json, options).rows == 2);
    CHECK(sync(device.json, remote("token-a"), options).rows == 0);
    CHECK(device.json.stat("b/up").head_seq == 0);
    const Node archive;
    CHECK(sync(remote("token-all"), archive.json, options).rows == 6);
    CHECK(archive.contents() == hub.contents());
    CHECK((logged.empty() && verify(hub.engine).ok() && verify(device.engine).ok()));
    CHECK(hub.site.sources().size() == 2);
}

TEST_CASE_METHOD(Hub, "a sync takes one request for each chunk, and one or two more") {
    device.write("a/up", 3, 3'000);
    hub.write("a/down", 2, 3'000);
    sync(device.json, remote("token-a"), {.chunk_bytes = 4'096});
    sync(remote("token-a"), device.json, {.chunk_bytes = 4'096});
    CHECK(operations == std::vector<std::string>{"push/begin", "push/chunk", "push/chunk", "push/chunk", "pull/begin",
                                                 "pull/chunk", "pull/chunk", "pull/acknowledge"});
}

TEST_CASE_METHOD(Hub, "a token must match whole, and opens only its own direction") {
    for (const std::string& token :
         std::vector<std::string>{"", "token-", "token-c", "Token-a", "token-atoken-a", std::string(600, 't')}) {
        CHECK(ask(token, device, "pull/begin").status == 401);
        CHECK_FALSE(SyncHandler{hub.engine, {grants}}.knows(token));
    }
    CHECK(ERROR_OF(sync(device.json, remote("token-c"))).code() == Errc::permission_denied);
    for (const char* operation : {"push/begin", "push/chunk"})
        CHECK(ask("token-down", device, operation).status == 403);
    for (const char* operation : {"pull/begin", "pull/chunk", "pull/acknowledge"})
        CHECK(ask("token-up", device, operation).status == 403);
    CHECK((pauses.empty() && hub.footprint() == 0));
    for (const Error& error : logged)
        CHECK_THAT(error.what() + Json(error.details()).dump(), !ContainsSubstring("oken-"));
}

TEST_CASE_METHOD(Hub, "a token reaches its own namespace, whatever the chunk or the cursor names") {
    hub.write("secret", 2, 3'000);
    device.write("s", 1, 10);
    sync(device.json, remote("token-bank"));
    CHECK((hub.engine.scope("bank").stat("s").count == 1 && hub.json.stat("s").head_seq == 0));
    const std::string cursor = hub.exporter.first({.chunk_bytes = 4'096}).next->to_string();
    const SyncResponse response = ask("token-bank", device, "pull/chunk", {{"cursor", cursor}});
    CHECK(response.status == 400);
    CHECK_THAT(response.body, !ContainsSubstring("secret"));
}

TEST_CASE_METHOD(Hub, "a token pulls nothing outside its prefix, whatever the request or the cursor claims") {
    hub.write("b/secret", 1, 10'000);
    hub.write("a/s", 1, 10);
    const Chunk inside_secret = hub.exporter.first({.chunk_bytes = 4'096});
    for (const char* prefix : {"", "a", "b/"}) {
        detail::ExportState state = detail::ExportCursorGate::state(*inside_secret.next);
        state.prefix = prefix;
        CHECK(ask("token-a", device, "pull/chunk", {{"cursor", detail::ExportCursorGate::cursor(state).to_string()}})
                  .status == 403);
    }
    CHECK(ERROR_OF(sync(remote("token-a"), device.json, {.prefix = "b/"})).code() == Errc::permission_denied);

    detail::ExportState state = detail::ExportCursorGate::state(*inside_secret.next);
    state.prefix = "a/";
    for (const Json& request :
         {Json::object(), Json{{"cursor", detail::ExportCursorGate::cursor(state).to_string()}}}) {
        const SyncResponse response = ask("token-a", device, "pull/chunk", request);
        CHECK((response.status == 200 && response.body.size() < 400));
        CHECK_THAT(response.body, ContainsSubstring("a/s") && !ContainsSubstring("secret"));
    }
}

TEST_CASE_METHOD(Hub, "a token pushes nothing outside its prefix, and its device can go on") {
    hub.json.append("b/s", "kept");
    device.json.append("b/stray", 1);
    device.json.append("a/s", 1);
    const Error refusal = ERROR_OF(sync(device.json, remote("token-a")));
    CHECK((refusal.code() == Errc::permission_denied && refusal.details().at("name") == "b/stray"));
    CHECK(logged.at(0).details().at("client_site") == to_string(device.site.id()));
    CHECK(sync(device.json, remote("token-a"), {.prefix = "a/"}).left_out == std::vector<std::string>{"b/stray"});
    CHECK(hub.json.stat("a/s").count == 1);
    Retention{device.json}.erase_namespace({.forget_name = true});
    sync(device.json, remote("token-a"), {.prefix = "a/"});
    CHECK((hub.json.stat("a/s").head_seq == 0 && hub.json.read("b/s").entries.at(0).record == "kept"));
}

TEST_CASE_METHOD(Hub, "a token belongs to the first site that uses it, and to none that the server knows otherwise") {
    const Node by_file;
    const Node held;
    const Node named;
    by_file.json.append("s", 1);
    sync(by_file.json, hub.json);
    Retention{hub.json}.register_replica(to_string(held.site.id()) + "/shop");
    grants.push_back({"token-named", "shop", "", true, true, named.site.id()});
    sync(device.json, remote("token-a"));

    CHECK(ask("token-a", other, "push/begin").status == 403);
    CHECK(ask("token-named", other, "push/begin").status == 403);
    for (const Node* known : std::vector<const Node*>{&device, &by_file, &held, &named})
        CHECK(ask("token-b", *known, "push/begin", {{"start_over", true}}).status == 403);
    CHECK(ask("token-b", hub, "push/begin").status == 400);
    CHECK(hub.replica_of(by_file).checkpoint().version() == 1);
    CHECK(ask("token-b", other, "push/begin").status == 200);
    CHECK(ask("token-named", named, "push/begin").status == 200);
}

TEST_CASE_METHOD(Hub, "the operator gives a site a new token, or a token a new site, by naming the site") {
    device.json.append("a/s", 1);
    sync(device.json, remote("token-a"));
    device.json.append("a/s", 2);
    CHECK_THAT(ERROR_OF(sync(device.json, remote("token-up"))).what(), ContainsSubstring(to_string(device.site.id())));
    grants.at(3).site = device.site.id();
    CHECK(sync(device.json, remote("token-up")).rows == 1);
    grants.at(0).site = other.site.id();
    CHECK(sync(remote("token-a"), other.json).rows == 2);
    grants.at(0).site.reset();
    CHECK(ask("token-a", device, "pull/begin").status == 403);
}

TEST_CASE_METHOD(Hub, "a read-only engine serves pulls to a token that names its site") {
    if (dbms() != Dbms::mongodb) return;
    hub.write("a/s", 1, 10);
    CHECK(hub.version() == 1);
    AnyBackend::Options options = hub.db.options();
    options.read_only = true;
    grants.at(0).site = device.site.id();
    const SyncHandler handler{Engine{options}, {grants}};
    const auto send = [&](std::string_view operation, const std::string& body, const std::stop_token&) {
        return handler.handle("token-a", operation, body);
    };
    CHECK(sync(SyncRemote{send}, device.json).rows == 1);
}

TEST_CASE_METHOD(Hub, "a chunk cannot speak for another site") {
    const Uuid site = device.site.id();
    other.json.append("a/s", 1);
    sync(other.json, device.json);
    CHECK(ask("token-b", other, "push/begin").status == 200);
    const auto push = [&](const std::string& chunk) {
        return ask("token-a", device, "push/chunk", Json::object(), chunk).status;
    };
    CHECK(push(other.window().at(0).bytes) == 403);
    CHECK(push(device.window().at(0).bytes) == 403);
    const std::string erasure = ErasureNotice{.target = ErasureTarget::stream, .name = "a/s"}.to_string();
    CHECK(push(notice_chunk(site, "erasure", other.site.id(), erasure)) == 403);
    CHECK(push(notice_chunk(site, "erasure", hub.site.id(), erasure)) == 403);
    CHECK(push(notice_chunk(site, "rumour", site, "{}")) == 403);
    CHECK(push(notice_chunk(site, "handover", site,
                            HandoverNotice{"", "a/s", other.site.id(), hub.site.id(), 1}.to_string())) == 403);
    CHECK(hub.version() == 0);
    CHECK(push(notice_chunk(site, "erasure", site, erasure)) == 200);
}

TEST_CASE_METHOD(Hub, "holds are acknowledged over the wire, and a token reaches only its own") {
    hub.write("a/down", 1, 10);
    hub.write("b/down", 1, 10);
    Retention{hub.json}.register_replica("archive");
    CHECK_FALSE(sync(remote("token-a"), device.json).acknowledged);
    const SyncReport report = sync(remote("token-a"), device.json, {.register_hold = true});
    CHECK((report.acknowledged && report.hold == to_string(device.site.id()) + "/shop"));
    CHECK(ERROR_OF(sync(remote("token-a"), device.json, {.hold = "archive"})).code() == Errc::permission_denied);
    CHECK(ask("token-a", device, "pull/acknowledge", {{"hold", "archive"}, {"version", 2}}).status == 403);
    CHECK(ask("token-a", device, "pull/acknowledge", {{"version", 3}}).status == 400);
    for (const Hold& hold : Retention{hub.json}.holds()) CHECK(hold.version == (hold.name == "archive" ? 0 : 2));
    Retention{hub.json}.drop_hold(Holder::replica, report.hold);
    CHECK(ERROR_OF(sync(remote("token-a"), device.json, {.hold = report.hold})).code() == Errc::not_found);

    device.write("a/up", 1, 10);
    CHECK(sync(device.json, remote("token-a"), {.register_hold = true}).acknowledged);
    CHECK(Retention{device.json}.holds().at(0).behind == 0);
}

TEST_CASE_METHOD(Hub, "a lost request or response costs one more request, and nothing lands twice") {
    device.write("a/up", 2, 5'000);
    hub.write("a/down", 2, 5'000);
    const bool loses_response = GENERATE(false, true);
    SyncRemote flaky = remote("token-a");
    std::size_t sent = 0;
    flaky.send = [&, send = flaky.send](std::string_view operation, const std::string& body,
                                        const std::stop_token& stop) {
        if (++sent % 2 == 0) return send(operation, body, stop);
        if (loses_response) send(operation, body, stop);
        throw Error{Errc::unavailable, "cut", {}, Disposition::unknown};
    };
    const SyncReport up = sync(device.json, flaky, {.chunk_bytes = 4'096});
    const SyncReport down = sync(flaky, device.json, {.chunk_bytes = 4'096, .register_hold = true});
    CHECK(std::ssize(pauses) == up.chunks + down.chunks + 3);
    CHECK(device.contents() == hub.contents());
    CHECK((hub.version() == 2 && device.version() == 2 && down.acknowledged));
}

TEST_CASE_METHOD(Hub, "a client backs off, gives up in doubt, and goes on at its next call") {
    using std::chrono::seconds;
    device.write("a/up", 1, 10);
    SyncRemote failing = remote("token-a");
    failing.retry.attempts = 5;
    failing.retry.delay = seconds{2};
    failing.retry.delay_max = seconds{8};
    failing.send = [send = failing.send](std::string_view operation, const std::string& body,
                                         const std::stop_token& stop) {
        return operation == "push/chunk" ? SyncResponse{502, "<html>"} : send(operation, body, stop);
    };
    const Error error = ERROR_OF(sync(device.json, failing, {.register_hold = true}));
    CHECK((error.code() == Errc::unavailable && error.disposition() == Disposition::unknown));
    REQUIRE(pauses.size() == 4);
    for (std::size_t i = 0; i < pauses.size(); ++i) {
        const seconds longest{std::min(2 << i, 8)};
        CHECK((longest / 2 <= pauses[i] && pauses[i] <= longest));
    }
    CHECK(Retention{device.json}.holds().at(0).version == 0);
    CHECK(sync(device.json, remote("token-a")).rows == 1);
}

TEST_CASE_METHOD(Hub, "a page that is not the protocol's is never taken for success") {
    device.write("a/up", 1, 10);
    const std::string page = GENERATE("<html>Log in to the Wi-Fi</html>", "{}", "");
    SyncRemote portal = remote("token-a");
    portal.send = [&, send = portal.send](std::string_view operation, const std::string& body,
                                          const std::stop_token& stop) {
        return operation.ends_with("/chunk") ? SyncResponse{200, page} : send(operation, body, stop);
    };
    CHECK(ERROR_OF(sync(device.json, portal, {.register_hold = true})).code() == Errc::invalid_argument);
    CHECK(ERROR_OF(sync(portal, device.json)).code() == Errc::invalid_argument);
    CHECK(Retention{device.json}.holds().at(0).version == 0);
}

TEST_CASE_METHOD(Hub, "the log has the cause of a database's failure, and the client only its code") {
    const Errc code = GENERATE(Errc::busy, Errc::corrupt, Errc::permission_denied);
    AnyBackend::Options options = hub.db.options();
    bool fails = false;
    options.intercept = [&](std::string_view, const std::function<void()>& proceed) {
        if (fails) throw Error{code, "b/secret", {{"stream", "b/secret"}}};
        proceed();
    };
    const SyncHandler handler{Engine{options}, {grants, [&](const Error& error) { logged.push_back(error); }}};
    fails = true;
    const SyncResponse response =
        handler.handle("token-a", "pull/begin", Json{{"site", to_string(device.site.id())}}.dump());
    CHECK((response.status == (code == Errc::busy ? 503 : 500) && line_of(response).at("error") == to_string(code)));
    CHECK_THAT(response.body, !ContainsSubstring("secret"));
    CHECK_THAT(logged.at(0).what(), ContainsSubstring("b/secret"));
}

TEST_CASE_METHOD(Hub, "a malformed request is the client's fault") {
    for (const std::string& body :
         std::vector<std::string>{"", "[]", "{}", R"({"site": 7})", R"({"site": "x"})", std::string(9'000, '['),
                                  std::string(sync_request_bytes_max + 1, ' ')})
        CHECK(handle("token-a", "pull/begin", body).status == 400);
    for (const char* fields : {R"({"chunk_bytes": 1})", R"({"chunk_bytes": -1})", R"({"chunk_bytes": 33554433})",
                               R"({"since": "w1-00"})", R"({"cursor": 1})", R"({"zstd": "yes"})"})
        CHECK(ask("token-a", device, "pull/chunk", Json::parse(fields)).status == 400);
    CHECK(ask("token-a", device, "push/chunk", Json::object(), "weir").status == 400);
    CHECK(ask("token-a", device, "push/nothing").status == 404);
    CHECK(ask("token-a", device, "v1/push/begin").body.find("a URL ends before /v1") != std::string::npos);
}

TEST_CASE("a line of a tokens file is read strictly, and its error shows no token") {
    const SyncGrant grant =
        SyncGrant::parse(R"({"pull": false, "push": true, "prefix": null, "namespace": "n", "token": "s3cret"})");
    CHECK((grant.token == "s3cret" && grant.ns == "n" && grant.prefix.empty() && grant.push && !grant.pull &&
           !grant.site));
    for (const char* rest : {R"(, "prefx": "a/"})", R"(, "prefix": "a/", "prefix": ""})", R"(, "prefix": 7})",
                             R"(, "site": "s3cret"})", R"(, "s3cret": 1})", R"(, s3cret})", ""}) {
        const Error error = ERROR_OF(SyncGrant::parse(
            std::string{R"({"token": "s3cret", "namespace": "n", "push": true, "pull": true)"} + rest));
        CHECK(error.code() == Errc::invalid_argument);
        CHECK_THAT(error.what(), !ContainsSubstring("s3cret"));
    }
    const Node hub;
    for (const std::vector<SyncGrant>& grants :
         {std::vector<SyncGrant>{grant, grant}, std::vector<SyncGrant>{{"", "n"}}, std::vector<SyncGrant>{{"a b", "n"}},
          std::vector<SyncGrant>{{"t", ""}}})
        CHECK(ERROR_OF(SyncHandler<AnyBackend>(hub.engine, {grants})).code() == Errc::invalid_argument);
}

}  // namespace weir::test::replication::served
