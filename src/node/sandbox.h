#pragma once

#include "node/archive/cache.h"
#include "node/base_snapshots.h"
#include "node/capacity.h"
#include "node/guest.h"
#include "node/sandbox_folder.h"

namespace sandlot::node {

class Archives;
class SnapshotStore;
class Spares;

// What the sandboxes of a node share.
struct Host {
  vmm::Driver& driver;
  image::Library& library;
  BaseSnapshots& snapshots;
  SnapshotStore& store;
  Cache& cache;
  Archives& archives;
  Capacity& capacity;
  Spares& spares;
  egress::Network& network;
  std::function<void(const std::string& id)> onEnded;
};

// One sandbox on this machine: the steps of the lifecycle, on its folder and its VM.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  Sandbox(Host& host, SandboxSpec spec, fs::path folder)
      : host_(host), spec_(std::move(spec)), folder_(std::move(folder)), blobs_(host.cache) {}

  const Status& status() const { return status_; }
  // Null while it has no VM.
  const std::shared_ptr<Guest>& guest() const { return guest_; }

  Task<> recover(store::State recorded);
  Task<> perform(Step step) { return perform(step, spec_.snapshot, spec_.archive); }
  Task<> perform(Step step, std::string snapshot, std::string archive);
  // See Node::capture.
  Task<uint64_t> capture(SnapshotRequest request);
  Task<> applyNetwork(std::shared_ptr<const egress::Policy> policy);
  // See Node. These three are in archive/steps.cc.
  Task<> stow(std::string archive);
  Task<> unstow(SandboxSpec spec, store::State state);
  Task<> discard();

  // One whose spec has no id waits in a pool, which holds its reservation. This makes it the
  // sandbox `spec`, in `folder`.
  Task<> leavePool(SandboxSpec spec, fs::path folder, Capacity::Reservation reservation);

 private:
  // A guest that takes longer than this to flush or to answer is not waited for.
  static constexpr Duration kGuestPatience = 30s;

  Task<> run(Step step);
  Task<> pause();
  Task<> flush();
  Task<> resume();
  Task<> setClock();

  // These are in sandbox_recovery.cc.
  Task<> adopt(store::State recorded);
  Task<> alignVm(store::State recorded);
  static Task<> alignAndUnlock(std::shared_ptr<Sandbox> self, store::State recorded,
                               Mutex::Lock lock);
  Task<> retryAdoption();

  // These are in sandbox_start.cc.
  Task<> create();
  Task<> createFromBase(Capacity::Reservation reservation);
  Task<> loadBase(const BaseSnapshot& base, Capacity::Reservation reservation);
  // With a null reservation it makes its own.
  Task<> boot(Capacity::Reservation reservation);
  Task<> stop(bool gently);
  Task<> remove();
  // Takes a new VM through `start`. If that fails, so has the sandbox.
  Task<> activate(Task<> start);
  Task<> runFirstTime();

  // These are in sandbox_suspend.cc.
  Task<> suspend();
  Task<> writeSnapshot();
  // Of the host's disk, for a save of the VM's memory.
  Task<std::shared_ptr<void>> claimRoomForMemory();
  // It throws if nothing has changed, and returns a failure that came after the change.
  Task<std::optional<Error>> retireSnapshot();
  Task<> restore(bool staysPaused);
  Task<> loadSnapshot();
  // Starts a paused VM on the memory of `snapshot`, which `files` hold.
  Task<> load(const image::Snapshot& snapshot, vmm::SavedFiles files,
              Capacity::Reservation reservation);
  Task<> leaveSnapshot(bool staysPaused);
  Task<> restoreOrBoot();

  // These are in snapshots/sandbox_steps.cc.
  Task<> writeCapture(const SnapshotRequest& request, uint64_t& addedBytes);
  Task<> createFromSnapshot(Capacity::Reservation reservation);
  Task<> rollBack(bool restart);

  // These are in archive/steps.cc.
  Task<> endAnyVm();
  Task<> holdBlobs();
  Task<> prepareArchive();

  void attach(std::shared_ptr<Guest> guest, Capacity::Reservation reservation);
  void connectNetwork();
  Task<> release();
  Task<> identify(Duration patience);
  Task<> noteIfEnded();
  static Task<> watch(std::shared_ptr<Sandbox> self, std::shared_ptr<Guest> guest);
  void settle(store::State state, std::string reason = {}, std::string message = {});
  vmm::MachineSpec machineSpec() const;

  Host& host_;
  SandboxSpec spec_;
  SandboxFolder folder_;
  Cache::Hold blobs_;  // Until it is stowed or deleted.
  Status status_;
  std::string modulesBlob_;  // For the VM that is about to start.
  std::shared_ptr<Guest> guest_;
  Capacity::Reservation reservation_;
  // Keeps a link where the folder was when the VM started in a pool.
  std::shared_ptr<void> formerPath_;
  Mutex stepping_;
  // Set while an adopted VMM has yet to answer.
  bool isAligning_ = false;
  Signal aligned_;
  // Set while a VMM may be running that could not be taken over.
  std::optional<store::State> unadopted_;
};

}  // namespace sandlot::node
