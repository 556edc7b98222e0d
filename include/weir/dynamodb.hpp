#pragma once

/// \file
/// The DynamoDB Streams protocol over tables and change streams, without a transport.

#include <weir/changes.hpp>
#include <weir/dynamodb/handler.hpp>
