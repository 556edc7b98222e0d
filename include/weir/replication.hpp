#pragma once

/// \file
/// Export in bounded windows, replicas, sites and `sync`. Needs xxHash, and zstd when WEIR_WITH_ZSTD is defined.

#include <weir/ledger.hpp>
#include <weir/replication/chunks.hpp>
#include <weir/replication/export_cursor.hpp>
#include <weir/replication/exporter.hpp>
#include <weir/replication/replica.hpp>
#include <weir/replication/replica_options.hpp>
#include <weir/replication/site.hpp>
#include <weir/replication/sync.hpp>
#include <weir/replication/watermark.hpp>

#ifndef WEIR_SEPARATE
#include <weir/replication/detail/chunks.hpp>
#include <weir/replication/detail/export_cursor.hpp>
#include <weir/replication/detail/exporter.hpp>
#include <weir/replication/detail/replica.hpp>
#include <weir/replication/detail/site.hpp>
#include <weir/replication/detail/sync.hpp>
#include <weir/replication/detail/watermark.hpp>
#endif
