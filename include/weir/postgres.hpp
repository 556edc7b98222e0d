#pragma once

/// \file
/// The engine on PostgreSQL. It needs no SQLite library.

#include <weir/backends/postgres/backend.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/backends/postgres/driver.hpp>
#endif
