#pragma once

/// \file
/// The ledger's requests, results and refusals as JSON, for a service or a tool that takes them from outside.

#include <weir/wire/json_forms.hpp>
