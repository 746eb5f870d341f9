#pragma once

#include "image/library.h"

// What Sandlot makes for itself, from recipes and an agent that are part of the binary.
namespace sandlot::image {

// In every sandbox, whatever its image has.
inline constexpr const char* kSpareShell = "/run/sandlot/system/sh";

// Blobs.
struct BootFiles {
  std::string kernel;
  std::string initramfs;
  std::string modules;  // A drive with all the kernel's modules and BusyBox.
};

// The kernel and its modules, without the agent.
Task<Bundle> obtainKernel(Library& library);
Task<BootFiles> obtainBootFiles(Library& library);
Task<Release> obtainBaseTemplate(Library& library);
Task<Release> obtainInterpreterTemplate(Library& library);

// An empty ext4 file system in a sparse file. It blocks.
void createDisk(const fs::path& path, uint64_t size);

}  // namespace sandlot::image
