#pragma once

#include "node/archive/cache.h"
#include "node/sandbox_folder.h"

namespace sandlot::node {

// Carries the files of sandboxes without a VM to the object store and back. A mark in a sandbox's
// folder says which archive they are a copy of. Calls for one sandbox must not overlap.
class Archives {
 public:
  Archives(image::Library& library, Cache& cache) : library_(library), cache_(cache) {}

  // Gives the cache what an earlier server had stowed among the sandboxes in `parent`.
  Task<> open(fs::path parent);

  // Uploads the folder, unless it is that archive already, and leaves it to the cache.
  // Code::NotFound if it has no disk.
  Task<> stow(SandboxFolder folder, std::string archive, std::vector<std::string> releaseLayers);
  // The second half of that, for a folder that has been uploaded.
  Task<> leaveToCache(SandboxFolder folder, std::string archive);
  // Gives the folder the archive's files, to stay. Returns whether it is then suspended.
  Task<bool> unstow(SandboxFolder folder, std::string archive, bool withMemory);

  // Takes the folder back from the cache, as it is. Returns whether it is suspended, or will be
  // after complete().
  Task<bool> reclaim(SandboxFolder folder);
  // The same, and then it downloads what the cache has evicted.
  Task<> complete(SandboxFolder folder);

 private:
  Task<bool> download(SandboxFolder folder, std::string archive, bool withMemory);

  image::Library& library_;
  Cache& cache_;
};

// Uploads a disk that nothing writes to, with the `memory` that matches it, as `archive`.
Task<> uploadArchive(image::Library& library, SandboxFolder folder, std::string archive,
                     std::optional<image::Snapshot> memory, std::vector<std::string> releaseLayers);
// The same for a folder at rest. Returns the platform of its memory, if it has any.
Task<std::optional<vmm::Platform>> uploadAtRest(image::Library& library, SandboxFolder folder,
                                                std::string archive,
                                                std::vector<std::string> releaseLayers);

}  // namespace sandlot::node
