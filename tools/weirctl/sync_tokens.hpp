#pragma once

#include <string>
#include <vector>

#include <weir/sync_protocol/grant.hpp>

namespace weirctl {

/// A server's tokens file. What it throws names the line and the cause, and never shows a token.
std::vector<weir::SyncGrant> read_grants(const std::string& path);

/// A client's file, which holds one token and nothing else.
std::string read_token(const std::string& path);

}  // namespace weirctl
