#pragma once

#include "vmm/driver.h"
#include "vmm/firecracker/api.h"
#include "vmm/options.h"

// All that is asked of Firecracker 1.16. Snapshots depend on the CPU, the devices and these file
// names: a change to any needs a new Platform::layout.
namespace sandlot::vmm::firecracker {

// Files in the VMM's root. A snapshot records its disks' paths, so these are relative, and it loads
// in any root.
namespace names {
inline constexpr const char* kApiSocket = "api.sock";
inline constexpr const char* kVsock = "vsock.sock";
inline constexpr const char* kKernel = "kernel";
inline constexpr const char* kInitramfs = "initramfs";
inline constexpr const char* kDisk = "disk";
inline constexpr const char* kLoadedState = "state.in";
inline constexpr const char* kLoadedMemory = "memory.in";
inline constexpr const char* kSavedState = "state.out";
inline constexpr const char* kSavedMemory = "memory.out";
inline std::string layer(size_t index) { return "layer" + std::to_string(index); }
}  // namespace names

enum class SnapshotKind { Full, Diff };

// Everything but the start.
std::vector<Request> configureRequests(const MachineSpec& spec, const DiskLimits& limits);
Request startRequest();
// The VM is left paused.
std::vector<Request> loadRequests(const DiskLimits& limits);

Request describeRequest();
Request pauseRequest();
Request resumeRequest();
Request snapshotRequest(SnapshotKind kind, const Shape& shape);
// A snapshot that Firecracker must refuse, because both its paths are a folder. By then it has told
// the guest that vsock is reset, but it has not touched the memory or the set of dirty pages.
Request vsockResetRequest();

}  // namespace sandlot::vmm::firecracker
