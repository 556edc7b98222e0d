#pragma once

/// \file
/// Retention and erasure.

#include <weir/backends/sql/audit_reads.hpp>
#include <weir/backends/sql/housekeeping.hpp>
#include <weir/retention/retention.hpp>
