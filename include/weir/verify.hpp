#pragma once

/// \file
/// `weir::verify`, which checks the stored invariants of a namespace or of a whole database.

#include <weir/backends/sql/audit_reads.hpp>
#include <weir/verify/verify.hpp>
