#include <cstddef>
#include <random>
#include <span>
#include <stdexcept>

#include <weir/schedule.hpp>
#include <weir/tags.hpp>

#include "records.hpp"
#include "verb.hpp"

namespace weirctl::appending {

weir::AppendOptions options_of(const Invocation& call) {
    weir::AppendOptions options;
    options.kind = call.text("--kind");
    if (call.has("--kind") && options.kind.empty()) throw std::invalid_argument{"--kind is empty"};
    options.tags = call.texts("--tag");
    for (const std::string& header : call.texts("--header")) {
        const std::size_t sign = header.find('=');
        if (sign == std::string::npos) throw std::invalid_argument{"--header takes NAME=VALUE"};
        if (!options.headers.emplace(header.substr(0, sign), header.substr(sign + 1)).second)
            throw std::invalid_argument{"--header gives one name twice"};
    }
    options.expected_seq = call.integer("--expected-seq");
    if (call.has("--idempotency-key")) options.idempotency_key = call.text("--idempotency-key");
    return options;
}

using TextScope = weir::Scope<AnyBackend, weir::JsonTextCodec>;

void print_receipt(std::int64_t seq, const weir::Uuid& id, weir::Timestamp created_at) {
    print_line(fmt::format(R"({{"seq":{},"id":"{}","created_at":"{}"}})", seq, weir::to_string(id),
                           weir::format_time(created_at)));
}

std::string random_name() {
    std::random_device device;
    return fmt::format("{:08x}{:08x}{:08x}{:08x}", device(), device(), device(), device());
}

/// For `--at` and `--unless-tag`, in one transaction.
void store_at_once(const Invocation& call, const TextScope& scope, std::span<const std::string> lines,
                   weir::AppendOptions options) {
    const std::optional<weir::Timestamp> due_at = call.time("--at");
    if (call.has("--key") && lines.size() > 1)
        throw std::invalid_argument{"--key names one record, and there are more"};
    auto batch = scope.batch();
    if (auto key = std::exchange(options.idempotency_key, {})) batch.idempotency_key(std::move(*key));
    // A repeat must make the same keys.
    const std::string stem = call.has("--idempotency-key") ? call.text("--idempotency-key") : random_name();
    std::vector<std::string> keys;
    for (const std::string& line : lines) {
        if (due_at) {
            keys.push_back(call.has("--key") ? call.text("--key") : fmt::format("{}/{}", stem, keys.size() + 1));
            batch.add(weir::Schedule{scope}.appending(keys.back(), *due_at, call.text("STREAM"), line,
                                                      {options.kind, options.tags, options.headers}));
        } else {
            batch.append(call.text("STREAM"), line, options);
            options.expected_seq.reset();
        }
    }
    weir::AppendCondition unless{.accept_loss = call.has("--accept-loss")};
    for (const std::string& tag : call.texts("--unless-tag")) unless.patterns.push_back({{tag}});
    const weir::BatchReceipt receipt = due_at ? batch.commit() : weir::TagIndex{scope}.commit(batch, unless);
    for (std::size_t at = 0; at < receipt.members.size(); ++at) {
        const weir::MemberReceipt& one = receipt.members[at];
        if (!due_at) {
            print_receipt(one.seq, one.id, one.written_at);
            continue;
        }
        Line{}
            .add("key", keys[at])
            .add("id", weir::to_string(one.id))
            .add("due_at", weir::format_time(*due_at))
            .print();
    }
}

/// Gathers lines into transactions. Whatever stops it, the lines before that place are stored and none after. Under an
/// idempotency key only whole transactions are, so that a repeat makes the same ones.
class Appender {
public:
    Appender(const Invocation& call, const weir::Limits& limits)
        : call_{call}, limits_{limits}, options_{options_of(call)} {}

    void add(Record record) {
        const bool is_full = bytes_ + record.text.size() > limits_.batch_bytes;
        if (is_atomic() && (is_full || waiting() == limits_.batch_members))
            throw std::runtime_error{
                "--at and --unless-tag store the input in one transaction, and it is over --batch"};
        if (is_full) commit();
        bytes_ += record.text.size();
        lines_.push_back(std::exchange(record.text, {}));
        places_.push_back(std::move(record));
    }

    void commit() {
        const std::vector<std::string> lines = std::exchange(lines_, {});
        const std::vector<Record> places = std::exchange(places_, {});
        bytes_ = 0;
        try {
            store(lines);
        } catch (const weir::Error& error) {
            // The engine has checked every line, so good input is parsed once. Now find the one that it refused.
            if (error.code() == weir::Errc::invalid_argument) stop_at_bad_line(lines, places);
            throw;
        }
    }

    /// Whether all of the input is one transaction.
    [[nodiscard]] bool is_atomic() const { return call_.has("--at") || call_.has("--unless-tag"); }
    /// Whether the lines before a bad one are stored.
    [[nodiscard]] bool stores_part() const { return !options_.idempotency_key && !is_atomic(); }
    [[nodiscard]] std::size_t waiting() const { return lines_.size(); }
    [[nodiscard]] bool has_opened() const { return scope_.has_value(); }

