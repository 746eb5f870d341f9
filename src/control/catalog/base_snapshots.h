#pragma once

#include "image/library.h"
#include "node/node.h"

namespace sandlot::control {

using SnapshotsByRelease = std::map<std::string, std::vector<node::BaseSnapshotInfo>>;

// What Node::baseSnapshots() gives for each of the releases, by digest, in one pass over them all.
Task<SnapshotsByRelease> usableSnapshots(node::Node& node, image::Library& library,
                                         const std::vector<image::Release>& releases);

}  // namespace sandlot::control
