#pragma once

// A public header declares, and its namesake in detail/ defines. The entry headers include both, unless WEIR_SEPARATE
// says that the definitions come from the compiled library. That library's sources redefine WEIR_INLINE.

#ifndef WEIR_INLINE
#define WEIR_INLINE inline
#endif
