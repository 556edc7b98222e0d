#pragma once

/// \file
/// The DynamoDB Streams protocol over tables and change streams, without a transport.

#include <weir/changes.hpp>
#include <weir/dynamodb/handler.hpp>
#include <weir/dynamodb/options.hpp>

#ifndef WEIR_SEPARATE
#include <weir/dynamodb/detail/handler.hpp>
#endif
