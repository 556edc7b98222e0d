#pragma once

/// \file
/// Capture of the application's own tables, and mirrors that write them elsewhere. For SQLite and PostgreSQL.

#include <weir/capture/capture.hpp>
#include <weir/capture/mirror.hpp>
#include <weir/capture/values.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/capture/detail/capture.hpp>
#include <weir/capture/detail/mirror.hpp>
#endif
