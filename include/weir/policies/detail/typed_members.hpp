#pragma once

#include <boost/hana/at.hpp>
#include <boost/hana/length.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <string_view>

#include <weir/policies/detail/typed_mapping.hpp>

namespace weir::detail::typed {

/// A struct's members, numbered in the order of their declaration.
template <class T>
struct Members {
    static constexpr std::size_t count = decltype(boost::hana::length(boost::hana::accessors<T>()))::value;

    static constexpr auto names = boost::hana::unpack(boost::hana::accessors<T>(), [](auto... accessors) {
        return std::array<std::string_view, count>{boost::hana::first(accessors).c_str()...};
    });

    /// The members' numbers in the order of the stored object, whose keys are sorted.
    static constexpr auto stored = [] {
        std::array<std::size_t, count> numbers{};
        std::iota(numbers.begin(), numbers.end(), std::size_t{0});
        std::sort(numbers.begin(), numbers.end(), [](std::size_t a, std::size_t b) { return names[a] < names[b]; });
        return numbers;
    }();

    template <std::size_t number, class Owner>
    static decltype(auto) get(Owner& owner) {
        return boost::hana::second(boost::hana::at_c<number>(boost::hana::accessors<T>()))(owner);
    }
};

}  // namespace weir::detail::typed
