#pragma once

#include "base/enum_names.h"

namespace sandlot::log {

enum class Format { Text, Json };
inline constexpr auto kFormatNames = enumNames<Format>("text", "json");

// Call it before a second thread may log.
void setFormat(Format format);

}  // namespace sandlot::log
