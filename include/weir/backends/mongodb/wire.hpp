#pragma once

#include <mongoc/mongoc.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weir/backends/mongodb/bson.hpp>
#include <weir/core/detail/deadline.hpp>

// libmongoc 1.23 has no timeout for a call. So the streams of weir's own clients are wrapped, and end with the call.

// The driver exports this for those who wrap its streams, but declares it in a header that it does not install.
extern "C" mongoc_stream_t* mongoc_client_default_stream_initiator(const mongoc_uri_t* uri,
                                                                   const mongoc_host_list_t* host, void* client,
                                                                   bson_error_t* error);

namespace weir::detail::mongodb {

/// The bounds of whatever a client is doing. Only its one thread touches them.
struct Patience {
    /// An answer that is on its way gets this much longer: a connection that is cut leaves its transaction open.
    static constexpr std::chrono::milliseconds grace{100};
    /// How often a wait looks for a stop request.
    static constexpr std::int32_t slice_ms = 20;

    Call call{};
    Duration stop_grace = grace;
    mutable std::optional<SteadyClock::time_point> stopped_at{};

    /// How long to wait, given the driver's own limit. 0 once the call is over.
    [[nodiscard]] std::int32_t milliseconds(std::int32_t limit) const {
        const auto now = SteadyClock::now();
        if (!stopped_at && call.stop.stop_requested()) stopped_at = now;
        const auto end = stopped_at ? std::min(call.deadline + grace, *stopped_at + stop_grace) : call.deadline + grace;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - now);
        return static_cast<std::int32_t>(std::clamp<std::int64_t>(left.count(), 0, limit > 0 ? limit : INT32_MAX));
    }
};

class BoundedStream : public mongoc_stream_t {
public:
    /// What the driver calls for each new connection.
    struct Source {
        mongoc_client_t* client = nullptr;
        Patience patience{};
    };

    static mongoc_stream_t* connect(const mongoc_uri_t* uri, const mongoc_host_list_t* host, void* source,
                                    bson_error_t* error) noexcept {
        auto& [client, patience] = *static_cast<Source*>(source);
        const Owned<mongoc_uri_t, mongoc_uri_destroy> bounded{mongoc_uri_copy(uri)};
        const std::int32_t limit = mongoc_uri_get_option_as_int32(uri, MONGOC_URI_CONNECTTIMEOUTMS, 0);
        mongoc_uri_set_option_as_int32(bounded.get(), MONGOC_URI_CONNECTTIMEOUTMS,
                                       std::max(patience.milliseconds(limit), 1));
        mongoc_stream_t* inner = mongoc_client_default_stream_initiator(bounded.get(), host, client, error);
        // The driver deadlocks if this fails while it looks again at a member that it has lost. So the failure comes
        // later, from a stream with nothing inside.
        return new (bson_malloc(sizeof(BoundedStream))) BoundedStream{inner, patience};
    }

private:
    BoundedStream(mongoc_stream_t* inner, const Patience& patience)
        : mongoc_stream_t{}, inner_{inner}, patience_{patience} {
        destroy = [](mongoc_stream_t* stream) {
            mongoc_stream_destroy(of(stream).inner_);
            bson_free(stream);
        };
        close = &forward<mongoc_stream_close, 0>;
        flush = &forward<mongoc_stream_flush, 0>;
        check_closed = &forward<mongoc_stream_check_closed, true>;
        should_retry = &forward<mongoc_stream_should_retry, false>;
        writev = &write;
        readv = &read;
        poll = &poll_all;
    }

    static BoundedStream& of(mongoc_stream_t* stream) { return *static_cast<BoundedStream*>(stream); }

    template <auto Function, auto WithoutInner>
    static decltype(WithoutInner) forward(mongoc_stream_t* stream) {
        return of(stream).inner_ == nullptr ? WithoutInner : Function(of(stream).inner_);
    }

    static ssize_t time_out() {
        errno = ETIMEDOUT;
        return -1;
    }

    /// A limit of 0 is the driver's way not to block.
    static ssize_t write(mongoc_stream_t* stream, mongoc_iovec_t* pieces, std::size_t count, std::int32_t limit) {
        BoundedStream& self = of(stream);
        const std::int32_t wait = self.patience_.milliseconds(limit);
        if (wait == 0 || self.inner_ == nullptr) return time_out();
        self.awaits_reply_ = true;
        return mongoc_stream_writev(self.inner_, pieces, count, limit == 0 ? 0 : wait);
    }

    static ssize_t read(mongoc_stream_t* stream, mongoc_iovec_t* pieces, std::size_t count, std::size_t at_least,
                        std::int32_t limit) {
        BoundedStream& self = of(stream);
        // Only before a reply's first byte is the socket sure to know of all that has come: TLS keeps a buffer.
        if (std::exchange(self.awaits_reply_, false) && limit != 0) {
            mongoc_stream_poll_t reply{stream, POLLIN, 0};
            if (poll_all(&reply, 1, limit) <= 0) return time_out();
        }
        const std::int32_t wait = self.patience_.milliseconds(limit);
        if (wait == 0 || self.inner_ == nullptr) return time_out();
        return mongoc_stream_readv(self.inner_, pieces, count, at_least, limit == 0 ? 0 : wait);
    }

    /// Once the call is over, each stream counts as broken.
    static ssize_t poll_all(mongoc_stream_poll_t* streams, std::size_t count, std::int32_t limit) {
        const Patience& patience = of(streams->stream).patience_;
        const std::span outer{streams, count};
        std::vector<mongoc_stream_poll_t> inner{outer.begin(), outer.end()};
        for (mongoc_stream_poll_t& one : inner) one.stream = of(one.stream).inner_;
        for (std::size_t at = 0; at < count; ++at) outer[at].revents = inner[at].stream == nullptr ? POLLERR : 0;
        if (const auto dead =
                std::count_if(outer.begin(), outer.end(), [](const auto& one) { return one.revents != 0; }))
            return dead;
        const auto ends_at = deadline_after(limit < 0 ? Duration::max() : std::chrono::milliseconds{limit});
        ssize_t ready = 0;
        do {
            const std::int32_t wait = patience.milliseconds(limit);
            if (wait == 0) {
                for (mongoc_stream_poll_t& one : outer) one.revents = POLLERR;
                return static_cast<ssize_t>(count);
            }
            ready = mongoc_stream_poll(inner.data(), count, limit == 0 ? 0 : std::min(wait, Patience::slice_ms));
        } while ((ready == 0 || (ready < 0 && errno == EINTR)) && SteadyClock::now() < ends_at);
        for (std::size_t at = 0; at < count; ++at) outer[at].revents = inner[at].revents;
        return ready;
    }

    mongoc_stream_t* inner_;
    const Patience& patience_;
    bool awaits_reply_ = false;
};

}  // namespace weir::detail::mongodb
