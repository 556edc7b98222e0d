#pragma once

/// \file
/// All the codecs. JsonCodec, JsonTextCodec and BytesCodec come with the engine; this adds CborCodec and TypedCodec.

#include <weir/policies/cbor_codec.hpp>
#include <weir/policies/typed_codec.hpp>
