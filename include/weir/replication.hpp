#pragma once

/// \file
/// Export in bounded windows, replicas, sites and `sync`. Needs xxHash, and zstd when WEIR_WITH_ZSTD is defined.

#include <weir/backends/sql/site_reset.hpp>
#include <weir/replication/exporter.hpp>
#include <weir/replication/replica.hpp>
#include <weir/replication/site.hpp>
#include <weir/replication/sync.hpp>
