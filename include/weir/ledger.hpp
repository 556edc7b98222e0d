#pragma once

/// \file
/// The engine, its scopes and the feed, without a backend. `<weir/sqlite.hpp>` and `<weir/postgres.hpp>` include it.

#include <weir/feed/feed.hpp>
#include <weir/ledger/engine.hpp>
