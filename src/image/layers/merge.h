#pragma once

#include <cstdint>
#include <stop_token>
#include <vector>

#include "base/async.h"
#include "base/files.h"
#include "image/layers/limits.h"

namespace sandlot::image {

enum class LayerRole {
  // The lowest layer of a root. What was deleted is simply absent.
  Root,
  // A layer to mount above others. Deletions stay, as overlayfs' whiteouts and opaque folders.
  Upper,
};

struct MergeOptions {
  LayerRole role = LayerRole::Root;
  LayerLimits limits;
  std::stop_token stop;
};

// Merges tar files (plain, gzip or zstd; lowest first) into one squashfs file, without root and
// without unpacking them. The same tars always give the same bytes.
//
// The tars mark deletions as OCI does: `.wh.NAME` deletes NAME from those below, and `.wh..wh..opq`
// all that they have in its folder. Attributes named `trusted.overlay.*` are dropped. A folder that
// no tar lists belongs to root, with mode 755.
//
// The tars may be hostile. A bad one throws Code::InvalidRequest, and no failure leaves `output`.
Task<> mergeLayers(std::vector<fs::path> tars, fs::path output, MergeOptions options);

}  // namespace sandlot::image
