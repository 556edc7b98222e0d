#pragma once

/// \file
/// Refuses writes that hold a credential: `EngineOptions{.screen = weir::secret_gate}`.

#include <weir/secrets/secret_gate.hpp>

#ifndef WEIR_SEPARATE
#include <weir/policies/detail/json_codec.hpp>
#include <weir/secrets/detail/secret_gate.hpp>
#endif
