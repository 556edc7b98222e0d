#pragma once

#include <optional>

#include <weir/core/error.hpp>

namespace weir::test {

/// The Error that `work` throws, if any. For tests that need no database.
template <class Work>
std::optional<Error> thrown_by(const Work& work) {
    try {
        static_cast<void>(work());
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

}  // namespace weir::test

#define THROWN(...) ::weir::test::thrown_by([&] { return __VA_ARGS__; })
