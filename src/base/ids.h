#pragma once

#include <string>
#include <string_view>

namespace sandlot {

// A prefix such as "sbx_", then a version 7 UUID. Later ids from one process sort later.
std::string newId(std::string_view prefix);

// Whether the text is the prefix and a UUID of any version, in lower case.
bool isId(std::string_view text, std::string_view prefix);

}  // namespace sandlot
