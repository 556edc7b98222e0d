#pragma once

/// \file
/// The ledger's requests, results and refusals as JSON, for a service or a tool that takes them from outside.

#include <weir/json_forms/json_forms.hpp>
#include <weir/json_forms/requests.hpp>
#include <weir/json_forms/results.hpp>
#include <weir/ledger.hpp>

#ifndef WEIR_SEPARATE
#include <weir/json_forms/detail/json_forms.hpp>
#include <weir/json_forms/detail/requests.hpp>
#include <weir/json_forms/detail/results.hpp>
#endif
