#pragma once

// Each target takes any bytes, and says whether its parser accepted them. A weir::Error is a refusal. Any other
// exception, a broken law and whatever a sanitizer sees are findings.

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/user/row_text.hpp>
#include <weir/capture.hpp>
#include <weir/codecs.hpp>
#include <weir/dynamodb.hpp>
#include <weir/dynamodb/detail/item_text.hpp>
#include <weir/dynamodb/detail/short_forms.hpp>
#include <weir/json_forms.hpp>
#include <weir/replication.hpp>
#include <weir/secret_gate.hpp>
#include <weir/sqlite.hpp>
#include <weir/sync_http/detail/url.hpp>
#include <weir/sync_protocol.hpp>
#include <weir/tags.hpp>
#include <weir/verify.hpp>

#ifdef WEIR_FUZZ_SIMDJSON
#include <weir/simdjson.hpp>
#endif

namespace weir::fuzz {

namespace dynamo = detail::dynamo;

inline void law(bool holds, const std::string& text) {
    if (!holds) throw std::logic_error{"a law is broken: " + text};
}

template <class Work>
bool accepts(Work&& work) {
    try {
        std::forward<Work>(work)();
        return true;
    } catch (const Error& error) {
        law(error.code() != Errc::storage, std::string{"bad input never reaches the database: "} + error.what());
        return false;
    } catch (const dynamo::Fault&) {
        return false;
    }
}

/// An empty namespace for each input, in a database that is renewed now and then.
struct Sandbox {
    static inline std::optional<StreamEngine<Sqlite>> engine;
    static inline int uses = 0;

