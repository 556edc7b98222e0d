#pragma once

/// \file
/// `weir::verify`, which checks the stored invariants of a namespace or of a whole database.

#include <weir/changes/backend.hpp>
#include <weir/changes/item.hpp>
#include <weir/changes/options.hpp>
#include <weir/changes/values.hpp>
#include <weir/consumers/values.hpp>
#include <weir/ledger.hpp>
#include <weir/replication/watermark.hpp>
#include <weir/retention/values.hpp>
#include <weir/verify/report.hpp>
#include <weir/verify/verify.hpp>

#ifndef WEIR_SEPARATE
#include <weir/changes/detail/item.hpp>
#include <weir/replication/detail/watermark.hpp>
#include <weir/verify/detail/verify.hpp>
#endif
