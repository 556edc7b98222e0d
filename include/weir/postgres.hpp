#pragma once

/// \file
/// The engine on PostgreSQL. It needs no SQLite library.

#include <weir/backends/postgres/driver.hpp>
#include <weir/ledger.hpp>