    static Scope<Sqlite> next() {
        if (uses++ % 500 == 0) engine.emplace(Sqlite::Options{.path = ":memory:"});
        return engine->scope(std::to_string(uses));
    }
};

inline void require_sound(const Scope<Sqlite>& scope, std::optional<Damage> excused = {}) {
    for (const Problem& problem : verify(scope).problems) {
        law(problem.damage == excused, "what is stored is sound: " + problem.message);
    }
}

/// Runs `work` on each part between separators. True if it accepted them all.
inline bool each_part(std::string_view input, char separator, const std::function<bool(std::string_view)>& work) {
    bool all = true;
    for (const std::string_view part : dynamo::split_text(input, separator, 16)) all = work(part) && all;
    return all;
}

/// The input as a chunk, and then with its header made right, so that mutations get past the checksum.
inline bool chunk(std::string_view input) {
    const bool as_given = accepts([&] { static_cast<void>(inspect_chunk(input)); });
    if (input.size() < chunk_header_bytes) return false;
    std::string mended{input};
    const bool packed = mended[detail::chunk_compression_at] == 1;
    const std::size_t stated = detail::little_endian_at(mended, detail::chunk_expanded_size_at, 4);
    detail::write_chunk_header(mended, packed ? Compression::zstd : Compression::none,
                               packed ? stated : mended.size() - chunk_header_bytes);
    ChunkInfo info;
    if (!accepts([&] { info = inspect_chunk(mended); })) return false;
    const Scope<Sqlite> scope = Sandbox::next();
    const auto apply = [&] { return Replica{scope, info.site, {.accept_loss = true}}.apply(mended); };
    const bool applied = accepts(apply);
    if (applied) law(apply().versions == 0, "a repeated chunk changes nothing");
    // Records are moved without being parsed.
    require_sound(scope, Damage::bad_entry);
    return as_given && applied;
}

template <class Cursor>
bool cursor_of_sort(std::string_view prefix, std::string_view input) {
    const auto round_trip = [](std::string_view text) {
        return accepts([&] {
            const Cursor cursor = Cursor::parse(text);
            law(Cursor::parse(cursor.to_string()) == cursor, "a cursor survives its text");
        });
    };
    // Also with its check made right.
    const auto bytes = input.starts_with(prefix) ? detail::from_hex(input.substr(prefix.size())) : std::nullopt;
    round_trip(detail::seal_cursor(
        prefix, bytes && bytes->size() > 4 ? bytes->substr(0, bytes->size() - 4) : std::string{input}));
    return round_trip(input);
}

inline bool cursor(std::string_view input) {
    return cursor_of_sort<FeedCursor>("f1-", input) || cursor_of_sort<Watermark>("w1-", input) ||
           cursor_of_sort<ExportCursor>("x1-", input) || cursor_of_sort<FindCursor>("t1-", input);
}

/// A shard iterator, as given and as the text inside one.
inline bool token(std::string_view input) {
    const auto round_trip = [](std::string_view text) {
        const auto parsed = dynamo::parse_iterator_token(text);
        if (parsed) law(dynamo::parse_iterator_token(parsed->text()) == parsed, "a token survives its text");
        return parsed.has_value();
    };
    law(detail::from_base64(detail::to_base64(input)) == input, "base64 gives the bytes back");
    return round_trip(input) || round_trip(detail::to_base64(input));
}

inline bool arn(std::string_view input) {
    const auto parsed = dynamo::parse_stream_arn(input);
    if (parsed) law(parsed->text() == input, "an ARN has one spelling");
    return parsed.has_value();
}

inline bool time(std::string_view input) {
    const std::optional<Timestamp> parsed = parse_time(input);
    // An offset can carry a time out of the years that have four digits.
    const std::string text = parsed ? format_time(*parsed) : "";
    if (text.size() == 27 && text.front() != '-') law(parse_time(text) == parsed, "a time survives its text");
    return parsed.has_value();
}

inline bool number(std::string_view input) {
    return accepts([&] {
        const detail::Decimal value = detail::Decimal::parse(input).checked();
        law(detail::Decimal::parse(value.text()) == value, "a number survives its text");
        law(value.plus({}) == value, "adding zero changes nothing");
    });
}

/// Reads the text as each kind of expression, and runs what it gets on an item.
inline bool expression(std::string_view input) {
    static const Json request = Json::parse(R"({"ExpressionAttributeNames": {"#n": "name", "#m": "a.b", "#d": "$N"},
        "ExpressionAttributeValues": {":n": {"N": "1.5"}, ":s": {"S": "x"}, ":t": {"SS": ["x", "y"]},
                                      ":l": {"L": [{"M": {}}]}, ":b": {"B": "AA=="}, ":y": {"S": "M"}}})");
    static const Json item = Json::parse(R"({"id": "a", "n": 2, "s": "x\n", "b": {"$B": "AAE="}, "w": {"k": null},
        "l": ["x", 1, {"k": [true]}], "m": {"$M": {"$N": "text"}}, "tags": {"$SS": ["x"]}})");
    dynamo::Placeholders placeholders{
        dynamo::Members{request, {"ExpressionAttributeNames", "ExpressionAttributeValues"}}};
    const auto meaning = [&] { return dynamo::Meaning{"Expression", placeholders}; };
    const auto require_canonical = [](const Json& made) {
        law(accepts([&] { law(detail::canonical_attributes(made, "it", {}) == made, "a result is canonical"); }),
            "a result is an item");
        std::string text;
        dynamo::append_item(text, made);
        law(text == dynamo::item_to_wire(made).dump(), "an item has one text on the wire");
    };
    const bool is_condition = accepts([&] {
        const Condition condition = meaning().condition(input);
        const detail::CheckedCondition shortened{dynamo::in_short_forms(condition), {}};
        law(shortened.holds(item) == detail::condition_holds(condition, item), "a condition's short form agrees");
    });
    const bool is_projection = accepts([&] { require_canonical(meaning().projection(input).of(item)); });
    const bool is_update = accepts([&] {
        const Update update = meaning().update(input);
        const Json key = detail::tagged_value("id", "a");
        const Json made = detail::CheckedUpdate{update, key, {}, 4'096}.applied_to(item, key);
        require_canonical(made);
        law(detail::CheckedUpdate{dynamo::in_short_forms(update), key, {}, 4'096}.applied_to(item, key) == made,
            "an update's short form agrees");
    });
    return is_condition || is_projection || is_update;
}

/// Requests of the form `Operation {...}`, with tabs between, against an account that has the table `orders`.
inline bool dynamodb(std::string_view input) {
    const Scope<Sqlite> scope = Sandbox::next();
    const Table table = Tables{scope}.create("orders", {.stream = StreamOptions{.shards = 1}});
    const StreamId stream = *table.describe().latest_stream;
    const dynamo::StreamArn name{"aws", "dynamodb", "us-east-1", stream};
    const std::string shard = ChangeStreams{scope}.describe(stream).shards.at(0).id;
    const std::map<std::string, std::string> known{
        {"$ARN", name.text()},
        {"$SHARD", shard},
        {"$ITERATOR", dynamo::IteratorToken{name, shard, {}, detail::system_now()}.text()}};
    const bool accepted = each_part(input, '\t', [&](std::string_view request) {
        const auto words = dynamo::split_text(request, ' ', 2);
        std::string body{words.back()};
        for (const auto& [mark, value] : known) {
            if (const std::size_t at = body.find(mark); at != std::string::npos) body.replace(at, mark.size(), value);
        }
        const bool of_streams =
            request.starts_with("GetS") || request.starts_with("GetR") || words[0].find("Stream") != std::string::npos;
        const std::string target =
            (of_streams ? "DynamoDBStreams_20120810." : "DynamoDB_20120810.") + std::string{words[0]};
        const DynamoDbResponse response = DynamoDbHandler{*Sandbox::engine}.handle(scope.name(), target, body);
        law(response.status != 500 && Json::accept(response.body),
            "a bad request is the client's fault: " + response.body);
        return response.status == 200;
    });
    require_sound(scope);
    return accepted;
}

/// The ledger's JSON requests, of the form `verb {...}`, with tabs between.
inline bool request(std::string_view input) {
    const Scope<Sqlite> scope = Sandbox::next();
    const JsonForms forms{scope};
    const bool accepted = each_part(input, '\t', [&](std::string_view line) {
        const auto words = dynamo::split_text(line, ' ', 2);
        return accepts([&] {
            const Json json = parse_json_request(words.back());
            const Json result = words[0] == "append"  ? forms.append(json)
                                : words[0] == "batch" ? forms.batch(json)
                                : words[0] == "read"  ? forms.read(json)
                                : words[0] == "stat"  ? forms.stat(json)
                                                      : forms.get(json);
            law(Json::accept(result.dump()), "a result is JSON");
        });
    });
    require_sound(scope);
    return accepted;
}

/// What reads a stored record: the CBOR codec, the check of JSON text and the secret gate.
struct Event {
    static constexpr std::string_view type_name = "event";
    using Texts = std::map<std::string, std::string>;
    BOOST_HANA_DEFINE_STRUCT(Event, (std::vector<Json>, a), (std::optional<Texts>, b), (std::optional<double>, c));
};

/// What `Codec` stores of the record that `decode` gives, or why either refuses.
template <class Codec, class Decode>
std::string stored_again(const Decode& decode) {
    try {
        return Codec::encode(decode(), {}).bytes;
    } catch (const Error& error) {
        return error.what();
    }
}

inline void check_codecs_agree(const Encoded& stored) {
    using Typed = TypedCodec<Event>;
    const std::string event = stored_again<JsonCodec>([&] {
        Json tree = JsonCodec::decode(stored);
        return detail::typed::write(detail::typed::read<Event>(tree, {}), {});
    });
    law(stored_again<Typed>([&] { return Typed::decode(stored); }) == event, "TypedCodec agrees with the tree");
#ifdef WEIR_FUZZ_SIMDJSON
    law(stored_again<Typed>([&] { return SimdTypedCodec<Event>::decode(stored); }) == event,
        "SimdTypedCodec agrees with the tree");
    law(stored_again<JsonCodec>([&] { return SimdJsonCodec::decode(stored); }) ==
            stored_again<JsonCodec>([&] { return JsonCodec::decode(stored); }),
        "SimdJsonCodec agrees with JsonCodec");
#endif
}

inline bool record(std::string_view input) {
    const std::string bytes{input};
    for (const char* encoding : {"json", "cbor", "bytes"}) {
        accepts([&] { secret_gate({.encoding = encoding, .content = bytes}); });
    }
    check_codecs_agree({bytes, "json", "event"});
    const bool is_json = accepts([&] { JsonTextCodec::encode(bytes, {}); });
    if (is_json) law(accepts([&] { JsonCodec::decode({bytes, "json"}); }), "JSON that is stored can be read");
    return accepts([&] { CborCodec::decode({bytes, "cbor"}); }) || is_json;
}

/// Lines of a capture stream, each a kind, a space and a record. A mirror stops at none of them if told to go on.
inline bool rows(std::string_view input) {
    const std::vector<detail::user::Column> columns{
        {.type = detail::user::Type::real}, {.type = detail::user::Type::blob}, {}};
    detail::postgres::read_row_text(input, columns);
    detail::sqlite::read_index_text(input);
    const auto scope = StreamEngine<Sqlite>{{.path = ":memory:"}}.scope().with<BytesCodec>();
    const bool is_stored = each_part(input, '|', [&](std::string_view line) {
        const std::size_t space = std::min(line.find(' '), line.size());
        const AppendOptions options{.kind = std::string{line.substr(0, space)}, .tags = {"ends"}};
        return accepts([&] { scope.append("rows", std::string{line.substr(space)}, options); });
    });
    MirrorReport report;
    law(accepts([&] {
            report = Mirror{scope, {{"t"}}, {.on_conflict = OnConflict::overwrite, .skip_unfit = true}}.catch_up();
        }),
        "no record stops a mirror that skips what is unfit");
    return is_stored && report.unfit == 0;
}

/// A line of a tokens file.
inline bool grant(std::string_view input) {
    return accepts([&] { detail::validate_grant(SyncGrant::parse(input)); });
}

inline bool url(std::string_view input) {
    return accepts([&] {
        const auto parsed = detail::ServerUrl::parse(input);
        law(!parsed.host.empty() && parsed.port >= 1 && parsed.port <= 65'535, "a URL has a host and a port");
    });
}

/// An erasure notice, and what an export under a prefix makes of it.
inline bool notice(std::string_view input) {
    return accepts([&] {
        const ErasureNotice parsed = ErasureNotice::parse(input);
        law(ErasureNotice::parse(parsed.to_string()) == parsed, "a notice survives its text");
        if (const auto sent = detail::forgetting_under(parsed, "a/"))
            static_cast<void>(ErasureNotice::parse(*sent).is_about("a/s"));
    });
}

/// Sync requests of the form `operation {...}`, with tabs between, by a token for the prefix `a/`. `$CURSOR` stands for
/// a cursor that was made under no prefix.
inline bool sync_request(std::string_view input) {
    const Scope<Sqlite> scope = Sandbox::next();
    scope.batch().append("b/hidden", std::string(5'000, 'x')).append("a/s", 1).commit();
    const std::string unbounded = Exporter{scope}.first({.chunk_bytes = 4'096}).next->to_string();
    const SyncHandler handler{*Sandbox::engine, {{{"t", std::string{scope.name()}, "a/", true, true}}}};
    const bool accepted = each_part(input, '\t', [&](std::string_view line) {
        const auto words = dynamo::split_text(line, ' ', 2);
        std::string body{words.back()};
        if (const std::size_t at = body.find("$CURSOR"); at != std::string::npos) body.replace(at, 7, unbounded);
        const SyncResponse response = handler.handle("t", words[0], body);
        law(response.status < 500, "a bad request is the client's fault: " + response.body);
        law(input.find("hidden") != std::string_view::npos || response.body.find("b/hidden") == std::string::npos,
            "nothing outside the prefix is sent");
        return response.status == 200;
    });
    require_sound(scope, Damage::bad_entry);
    return accepted;
}

/// What a server answers to a pushed chunk, and the same body as a failure.
inline bool sync_response(std::string_view input) {
    namespace wire = detail::wire;
    const std::string body{input};
    const bool is_error = !wire::read_error({409, body}).details().contains("status");
    return accepts([&] { wire::read_applied(wire::read_response({200, body})); }) || is_error;
}

using Target = bool (*)(std::string_view);

inline const std::map<std::string, Target> targets{{"arn", arn},
                                                   {"chunk", chunk},
                                                   {"cursor", cursor},
                                                   {"dynamodb", dynamodb},
                                                   {"expression", expression},
                                                   {"number", number},
                                                   {"record", record},
                                                   {"request", request},
                                                   {"rows", rows},
                                                   {"time", time},
                                                   {"token", token},
                                                   {"grant", grant},
                                                   {"notice", notice},
                                                   {"sync_request", sync_request},
                                                   {"sync_response", sync_response},
                                                   {"url", url}};

}  // namespace weir::fuzz
