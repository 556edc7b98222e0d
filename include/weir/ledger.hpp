#pragma once

/// \file
/// The engine, its scopes, the feed and `follow`, without a backend. Each backend's header includes it.

#include <weir/backends/sql/soci_types.hpp>
#include <weir/feed/change.hpp>
#include <weir/feed/cursor.hpp>
#include <weir/feed/erasure_notice.hpp>
#include <weir/feed/feed.hpp>
#include <weir/feed/follow.hpp>
#include <weir/feed/handover_notice.hpp>
#include <weir/feed/holder.hpp>
#include <weir/feed/wait_options.hpp>
#include <weir/ledger/basic_scope.hpp>
#include <weir/ledger/batch.hpp>
#include <weir/ledger/engine.hpp>
#include <weir/ledger/engine_options.hpp>
#include <weir/ledger/options.hpp>
#include <weir/ledger/paged_view.hpp>
#include <weir/ledger/scope.hpp>
#include <weir/ledger/values.hpp>

#ifndef WEIR_SEPARATE
#include <weir/feed/detail/cursor.hpp>
#include <weir/feed/detail/erasure_notice.hpp>
#include <weir/feed/detail/feed.hpp>
#include <weir/feed/detail/follow.hpp>
#include <weir/feed/detail/handover_notice.hpp>
#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/ledger/detail/batch.hpp>
#include <weir/policies/detail/json_codec.hpp>
#endif
