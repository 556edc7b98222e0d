// libFuzzer's entry point. WEIR_FUZZ_TARGET names the target.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const char* const name = std::getenv("WEIR_FUZZ_TARGET");
    static const weir::fuzz::Target target = weir::fuzz::targets.at(name == nullptr ? "" : name);
    target({reinterpret_cast<const char*>(data), size});
    return 0;
}
