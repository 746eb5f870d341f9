#pragma once

#include <map>
#include <string>
#include <vector>

#include "image/layers/limits.h"

namespace sandlot::image {

// The operator's settings for images.
struct ImageOptions {
  // A registry, a repository or a prefix of repositories, to the one that is asked instead.
  std::map<std::string, std::string> mirrors;
  // An image's name to the template that stands in for it.
  std::map<std::string, std::string> templates = {{"e2bdev/base", "base"}};
  // Registries, as HOST or HOST:PORT, that speak HTTP without TLS.
  std::vector<std::string> plainHttp;
  LayerLimits limits;
};

// Throws, naming the setting, if one holds something that is not an image's or a registry's name.
void validate(const ImageOptions& options);

}  // namespace sandlot::image