    /// Ends a message.
    [[nodiscard]] std::string tally() const {
        return fmt::format("; {} {} stored", stored_, stored_ == 1 ? "record was" : "records were");
    }

private:
    void store(std::span<const std::string> lines) {
        if (lines.empty()) return;
        if (!scope_) scope_ = call_.open({.limits = limits_}).with<weir::JsonTextCodec>();
        weir::AppendOptions options = options_;
        if (options.expected_seq) *options.expected_seq += stored_;
        if (options.idempotency_key && stored_ > 0)
            *options.idempotency_key += fmt::format(" (after {} records)", stored_);
        if (is_atomic()) {
            store_at_once(call_, *scope_, lines, options);
        } else {
            for (const weir::Receipt& receipt : scope_->append_many(call_.text("STREAM"), lines, options))
                print_receipt(receipt.seq, receipt.id, receipt.created_at);
        }
        stored_ += std::ssize(lines);
        flush();
        progress_.set(stored_);
    }

    void stop_at_bad_line(std::span<const std::string> lines, const std::vector<Record>& places) {
        for (std::size_t i = 0; i < lines.size(); ++i) {
            try {
                weir::JsonTextCodec::encode(lines[i], limits_);
            } catch (const weir::Error& error) {
                if (stores_part()) store(lines.first(i));
                const auto byte = error.details().find("byte");
                if (!places[i].breaks.empty() && byte != error.details().end()) {
                    throw weir::Error{error.code(), fmt::format("line {}: malformed JSON",
                                                                places[i].line_of(std::stoul(byte->second)))};
                }
                throw weir::Error{error.code(),
                                  fmt::format("line {}: {}{}", places[i].line, error.what(), hint_for(lines[i]))};
            }
        }
    }

    const Invocation& call_;
    weir::Limits limits_;
    weir::AppendOptions options_;
    std::optional<TextScope> scope_;
    std::vector<std::string> lines_;
    std::vector<Record> places_;  // without their texts
    std::size_t bytes_ = 0;
    std::int64_t stored_ = 0;
    Progress progress_{"records stored"};
};

void copy_lines(RecordReader& reader, Appender& appender, std::size_t batch, bool fills_batches) {
    try {
        while (auto record = reader.next()) {
            appender.add(std::move(*record));
            if (appender.is_atomic()) continue;
            if (appender.waiting() == batch || (!fills_batches && !reader.ready())) appender.commit();
        }
    } catch (const std::runtime_error&) {
        if (appender.stores_part()) appender.commit();
        throw;
    }
    appender.commit();
}

void append(const Invocation& call) {
    weir::Limits limits;
    if (const auto batch = call.integer("--batch")) limits.batch_members = static_cast<std::size_t>(*batch);
    if (call.has("--each") && call.has("--whole")) throw std::invalid_argument{"give one of --each and --whole"};
    if (call.time("--at") && (call.has("--unless-tag") || call.has("--expected-seq")))
        throw std::invalid_argument{"a scheduled entry lands whatever has come by then: --at takes no condition"};
    if (call.has("--key") && !call.has("--at")) throw std::invalid_argument{"--key goes with --at"};
    const Arrays unless_each = call.has("--whole") ? Arrays::whole : Arrays::by_form;
    RecordReader reader{call.text("FILE"), call.has("--each") ? Arrays::each : unless_each, limits.record_bytes};
    Appender appender{call, limits};
    try {
        copy_lines(reader, appender, limits.batch_members, call.has("--batch") || !appender.stores_part());
        // No input still leaves a database behind, and still reports a bad name.
        if (!appender.has_opened()) static_cast<void>(call.open().stat(call.text("STREAM")));
    } catch (const weir::Error& error) {
        throw weir::Error{error.code(), error.what() + appender.tally(), error.details(), error.disposition()};
    } catch (const std::runtime_error& error) {
        throw std::runtime_error{error.what() + appender.tally()};
    }
}

const Registration verbs{
    {.name = "append",
     .help = "Stores each JSON line or value, and prints its receipt once it is committed",
     .access = Access::create,
     .parameters = {required(text("STREAM", "The stream")),
                    text("FILE", "JSON Lines, or JSON (default: standard input)"),
                    integer("--batch", "Lines to a transaction (default: those that have arrived, up to 1000)", 1),
                    text("--kind", "Of each entry (default: observation)"),
                    texts("--tag", "For each entry; may be repeated"),
                    texts("--header", "NAME=VALUE, for each entry; may be repeated"),
                    integer("--expected-seq", "The number that the first entry must get", 1),
                    text("--idempotency-key", "A repeat with this key and the same input stores nothing twice"),
                    texts("--unless-tag", "Store all or nothing, and only if no entry has this indexed tag"),
                    flag("--accept-loss", "Also if entries with that tag were removed by retention"),
                    text("--at", "Schedule the records for this RFC 3339 time"),
                    text("--key", "By which to cancel or move the scheduled record (default: a random one)"),
                    flag("--each", "Store each element of an array, also of one that is on one line"),
                    flag("--whole", "Store an array as one record, also one that is over several lines")},
     .run = append},
};

}  // namespace weirctl::appending
