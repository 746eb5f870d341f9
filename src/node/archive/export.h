#pragma once

#include "image/library.h"
#include "node/node.h"

// Copies what a stopped standalone server has in `dataDir` to a fleet's object store, and leaves it
// as it was. The library must be that server's, and have the fleet's depot.
namespace sandlot::node {

// Code::NotFound if it has no files, and Code::FailedPrecondition if they are damaged.
Task<> exportSnapshot(image::Library& library, fs::path dataDir, std::string snapshotId,
                      std::vector<std::string> releaseLayers);

// As `spec.archive`. Returns store::Archive::platform. Code::NotFound if it has no disk, and
// Code::FailedPrecondition if its VM may be running.
Task<std::string> exportSandbox(image::Library& library, fs::path dataDir, SandboxSpec spec);

}  // namespace sandlot::node
