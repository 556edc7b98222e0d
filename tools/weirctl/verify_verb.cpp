#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include <weir/verify.hpp>

#include "verb.hpp"

namespace weirctl::verifying {

void print_report(const weir::VerifyReport& report) {
    for (const weir::Problem& problem : report.problems) {
        Line line;
        line.add("damage", std::string{weir::to_string(problem.damage)}).add("namespace", problem.ns);
        line.add("type", problem.type).add("kind", problem.kind).add("name", problem.name).add("seq", problem.seq);
        line.add("message", problem.message).print();
    }
    Line totals;
    totals.add("ok", report.ok()).add("problems", report.problem_count).add("namespaces", report.namespaces);
    totals.add("heads", report.heads).add("entries", report.entries).add("bytes", report.bytes);
    totals.add("feed_rows", report.feed_rows).print();
}

weir::VerifyReport check(const Invocation& call) {
    Progress progress{"rows checked"};
    const weir::VerifyOptions options{
        .problems_max = static_cast<std::size_t>(call.integer("--max-problems").value_or(100)),
        .on_progress = [&](const weir::VerifyReport& so_far) { progress.set(so_far.entries + so_far.feed_rows); }};
    return call.has("--namespace") ? weir::verify(call.open(), options) : weir::verify(call.engine(), options);
}

void run(const Invocation& call) {
    const weir::VerifyReport report = check(call);
    print_report(report);
    flush();
    if (!report.ok()) throw std::runtime_error{fmt::format("damage was found in {} places", report.problem_count)};
}

const Registration verbs{
    {.name = "verify",
     .help = "Checks every stored invariant, in all namespaces unless one is named",
     .parameters = {integer("--max-problems", "Print at most this many, and count the rest (default 100)")},
     .run = run},
};

}  // namespace weirctl::verifying
