#pragma once

#include <list>

#include "image/library.h"
#include "node/guest.h"

namespace sandlot::node {

// Keeps a VMM started ahead for each of the few base snapshots that were last restored. A spare has
// run nothing, so it serves any tenant's create, fork or wake, and is promised no memory.
class Spares {
 public:
  Spares(vmm::Driver& driver, const image::Library& library, fs::path folder)
      : driver_(driver), library_(library), folder_(std::move(folder)) {}

  // Ends those that a crash has left.
  Task<> sweep();
  // As Guest::restore.
  Task<std::shared_ptr<Guest>> restore(vmm::MachineSpec spec, vmm::SavedFiles files);
  // Returns once none is being started or ended.
  Task<> settle();
  // Ends all of them, and starts no more. This object must live until it returns.
  Task<> close();

 private:
  struct Slot;

  std::shared_ptr<Slot> find(const vmm::MachineSpec& spec, const fs::path& memory) const;
  void refill(const vmm::MachineSpec& spec, const fs::path& memory);
  void drop(const std::shared_ptr<Slot>& slot);
  Task<> keep(std::shared_ptr<Slot> slot);
  Task<> start(Slot& slot);
  Task<std::shared_ptr<Guest>> use(Slot& slot, vmm::MachineSpec spec, vmm::SavedFiles files);

  vmm::Driver& driver_;
  const image::Library& library_;
  fs::path folder_;
  std::list<std::shared_ptr<Slot>> slots_;  // Starting or ready, oldest first.
  size_t keeping_ = 0;                      // Those too that have left the list, until their end.
  bool closed_ = false;
  Signal changed_;
};

}  // namespace sandlot::node
