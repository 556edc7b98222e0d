#pragma once

/// \file
/// Finding entries by tag, kind and time, and appends that hold only while nothing new matches. Include a backend's
/// header beside it.

#include <weir/ledger.hpp>
#include <weir/tags/tag_index.hpp>
#include <weir/tags/values.hpp>

#ifndef WEIR_SEPARATE
#include <weir/tags/detail/tag_index.hpp>
#endif
