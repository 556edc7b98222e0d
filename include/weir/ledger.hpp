#pragma once

/// \file
/// The engine, its scopes, the feed and `follow`, without a backend. `<weir/sqlite.hpp>` and `<weir/postgres.hpp>`
/// include it.

#include <weir/feed/erasure_notice.hpp>
#include <weir/feed/feed.hpp>
#include <weir/feed/follow.hpp>
#include <weir/feed/handover_notice.hpp>
#include <weir/ledger/engine.hpp>
