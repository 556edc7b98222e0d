// Turns the observer's reports into Prometheus's text format.

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <weir/sqlite.hpp>

// [metrics]
class Metrics {
public:
    void record(const weir::OperationReport& report) {
        const double seconds = std::chrono::duration<double>{report.duration}.count();
        const std::string labels = fmt::format(R"(operation="{}",outcome="{}")", report.name,
                                               report.error ? weir::to_string(*report.error) : "ok");
        const std::lock_guard lock{mutex_};
        Series& series = series_[labels];
        for (std::size_t i = 0; i < bounds.size(); ++i) series.within[i] += seconds <= bounds[i] ? 1 : 0;
        series.count += 1;
        series.seconds += seconds;
        series.bytes += report.bytes;
    }

    /// The body of a reply to GET /metrics.
    std::string text() const {
        std::string times = "# TYPE weir_operation_seconds histogram\n";
        std::string sizes = "# TYPE weir_operation_bytes_total counter\n";
        const std::lock_guard lock{mutex_};
        for (const auto& [labels, series] : series_) {
            for (std::size_t i = 0; i < bounds.size(); ++i) {
                times += fmt::format("weir_operation_seconds_bucket{{{},le=\"{}\"}} {}\n", labels, bounds[i],
                                     series.within[i]);
            }
            times += fmt::format("weir_operation_seconds_bucket{{{},le=\"+Inf\"}} {}\n", labels, series.count);
            times += fmt::format("weir_operation_seconds_sum{{{}}} {}\n", labels, series.seconds);
            times += fmt::format("weir_operation_seconds_count{{{}}} {}\n", labels, series.count);
            sizes += fmt::format("weir_operation_bytes_total{{{}}} {}\n", labels, series.bytes);
        }
        return times + sizes;
    }

private:
    static constexpr std::array bounds{0.001, 0.01, 0.1, 1.0};

    struct Series {
        std::array<std::size_t, bounds.size()> within{};
        std::size_t count = 0;
        double seconds = 0;
        std::size_t bytes = 0;
    };

    mutable std::mutex mutex_;
    std::map<std::string, Series> series_;
};
// [/metrics]

int main() {
    // [observer]
    const auto metrics = std::make_shared<Metrics>();
    const weir::StreamEngine<weir::Sqlite> engine{
        {.path = "app.db"}, {.observer = [metrics](const weir::OperationReport& report) { metrics->record(report); }}};
    // [/observer]

    const auto shop = engine.scope("shop");
    shop.append("order-7", 42);
    shop.append("order-7", 43);
    const bool is_refused = !shop.batch().append("order-7", 44, {.expected_seq = 1}).try_commit();
    const bool is_read = shop.read("order-7").entries.size() == 2;

    const std::string text = metrics->text();
    fmt::print("{}", text);
    for (const char* line : {R"(weir_operation_seconds_count{operation="append",outcome="ok"} 2)",
                             R"(weir_operation_seconds_count{operation="batch",outcome="seq_conflict"} 1)",
                             R"(weir_operation_bytes_total{operation="read_entries",outcome="ok"} 4)"}) {
        if (text.find(std::string{line} + "\n") == std::string::npos) return 1;
    }
    return is_refused && is_read ? 0 : 1;
}
