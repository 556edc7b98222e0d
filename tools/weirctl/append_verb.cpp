#include <cstddef>
#include <span>
#include <stdexcept>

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

/// Gathers lines into transactions. Whatever stops it, the lines before that place are stored and none after. Under an
/// idempotency key only whole transactions are, so that a repeat makes the same ones.
class Appender {
public:
    Appender(const Invocation& call, const weir::Limits& limits)
        : call_{call}, limits_{limits}, options_{options_of(call)} {}

    void add(Record record) {
        if (bytes_ + record.text.size() > limits_.batch_bytes) commit();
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

    [[nodiscard]] bool is_keyed() const { return options_.idempotency_key.has_value(); }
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
        const std::vector<weir::Receipt> receipts = scope_->append_many(call_.text("STREAM"), lines, options);
        stored_ += std::ssize(receipts);
        for (const weir::Receipt& receipt : receipts) {
            print_line(fmt::format(R"({{"seq":{},"id":"{}","created_at":"{}"}})", receipt.seq,
                                   weir::to_string(receipt.id), weir::format_time(receipt.created_at)));
        }
        flush();
        progress_.set(stored_);
    }

    void stop_at_bad_line(std::span<const std::string> lines, const std::vector<Record>& places) {
        for (std::size_t i = 0; i < lines.size(); ++i) {
            try {
                weir::JsonTextCodec::encode(lines[i], limits_);
            } catch (const weir::Error& error) {
                if (!is_keyed()) store(lines.first(i));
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
    std::optional<weir::Scope<AnyBackend, weir::JsonTextCodec>> scope_;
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
            if (appender.waiting() == batch || (!fills_batches && !reader.ready())) appender.commit();
        }
    } catch (const std::runtime_error&) {
        if (!appender.is_keyed()) appender.commit();
        throw;
    }
    appender.commit();
}

void append(const Invocation& call) {
    weir::Limits limits;
    if (const auto batch = call.integer("--batch")) limits.batch_members = static_cast<std::size_t>(*batch);
    if (call.has("--each") && call.has("--whole")) throw std::invalid_argument{"give one of --each and --whole"};
    const Arrays unless_each = call.has("--whole") ? Arrays::whole : Arrays::by_form;
    RecordReader reader{call.text("FILE"), call.has("--each") ? Arrays::each : unless_each, limits.record_bytes};
    Appender appender{call, limits};
    try {
        copy_lines(reader, appender, limits.batch_members, call.has("--batch") || appender.is_keyed());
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
                    flag("--each", "Store each element of an array, also of one that is on one line"),
                    flag("--whole", "Store an array as one record, also one that is over several lines")},
     .run = append},
};

}  // namespace weirctl::appending
