#pragma once

#include <memory>
#include <vector>

#include "base/files.h"
#include "vmm/options.h"

namespace sandlot::vmm {

struct Visible {
  fs::path path;  // A file, a device, or a folder with all beneath it. It keeps its path inside.
  bool writable = false;
};

// Limits the files that a process can reach to those listed. It needs no root.
class Jail {
 public:
  // Namespaces give it a root of its own and hide other processes and the network. Landlock is for
  // hosts that refuse user namespaces. It blocks.
  static std::unique_ptr<Jail> make(Confinement kind, const std::vector<Visible>& files);

  virtual ~Jail() = default;

  // For Launch::namespaces.
  virtual uint64_t namespaces() const = 0;
  // For Launch::confine.
  virtual const char* enter() const = 0;
};

}  // namespace sandlot::vmm
