#pragma once

/// \file
/// The ledger's requests, results and refusals as JSON, for a service or a tool that takes them from outside.

#include <weir/json_forms/json_forms.hpp>
