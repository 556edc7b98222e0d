// Each use compiles, whole, on a backend that performs only what the use's concept lists.

#include <weir/json_forms.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/tags.hpp>
#include <weir/verify.hpp>

namespace weir {

template <class List>
struct Only {
    struct Options {};
    using Allocator = DenseAllocator;
    using Pager = BoundedPager;
    using Ownership = ExactOwnership;

    explicit Only(const Options& options);
    [[nodiscard]] BackendTraits traits() const;

    template <class Operation>
        requires(List::template has<Operation>)
    typename Operation::Result perform(const Operation& operation, const Call& call);
};

using ForLedger = Only<detail::LedgerOperations>;
using ForFeed = Only<detail::FeedOperations>;

template class StreamEngine<ForLedger>;
template class BasicScope<ForLedger>;
template class Scope<ForLedger>;
template class LentScope<ForLedger>;
template class JsonForms<ForLedger>;
template class Feed<ForFeed>;
template class BasicTagIndex<Only<detail::TagOperations>>;
template class Exporter<Only<detail::ExportOperations>>;
template class Replica<ForFeed>;
template class Site<Only<detail::FeedOperations::With<detail::ResetSite>>>;
template class Retention<Only<detail::RetentionOperations>>;
template VerifyReport verify(const StreamEngine<Only<detail::VerifyOperations>>&, const VerifyOptions&);
template FeedPage follow(const Feed<Only<detail::FollowOperations>>&, const FeedCursor&, const FeedOptions&,
                         const WaitOptions&);

}  // namespace weir
