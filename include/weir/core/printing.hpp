#pragma once

#include <fmt/format.h>

#include <ostream>

#include <weir/core/detail/text_formatter.hpp>
#include <weir/core/error.hpp>
#include <weir/core/uuid.hpp>

// Whatever has a free `to_string` also prints that text, through a stream and through fmt.

namespace weir {

/// Writes `to_string(id)`.
inline std::ostream& operator<<(std::ostream& out, const Uuid& id) { return out << to_string(id); }

/// Writes the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, Errc code) { return out << to_string(code); }

/// Writes the enumerator's name.
inline std::ostream& operator<<(std::ostream& out, Disposition disposition) { return out << to_string(disposition); }

}  // namespace weir

template <>
struct fmt::formatter<weir::Uuid> : weir::detail::TextFormatter {};
template <>
struct fmt::formatter<weir::Errc> : weir::detail::TextFormatter {};
template <>
struct fmt::formatter<weir::Disposition> : weir::detail::TextFormatter {};
