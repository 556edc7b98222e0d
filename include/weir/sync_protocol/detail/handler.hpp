#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <weir/sync_protocol/detail/grant.hpp>
#include <weir/sync_protocol/detail/operations.hpp>
#include <weir/sync_protocol/handler.hpp>

namespace weir {
namespace detail::wire {

/// Compares with every grant, so that the time does not tell which one matched.
inline const SyncGrant* grant_of(std::span<const SyncGrant> grants, std::string_view token) {
    const SyncGrant* found = nullptr;
    if (token.size() > token_bytes_max) return found;
    for (const SyncGrant& grant : grants) found = is_same_token(token, grant.token) ? &grant : found;
    return found;
}

/// The client learns the cause only of what its own request brought about. Any other message may name the database, or
/// what lies outside the client's prefix.
inline SyncResponse response_of(const Error& error) {
    switch (error.code()) {
        case Errc::invalid_argument:
        case Errc::unsupported_format:
            return write_error(400, error);
        case Errc::not_found:
            return write_error(404, error);
        case Errc::gap:
        case Errc::trimmed:
        case Errc::diverged:
        case Errc::history_changed:
        case Errc::foreign_writer:
            return write_error(409, error);
        case Errc::permission_denied:
            // The database's own refusals have this code too.
            if (error.details().contains("allowed_prefix") || error.details().contains("refused"))
                return write_error(403, error);
            break;
        default:
            break;
    }
    const Errc code = error.code() == Errc::cancelled ? Errc::unavailable : error.code();
    const Error plain{code, "its database failed with this code, and its log has the cause", {}, error.disposition()};
    return write_error(plain.retryable() ? 503 : 500, plain);
}

template <class Backend>
std::string serve(const Port<Backend>& port, std::span<const SyncGrant> grants, const SyncGrant& grant,
                  std::string_view operation, std::string_view body, Details& about) {
    using Request = Served<Backend>;
    using Named = std::pair<std::string_view, std::string (Request::*)() const>;
    static constexpr auto operations = std::to_array<Named>({{push_begin, &Request::begin_push},
                                                             {push_chunk, &Request::take_chunk},
                                                             {pull_begin, &Request::begin_pull},
                                                             {pull_chunk, &Request::give_chunk},
                                                             {pull_acknowledge, &Request::acknowledge}});
    const auto named =
        std::find_if(operations.begin(), operations.end(), [&](const Named& one) { return one.first == operation; });
    if (named == operations.end())
        throw Error{Errc::not_found,
                    "there is no such sync operation: a URL ends before /v1, and an operation starts after it"};
    const bool pushes = operation.starts_with("push/");
    permit(pushes ? grant.push : grant.pull, pushes ? "the token may not push" : "the token may not pull");
    require_within(body.size(), sync_request_bytes_max, "bytes in the request");
    const Fields in = fields_of(body, sync_request_bytes_max - chunk_bytes_max - 1);
    const Uuid site = in.site("site");
    about["client_site"] = to_string(site);
    bind_token(port, grants, grant, site);
    return (Request{port, grants, grant, site, in, chunk_of(body)}.*named->second)();
}

}  // namespace detail::wire

template <class Backend>
void SyncHandler<Backend>::check_options() const {
    std::set<std::string_view> tokens;
    for (const SyncGrant& grant : options_.grants) {
        detail::validate_grant(grant);
        detail::require(tokens.insert(grant.token).second, "two grants have the same token");
    }
}

template <class Backend>
bool SyncHandler<Backend>::knows(std::string_view token) const {
    return detail::wire::grant_of(options_.grants, token) != nullptr;
}

template <class Backend>
SyncResponse SyncHandler<Backend>::handle(std::string_view token, std::string_view operation,
                                          std::string_view body) const {
    using namespace detail::wire;
    const SyncGrant* const grant = grant_of(options_.grants, token);
    Details about;
    const auto fail = [&](const Error& error) {
        try {
            about.insert(error.details().begin(), error.details().end());
            if (options_.on_error) options_.on_error(Error{error.code(), error.what(), about, error.disposition()});
        } catch (const std::exception&) {
            // The client is owed its answer, whatever becomes of the log.
        }
        return grant == nullptr ? write_error(401, error) : response_of(error);
    };
    if (grant == nullptr) return fail(Error{Errc::permission_denied, "the token is not known"});
    try {
        about["namespace"] = grant->ns;
        return {200, serve(port_.of(grant->ns), options_.grants, *grant, operation, body, about)};
    } catch (const Error& error) {
        return fail(error);
    } catch (const std::bad_alloc&) {
        return fail(detail::out_of_memory(Disposition::unknown));
    } catch (const std::exception& error) {
        return fail(Error{Errc::storage, error.what(), {}, Disposition::unknown});
    }
}

}  // namespace weir
