#pragma once

/// \file
/// All the codecs. JsonCodec, JsonTextCodec and BytesCodec come with the engine; this adds CborCodec and TypedCodec.

#include <weir/policies/cbor_codec.hpp>
#include <weir/policies/typed_codec.hpp>

#ifndef WEIR_SEPARATE
#include <weir/policies/detail/cbor_codec.hpp>
#include <weir/policies/detail/json_codec.hpp>
#endif
