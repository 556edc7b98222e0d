#pragma once

/// \file
/// SimdJsonCodec and SimdTypedCodec, which parse with simdjson. Depend on `weir-simdjson` as well as on a backend.

#include <weir/codecs.hpp>
#include <weir/policies/simdjson_codecs.hpp>
