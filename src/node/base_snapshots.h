#pragma once

#include "image/library.h"
#include "link/host/agent.h"
#include "link/messages.h"
#include "node/node.h"
#include "vmm/driver.h"

namespace sandlot::node {

class Guest;

// How long a guest may take to answer after a boot or a restore. Nested emulation is the slowest.
inline constexpr Duration kStartPatience = 5min;

// A VM that was saved with its agent up, from which sandboxes start.
struct BaseSnapshot {
  vmm::SavedFiles files;
  fs::path disk;
  std::string memoryBlob;
};

// Makes one for each release and shape, the first time that it is needed.
class BaseSnapshots {
 public:
  // VMs boot under `workFolder`.
  BaseSnapshots(vmm::Driver& driver, image::Library& library, fs::path workFolder)
      : driver_(driver), library_(library), workFolder_(std::move(workFolder)) {}

  // Ends the VMs of builds that a crash cut short.
  Task<> sweep();
  // Makes the builds under way fail, and waits until they have.
  Task<> abandon();

  Task<BaseSnapshot> obtain(image::Release release, vmm::Shape shape);
  Task<std::vector<BaseSnapshotInfo>> list(image::Release release);

  Task<vmm::BootSource> bootSource();
  // For a VM whose disk is `folder`/disk.
  vmm::MachineSpec machineSpec(const SandboxSpec& spec, const fs::path& folder) const;

 private:
  Task<> make(SandboxSpec spec, vmm::BootSource source, fs::path output);
  Task<json::object> foundation(image::Release release);

  vmm::Driver& driver_;
  image::Library& library_;
  fs::path workFolder_;
  std::map<std::string, std::shared_ptr<Guest>> building_;  // A guest is null until it runs.
  Signal buildsChanged_;
  bool abandoned_ = false;
};

// Runs the shells once, so that the caches of the guest and of an emulator hold them.
Task<> warmUp(link::Agent agent);

// What the agent is told of its sandbox.
link::Identity identityOf(const SandboxSpec& spec);

}  // namespace sandlot::node
