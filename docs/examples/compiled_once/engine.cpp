#include "engine.hpp"

// [define]
template class weir::StreamEngine<weir::Sqlite>;
template class weir::BasicScope<weir::Sqlite>;
template class weir::Scope<weir::Sqlite>;
// [/define]
