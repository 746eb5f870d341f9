#pragma once

#include "api/json_reader.h"

namespace sandlot::api::native {

// Checks an `auto_lifecycle`, and returns it with every part present. `{}` stays empty.
json::object readAutoLifecycle(const Field& field);

}  // namespace sandlot::api::native
