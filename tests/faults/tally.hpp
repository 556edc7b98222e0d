#pragma once

#include <cstdlib>
#include <fstream>

namespace weir::test {

/// Gives `struck` back. If so it adds the backend's name to the file WEIR_FAULT_TALLY, by which the soak counts.
inline bool tallied(bool struck) {
    const char* file = std::getenv("WEIR_FAULT_TALLY");
    const char* backend = std::getenv("WEIR_TEST_BACKEND");
    if (struck && file != nullptr && backend != nullptr) std::ofstream{file, std::ios::app} << backend << '\n';
    return struck;
}

}  // namespace weir::test
