#pragma once

#include "base/async.h"
#include "base/files.h"

namespace sandlot::node {

// Makes `folder` if need be, and ends and removes the VMs that an earlier server left beneath it.
// A link that leads somewhere stays: it is the former path of a sandbox, whose VMM may use it.
Task<> sweepLeftovers(fs::path folder);

}  // namespace sandlot::node
