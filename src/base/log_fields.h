#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/log_format.h"

namespace sandlot::log {

Format format();
bool shows(Level level);
// The fields become members of a JSON line, or follow a text line as name=value.
void write(Level level, std::string_view message, const json::object& fields);

}  // namespace sandlot::log
