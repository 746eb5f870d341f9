#pragma once

#include <memory>

#include "base/async.h"
#include "base/sparse.h"

// Running sandboxes write to the file system of the data folder, so the server's own large writes
// stop short of filling it. They fail with ENOSPC instead. All but claimRoom() blocks.
namespace sandlot::image {

// Throws unless the file's file system has room left beyond what is kept for sandboxes.
void requireRoom(const Fd& file, std::string_view action);

// Like copyExtents() and cloneFile().
void copyLeavingRoom(const Fd& from, const Fd& to, const Extents& extents);
Fd cloneLeavingRoom(const fs::path& from, const fs::path& to);

// For a write that cannot look as it goes, such as a VMM's. The room is the caller's until the
// result goes. It waits if only other claims are in the way.
Task<std::shared_ptr<void>> claimRoom(fs::path folder, uint64_t bytes, std::string action);

// A private folder whose name outlasts a power cut, like those of the parents that it needed.
void makeDurableFolder(const fs::path& path);

}  // namespace sandlot::image
