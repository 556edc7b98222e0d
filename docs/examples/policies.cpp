// A codec, a clock and a backend of one's own, and the secret gate.

#include <fmt/format.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <string>

#include <weir/secret_gate.hpp>
#include <weir/sqlite.hpp>

// [codec]
struct CounterCodec {
    using Record = std::int64_t;

    static weir::Encoded encode(const Record& record, const weir::Limits& /*limits*/) {
        return {.bytes = std::to_string(record), .encoding = "counter"};
    }

    static Record decode(const weir::Encoded& stored) {
        Record record = 0;
        const char* end = stored.bytes.data() + stored.bytes.size();
        const auto parsed = std::from_chars(stored.bytes.data(), end, record);
        if (stored.encoding != "counter" || parsed.ec != std::errc{} || parsed.ptr != end) {
            throw weir::Error{weir::Errc::codec_mismatch, "it is not a counter"};
        }
        return record;
    }
};
// [/codec]

// [clock]
struct WholeSeconds {
    static auto now() { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); }
};
// [/clock]

// [backend]
/// Any backend, with a switch that stops its writes.
template <class Inner>
class Pausable {
public:
    using Options = typename Inner::Options;
    using Allocator = typename Inner::Allocator;
    using Pager = typename Inner::Pager;
    using Ownership = typename Inner::Ownership;

    explicit Pausable(const Options& options) : inner_{options} {}

    [[nodiscard]] weir::BackendTraits traits() const { return inner_.traits(); }

    template <class Operation>
    typename Operation::Result perform(const Operation& operation, const weir::Call& call) {
        if (paused && Operation::name == "commit") throw weir::Error{weir::Errc::read_only, "writes are paused"};
        return inner_.perform(operation, call);
    }

    std::atomic<bool> paused = false;

private:
    Inner inner_;
};
// [/backend]

template <class Work>
bool fails_with(weir::Errc code, const Work& work) {
    try {
        work();
        return false;
    } catch (const weir::Error& error) {
        fmt::print("{}: {}\n", weir::to_string(error.code()), error.what());
        return error.code() == code;
    }
}

int main() {
    // [engine]
    using Engine = weir::StreamEngine<Pausable<weir::Sqlite>, WholeSeconds, CounterCodec>;
    const Engine engine{{.path = "meters.db"}, {.screen = weir::secret_gate}};
    const auto meters = engine.scope("meters");
    const weir::Receipt receipt = meters.append("gas", 1204);
    engine.backend().paused = true;
    // [/engine]

    const bool refuses = fails_with(weir::Errc::read_only, [&] { meters.append("gas", 1205); });
    engine.backend().paused = false;
    const bool screens = fails_with(weir::Errc::secret_detected, [&] {
        meters.append("gas", 1205, {.headers = {{"source", "mqtt://meter:made-up@hub"}}});
    });
    const auto page = meters.read("gas");
    const bool is_stored = page.head_seq == 1 && page.entries.at(0).record == 1204;
    return refuses && screens && is_stored && weir::format_time(receipt.created_at).ends_with(".000000Z") ? 0 : 1;
}
