#pragma once

/// \file
/// The engine on SQLite. It needs no PostgreSQL library.

#include <weir/backends/sqlite/driver.hpp>
#include <weir/ledger.hpp>
