#pragma once

#include "base/enum_names.h"

namespace sandlot::store {

// The APIs that a key may open. "ecw" is SPACE's name for the E2B-compatible one.
enum class Surface { Native, E2b };
inline constexpr auto kSurfaceNames = enumNames<Surface>("native", "ecw");

}  // namespace sandlot::store
