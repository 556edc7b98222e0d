#pragma once

/// \file
/// The engine on MongoDB. It needs libmongoc, and no SOCI.

#include <weir/backends/mongodb/backend.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/backends/mongodb/driver.hpp>
#endif
