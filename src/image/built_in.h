#pragma once

#include "image/library.h"

// What Sandlot makes for itself, from recipes and an agent that are part of the binary.
namespace sandlot::image {

// Blobs.
struct BootFiles {
  std::string kernel;
  std::string initramfs;
};

// The kernel and its modules, without the agent.
Task<Bundle> obtainKernel(Library& library);
Task<BootFiles> obtainBootFiles(Library& library);
Task<Release> obtainBaseTemplate(Library& library);

// An empty ext4 file system in a sparse file. It blocks.
void createDisk(const fs::path& path, uint64_t size);

}  // namespace sandlot::image
