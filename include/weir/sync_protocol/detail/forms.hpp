#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/replication/detail/export_cursor.hpp>
#include <weir/replication/replica_options.hpp>
#include <weir/sync_protocol/detail/message.hpp>
#include <weir/sync_protocol/response.hpp>

// The values that cross the wire, each written and read side by side.

namespace weir::detail::wire {

inline Json write_window(const ExportOptions& window) {
    Json json{{"since", window.since.to_string()},
              {"chunk_bytes", window.chunk_bytes},
              {"zstd", window.compression == Compression::zstd},
              {"prefix", window.prefix}};
    if (window.max_window_bytes)
        json["max_window_bytes"] = std::min<std::uint64_t>(*window.max_window_bytes, counter_max);
    if (window.sites.mode != SiteFilter::Mode::all)
        json[window.sites.mode == SiteFilter::Mode::only ? "only_site" : "except_site"] = to_string(window.sites.site);
    return json;
}

/// Losses are always described: only the replica can judge them.
inline ExportOptions read_window(const Fields& in) {
    ExportOptions window{.compression = in.flag("zstd") ? Compression::zstd : Compression::none, .accept_loss = true};
    if (in.has("since")) window.since = Watermark::parse(in.text("since"));
    if (in.has("only_site")) window.sites = SiteFilter::only(in.site("only_site"));
    if (in.has("except_site")) window.sites = SiteFilter::all_but(in.site("except_site"));
    if (in.has("chunk_bytes")) window.chunk_bytes = static_cast<std::size_t>(in.number("chunk_bytes"));
    if (in.has("max_window_bytes")) window.max_window_bytes = static_cast<std::size_t>(in.number("max_window_bytes"));
    if (in.has("prefix")) window.prefix = in.text("prefix");
    return window;
}

inline Json write_applied(const Applied& applied) {
    Json losses = Json::array();
    for (const Loss& loss : applied.losses) {
        losses.push_back({{"stream", loss.stream},
                          {"first_seq", loss.first_seq},
                          {"last_seq", loss.last_seq},
                          {"forgotten", loss.forgotten}});
    }
    return {{"checkpoint", applied.checkpoint.to_string()},
            {"versions", applied.versions},
            {"rows", applied.rows},
            {"losses", std::move(losses)},
            {"final", applied.is_final}};
}

inline Applied read_applied(const Fields& in) {
    constexpr std::int64_t count_max = std::int64_t{1} << 32U;
    Applied applied{Watermark::parse(in.text("checkpoint")), in.number("versions", count_max),
                    in.number("rows", count_max)};
    for (const Json& json : in.at("losses", &Json::is_array)) {
        const Fields loss{json};
        applied.losses.push_back({loss.text("stream"), loss.number("first_seq", seq_max),
                                  loss.number("last_seq", seq_max), loss.flag("forgotten")});
    }
    applied.is_final = in.flag("final");
    return applied;
}

inline SyncResponse write_error(int status, const Error& error) {
    Json details = Json::object();
    for (const auto& [name, value] : error.details()) details[name] = value;
    return {status, body_of({{"error", std::string{to_string(error.code())}},
                             {"message", error.what()},
                             {"details", std::move(details)},
                             {"in_doubt", error.disposition() == Disposition::unknown}})};
}

/// A code from a later release reads as `storage`.
inline Errc code_named(std::string_view name) {
    for (auto code = Errc{}; code <= Errc::out_of_memory; code = static_cast<Errc>(static_cast<int>(code) + 1)) {
        if (!name.empty() && to_string(code) == name) return code;
    }
    return Errc::storage;
}

/// For a response that is not the handler's: a proxy may stand in for it, or the URL is wrong.
inline Error foreign_response(int status) {
    const Details details{{"status", std::to_string(status)}};
    if (status == 408 || status == 429 || status >= 500) {
        return Error{Errc::unavailable, fmt::format("the server answered with status {}", status), details,
                     Disposition::unknown};
    }
    return Error{status == 401 || status == 403 ? Errc::permission_denied : Errc::invalid_argument,
                 fmt::format("the server answered with status {}, and not in weir's sync protocol: check the URL{}",
                             status, status == 413 ? ", or send smaller chunks" : ""),
                 details};
}

inline Error read_error(const SyncResponse& response) try {
    const Fields in = fields_of(response.body, sync_response_bytes_max);
    Details details;
    for (const auto& [name, value] : in.at("details", &Json::is_object).items()) {
        if (value.is_string()) details[name] = value.get<std::string>();
    }
    return Error{code_named(in.text("error")), "the server says: " + in.text("message"), std::move(details),
                 in.flag("in_doubt") ? Disposition::unknown : Disposition::not_committed};
} catch (const Error&) {
    return foreign_response(response.status);
}

/// The line of a response. Throws the error that it stands for.
inline Fields read_response(const SyncResponse& response) {
    if (response.status != 200) throw read_error(response);
    try {
        return fields_of(response.body, sync_response_bytes_max);
    } catch (const Error&) {
        throw foreign_response(response.status);
    }
}

}  // namespace weir::detail::wire
