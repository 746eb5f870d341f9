#pragma once

#include <string_view>

namespace sandlot::image {

// What guests run, in the words of images.
inline constexpr std::string_view kImageOs = "linux";
inline constexpr std::string_view kImageArchitecture = "amd64";

}  // namespace sandlot::image
