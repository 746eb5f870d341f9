#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/files.h"
#include "image/layers/limits.h"

namespace sandlot::image {

struct SavedImage {
  std::string config;            // Its text.
  std::vector<fs::path> layers;  // Lowest first, with their digests verified.
};

// Reads a tar of an OCI layout, or one from `docker save`. Its files go into `folder` under names
// of Sandlot's own choosing. `reference` may be empty if there is one image. It blocks.
SavedImage readSavedImage(const fs::path& archive, const std::string& reference,
                          const fs::path& folder, const LayerLimits& limits, std::stop_token stop);

}  // namespace sandlot::image
