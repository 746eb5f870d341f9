#pragma once

#include <string>
#include <string_view>

// PostgreSQL's text holds neither NUL nor invalid UTF-8. Each such byte is stored as U+0001 and two
// hex digits, and so is U+0001 itself. This is part of the stored format.
namespace sandlot::store::postgres {

std::string escapeText(std::string_view bytes);
std::string unescapeText(std::string_view text);

}  // namespace sandlot::store::postgres
