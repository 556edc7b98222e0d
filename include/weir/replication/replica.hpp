#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include <weir/ledger/scope.hpp>
#include <weir/replication/detail/apply.hpp>

namespace weir {

/// A namespace as the receiver of one source's chunks. It may follow many sources, have writers of its own and be a
/// source in turn. A cheap handle, safe to share between threads.
template <class Backend>
class Replica {
    static_assert(FeedBackend<Backend>, "weir: a replica needs a backend that serves the feed");

public:
    /// Chunks land in `target`, and only those that the site `source` exported.
    template <class Codec>
    Replica(const Scope<Backend, Codec>& target, const Uuid& source, ReplicaOptions options = {})
        : port_{detail::Gate::access(target)}, source_{source}, options_{std::move(options)} {
        detail::validate_name(options_.allowed_prefix, "allowed prefix");
        detail::require(options_.staging_lifetime > Duration{0} && options_.staging_lifetime <= std::chrono::years{100},
                        "staging_lifetime must be positive, and at most 100 years");
    }

    /// Lands each source version that the chunk completes, atomically and together with the checkpoint, and stages
    /// the rest. A repeat changes nothing, so after any failure apply it again, or export anew from `checkpoint()`.
    /// Throws `gap`, `diverged`, `history_changed`, `trimmed` or `permission_denied`, and overwrites nothing.
    Applied apply(std::string_view chunk) const { return detail::apply_chunk(port_, source_, options_, chunk); }

    /// The `since` of the next export from this source. A default one before the first chunk.
    [[nodiscard]] Watermark checkpoint() const {
        const auto head = port_.head(detail::SourceCheckpoint::address(to_string(source_)), port_.call());
        if (!head) return {};
        return detail::WatermarkGate::watermark(detail::SourceCheckpoint::unpack(head->state).mark);
    }

    /// Drops the checkpoint and any staged parts, so that the next export is a bootstrap and may have another site
    /// filter. The data stays, and versions that have already arrived are passed over.
    void forget_checkpoint() const {
        const detail::Address checkpoint = detail::SourceCheckpoint::address(to_string(source_));
        const detail::Address staging = detail::StagedPart::address(to_string(source_));
        const detail::Address horizon = detail::FirstHorizon::address(to_string(source_));
        detail::Plan plan{.name = "forget_checkpoint", .locks = {{checkpoint}, {horizon}, {staging}}, .solo = true};
        plan.decide = [&](detail::Draft& draft) {
            if (draft.at(checkpoint).exists && !draft.at(horizon).exists) {
                const detail::Mark mark = detail::SourceCheckpoint::unpack(draft.at(checkpoint).head.state).mark;
                if (mark.version > 0) draft.set_state(horizon, detail::FirstHorizon::pack(mark.bootstrap.horizon));
            }
            draft.remove(checkpoint);
            draft.remove(staging);
        };
        port_.commit(plan);
    }

private:
    detail::Port<Backend> port_;
    Uuid source_;
    ReplicaOptions options_;
};

}  // namespace weir
