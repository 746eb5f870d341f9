#pragma once

#include <cstddef>

namespace sandlot::node::build {

inline constexpr size_t kMaxSteps = 1000;
inline constexpr size_t kMaxStages = 100;
// Of one release. Firecracker has 19 interrupts for all of a VM's devices, and QEMU 24 slots.
inline constexpr size_t kMaxLayers = 8;
// Of what one step changes, and of all the archives that one build copies from.
inline constexpr size_t kMaxEntries = 1'000'000;
// Linux passes no longer one to a program.
inline constexpr size_t kMaxVariableBytes = 128 << 10;
inline constexpr size_t kMaxEnvironmentBytes = 256 << 10;

}  // namespace sandlot::node::build
