#pragma once

#include <stop_token>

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
  std::string modulesBlob;
  std::vector<std::string> blobs;  // All that its VMs need. Hold them before any other wait.
};

// Turns a release's `network` into the policy that its start command runs under.
using PolicyCompiler = std::function<Task<std::shared_ptr<const egress::Policy>>(
    std::string organizationId, json::object network)>;

// For whoever wants to see a base snapshot being made.
struct SnapshotWatch {
  std::function<void(std::string line)> log;  // Hears the start and ready commands.
  std::stop_token stop;
};

// Makes one for each release and shape, the first time that it is needed.
class BaseSnapshots {
 public:
  // VMs boot under `workFolder`.
  BaseSnapshots(vmm::Driver& driver, image::Library& library, fs::path workFolder)
      : driver_(driver), library_(library), workFolder_(std::move(workFolder)) {}

  // Without this, start commands reach nothing.
  void useNetwork(egress::Network& network, PolicyCompiler compile);

  // Ends the VMs of builds that a crash cut short.
  Task<> sweep();
  // Makes the builds under way fail, and waits until they have.
  Task<> abandon();

  // The release's layers must be here.
  Task<BaseSnapshot> obtain(image::Release release, vmm::Shape shape);
  Task<BaseSnapshot> obtain(image::Release release, vmm::Shape shape, SnapshotWatch watch);
  Task<std::vector<BaseSnapshotInfo>> list(image::Release release);

  // In a fleet, the digests of the releases that have been obtained, and are still here in full.
  std::set<std::string> releasesAtHand();

  Task<vmm::BootSource> bootSource();
  // The drive that holds that kernel's modules. A restored VM needs the one that it booted with.
  Task<std::string> modulesBlob();
  // For a VM whose disk is `folder`/disk.
  vmm::MachineSpec machineSpec(const SandboxSpec& spec, const fs::path& folder,
                               const std::string& modulesBlob = {}) const;

 private:
  Task<> make(SandboxSpec spec, SnapshotWatch watch, fs::path output);
  Task<> start(std::string id, std::shared_ptr<Guest> guest, image::Release release,
               SnapshotWatch watch);
  Task<json::object> foundation(image::Release release);

  vmm::Driver& driver_;
  image::Library& library_;
  fs::path workFolder_;
  std::map<std::string, std::vector<std::string>> obtained_;  // Blobs, by their release's digest.
  egress::Network* network_ = nullptr;
  PolicyCompiler compile_;
  std::map<std::string, std::shared_ptr<Guest>> building_;  // A guest is null until it runs.
  Signal buildsChanged_;
  bool abandoned_ = false;
};

// Runs the shells once, so that the caches of the guest and of an emulator hold them.
Task<> warmUp(link::Agent agent);

// Of a bundle of the kind "snapshot".
BaseSnapshotInfo describeSnapshot(const image::Bundle& bundle);

// What the agent is told of its sandbox.
link::Identity identityOf(const SandboxSpec& spec);

}  // namespace sandlot::node
