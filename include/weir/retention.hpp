#pragma once

#include <weir/retention/retention.hpp>  // IWYU pragma: export
