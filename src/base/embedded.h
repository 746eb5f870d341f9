#pragma once

#include <string_view>

// Defines `std::string_view symbol()`, the bytes that sandlot_embed() linked in under that name.
#define SANDLOT_EMBEDDED(symbol)                    \
  extern "C" const char sandlot_##symbol##_begin[]; \
  extern "C" const char sandlot_##symbol##_end[];   \
  static std::string_view symbol() { return {+sandlot_##symbol##_begin, +sandlot_##symbol##_end}; }
