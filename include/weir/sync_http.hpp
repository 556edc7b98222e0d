#pragma once

/// \file
/// The client of `sync` over HTTP and HTTPS. Needs cpp-httplib, and for HTTPS its support for OpenSSL.

#include <weir/sync_http/detail/remote.hpp>
#include <weir/sync_http/remote.hpp>
#include <weir/sync_protocol.hpp>
