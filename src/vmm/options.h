#pragma once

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

struct Options {
  Kind kind = Kind::Auto;
  Accelerator accelerator = Accelerator::Auto;
  Confinement confinement = Confinement::Auto;
  std::string qemuPath = "qemu-system-x86_64";
};

}  // namespace sandlot::vmm
