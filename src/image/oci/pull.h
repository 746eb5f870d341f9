#pragma once

#include "image/oci/registry.h"

namespace sandlot::image {

// For the blocking work of getting images, which may take minutes.
Workers& pullWorkers();

// Downloads layers into `folder`, a few at a time, and logs the progress. Returns a file for each.
Task<std::vector<fs::path>> downloadLayers(Registry::Access access, std::vector<Descriptor> layers,
                                           fs::path folder, ImageWatch watch);

}  // namespace sandlot::image
