#pragma once

#include <string>
#include <string_view>
#include <vector>

// As much of XML as S3's answers need.
namespace sandlot::store {

// What is inside each element of that name.
std::vector<std::string_view> xmlElements(std::string_view xml, std::string_view name);
// The first one's text, or an empty one.
std::string xmlText(std::string_view xml, std::string_view name);

}  // namespace sandlot::store
