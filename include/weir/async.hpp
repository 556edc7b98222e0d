#pragma once

/// \file
/// AsyncWriter: writes that return at once, and commit in large groups. Include a backend's header beside it.

#include <weir/async/options.hpp>
#include <weir/async/writer.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/async/detail/writer.hpp>
#endif
