// A program written against release 0.1. No file in this folder is ever edited: if one fails, the library broke it.

#pragma once

#include <iostream>
#include <sstream>
#include <string>
#include <string_view>

#include <weir/ledger.hpp>

#define CHECK(...) released::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

/// The call must throw a weir::Error with this code.
#define REFUSED(errc, ...)                                         \
    try {                                                          \
        (void)(__VA_ARGS__);                                       \
        released::check(false, "not refused", __FILE__, __LINE__); \
    } catch (const weir::Error& refusal) {                         \
        CHECK(refusal.code() == weir::Errc::errc);                 \
    }

namespace released {

inline int checks = 0;
inline int failures = 0;
inline std::string running;

inline void check(bool holds, const char* text, const char* file, int line) {
    ++checks;
    if (holds) return;
    ++failures;
    std::cerr << file << ':' << line << ": " << running << ": " << text << '\n';
}

template <class View>
int count(const View& view) {
    int elements = 0;
    for (auto at = view.begin(); at != view.end(); ++at) ++elements;
    return elements;
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// Both through a stream and through fmt, which weir's headers bring.
template <class Value>
bool prints(const Value& value, std::string_view text) {
    std::ostringstream out;
    out << value;
    return out.str() == text && fmt::format("{}", value) == text;
}

void check_fields();
void check_values();
void check_ledger();
void check_hooks();
void check_policies();
void check_changes();
void check_consumers();
void check_replication();
void check_retention();
void check_wire();

}  // namespace released
