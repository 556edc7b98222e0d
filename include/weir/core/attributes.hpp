#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace weir {

/// Labels on an entry or a document.
using Tags = std::vector<std::string>;

/// Small immutable metadata beside an entry's bytes.
using Headers = std::map<std::string, std::string, std::less<>>;

}  // namespace weir
