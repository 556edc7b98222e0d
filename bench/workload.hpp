#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace weir::bench {

inline constexpr std::size_t event_bytes = 1'024;
inline constexpr std::size_t stream_count = 1'000;
inline constexpr std::size_t batch_size = 100;
inline constexpr std::size_t fenced_size = 10;
inline constexpr std::size_t page_size = 1'000;
inline constexpr std::size_t crowd = 32;
inline constexpr std::size_t readable_entries = 20'000;

/// `batch_size` different JSON objects of `event_bytes`, each with some twenty members.
inline const std::vector<std::string>& events() {
    static const std::vector<std::string> all = [] {
        std::mt19937_64 random{1};
        std::vector<std::string> made(batch_size);
        for (std::string& event : made) {
            event = fmt::format(R"({{"order":{},"paid":true,"total":{}.5)", random() % 1'000'000, random() % 1'000);
            for (int field = 0; field < 16; ++field)
                event += fmt::format(R"(,"field{}":"{:016x}{:016x}")", field, random(), random());
            event += R"(,"note":")";
            while (event.size() < event_bytes - 2) event += static_cast<char>('a' + (random() % 26));
            event += R"("})";
        }
        return made;
    }();
    return all;
}

inline const std::string& event(std::size_t turn) { return events()[turn % batch_size]; }

/// Which of the streams a thread writes at its turn.
inline std::size_t stream_of(std::size_t thread, std::size_t turn) {
    return ((thread * 31) + (turn * 37)) % stream_count;
}

/// Where the page of a turn starts, in a stream of `readable_entries`.
inline std::size_t page_start(std::size_t turn) { return turn * page_size % readable_entries; }

}  // namespace weir::bench
