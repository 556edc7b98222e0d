#pragma once

/// \file
/// Refuses writes that hold a credential: `EngineOptions{.screen = weir::secret_gate}`.

#include <weir/secrets/secret_gate.hpp>
