#pragma once

/// \file
/// The engine on SQLite. It needs no PostgreSQL library.

#include <weir/backends/sqlite/backend.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/backends/sqlite/driver.hpp>
#endif
