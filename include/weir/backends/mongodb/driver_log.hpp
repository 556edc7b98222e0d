#pragma once

#include <mongoc/mongoc.h>

#include <utility>

namespace weir::detail::mongodb {

inline thread_local bool is_driver_quiet = false;

/// The driver prints what is routine here, such as each wrapped stream and each abort after a conflict. Its handler
/// cannot be read back, so this one is set before `main`, and one that the application sets replaces it.
inline const bool driver_log_is_filtered = [] {
    const auto filter = [](mongoc_log_level_t level, const char* domain, const char* message, void* data) {
        if (!is_driver_quiet) mongoc_log_default_handler(level, domain, message, data);
    };
    mongoc_log_set_handler(filter, nullptr);
    return true;
}();

/// Drops what the driver logs on this thread, while it lives.
class Quiet {
public:
    Quiet() = default;
    Quiet(const Quiet&) = delete;
    Quiet& operator=(const Quiet&) = delete;
    ~Quiet() { is_driver_quiet = was_quiet_; }

private:
    bool was_quiet_ = std::exchange(is_driver_quiet, driver_log_is_filtered);
};

}  // namespace weir::detail::mongodb
