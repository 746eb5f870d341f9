#pragma once

#include <cstdint>
#include <string>

#include "base/enum_names.h"

namespace sandlot::vmm {

enum class Kind { Auto, Firecracker, Qemu };
inline constexpr auto kKindNames = enumNames<Kind>("auto", "firecracker", "qemu");

enum class Accelerator { Auto, Kvm, Tcg };
inline constexpr auto kAcceleratorNames = enumNames<Accelerator>("auto", "kvm", "tcg");

// BenchmarkBaseline confines nothing. It has no name, so no setting can choose it.
enum class Confinement { Auto, Namespaces, Landlock, BenchmarkBaseline };
inline constexpr auto kConfinementNames = enumNames<Confinement>("auto", "namespaces", "landlock");

// Each jailed Firecracker runs as one of these. No distribution gives them to users or containers.
struct UidRange {
  int64_t first = 1'900'000'000;
  int64_t count = 65'536;
};

// For each writable disk under Firecracker. 0 is no limit.
struct DiskLimits {
  int64_t mibPerSecond = 1024;
  int64_t operationsPerSecond = 50'000;
};

struct Options {
  Kind kind = Kind::Auto;
  Accelerator accelerator = Accelerator::Auto;
  Confinement confinement = Confinement::Auto;
  std::string qemuPath = "qemu-system-x86_64";
  std::string firecrackerPath = "firecracker";
  std::string jailerPath;  // Empty: "jailer", beside Firecracker or else in PATH.
  UidRange jailUids;
  DiskLimits diskLimits;
  bool startsAhead = true;
};

}  // namespace sandlot::vmm
