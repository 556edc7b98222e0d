#pragma once

/// \file
/// `sync` between two processes, without a transport: the server's handler, its tokens, and the client.

#include <weir/replication.hpp>
#include <weir/sync_protocol/grant.hpp>
#include <weir/sync_protocol/handler.hpp>
#include <weir/sync_protocol/remote.hpp>

#ifndef WEIR_SEPARATE
#include <weir/sync_protocol/detail/grant.hpp>
#include <weir/sync_protocol/detail/handler.hpp>
#include <weir/sync_protocol/detail/remote.hpp>
#endif
