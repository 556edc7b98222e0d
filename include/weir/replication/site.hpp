#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weir/core/uuid.hpp>
#include <weir/ledger/detail/port.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/replication/watermark.hpp>
#include <weir/storage/operations.hpp>

namespace weir {

/// What a copied database is to become.
struct SiteResetOptions {
    /// Make it a replica of the original: all that it holds becomes the original's to write, and each namespace gets a
    /// checkpoint at its newest version. Otherwise it goes its own way, and keeps writing what it wrote.
    bool follow_original = false;
};

/// A site whose commits a namespace receives.
struct SourceStatus {
    Uuid site{};
    std::string ns{};  ///< There.
    Watermark checkpoint{};
    std::optional<Timestamp>
        contacted_at{};  ///< When a chunk of its was last applied, even an empty one. To the minute.
};

/// A database's identity among those that replicate, and who writes what in one of its namespaces. Each stream and
/// document has one writing site: the first to write it, until it is handed over. A cheap handle.
template <class Backend>
class Site {
    static_assert(detail::demand<Backend>(detail::FeedOperations{}));

public:
    /// Touches no database.
    template <class Codec>
    explicit Site(const Scope<Backend, Codec>& scope) : port_{port_of(scope)} {}

    /// The database's site id, which all its namespaces share.
    [[nodiscard]] Uuid id() const;

    /// Gives the whole database a new site id, and returns it. Call it on a copy before anything else writes there.
    /// Cursors and watermarks from before fail with `history_changed`.
    Uuid reset(const SiteResetOptions& options = {}) const;

    /// The sources for which the namespace has a checkpoint, by their ids.
    [[nodiscard]] std::vector<SourceStatus> sources() const;

    /// The site that writes the stream, if the stream exists.
    [[nodiscard]] std::optional<Uuid> writer(std::string_view stream) const;

    /// The site that writes the document, if the key has been written.
    [[nodiscard]] std::optional<Uuid> writer(std::string_view kind, std::string_view key) const;

    /// Ends this site's writing of the stream at once. The site `to` can write once it has applied this version.
    /// A repeat does nothing. Throws `not_found`, or `foreign_writer` if a third site has the stream.
    void hand_over(std::string_view stream, const Uuid& to) const;

    /// The same for a document.
    void hand_over(std::string_view kind, std::string_view key, const Uuid& to) const;

    /// Makes this site the stream's writer without the consent of a site that is lost. If that one wrote entries which
    /// are not here, every site that has them refuses this version as `diverged`.
    void take_over(std::string_view stream) const;

    /// The same for a document.
    void take_over(std::string_view kind, std::string_view key) const;

private:
    [[nodiscard]] std::optional<Uuid> writer_at(const detail::Address& address) const;

    detail::Port<Backend> port_;
};

}  // namespace weir
