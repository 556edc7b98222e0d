// A program's own header for weir, which spares its units the engine's code. engine.cpp holds that code.

#pragma once

// [declare]
#include <weir/sqlite.hpp>

extern template class weir::StreamEngine<weir::Sqlite>;
extern template class weir::BasicScope<weir::Sqlite>;
extern template class weir::Scope<weir::Sqlite>;
// [/declare]
