#pragma once

#include <vector>

#include "base/fd.h"
#include "image/layers/merge.h"
#include "image/layers/tree.h"

// The two passes over an image's tars. Both block.
namespace sandlot::image {

// Reads the headers, and refuses what is bad before anything is written.
void scanLayers(const std::vector<fs::path>& tars, const MergeOptions& options, LayerTree& tree);

// Writes the tree as one tar, with the content that it takes from `tars`.
void writeFlatTar(const std::vector<fs::path>& tars, const MergeOptions& options,
                  const LayerTree& tree, const Fd& output);

}  // namespace sandlot::image
