#pragma once

/// \file
/// `weir::verify`, which checks the stored invariants of a namespace or of a whole database.

#include <weir/ledger.hpp>
#include <weir/verify/report.hpp>
#include <weir/verify/verify.hpp>

#ifndef WEIR_SEPARATE
#include <weir/verify/detail/verify.hpp>
#endif
