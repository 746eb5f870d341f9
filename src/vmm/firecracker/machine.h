#pragma once

#include "vmm/firecracker/requests.h"
#include "vmm/firecracker/root.h"
#include "vmm/launch.h"

namespace sandlot::vmm::firecracker {

inline constexpr std::string_view kName = "firecracker";

class FirecrackerMachine final : public Machine {
 public:
  // MachineRecord::details of a VM that is about to start.
  static json::object newDetails(const Root& root, bool booted);
  // Removes all that was made for a VMM that has ended or never ran. It blocks.
  static void cleanUp(const MachineSpec& spec, const MachineRecord& record);

  // `process` is null when only the remains of a VM are left.
  FirecrackerMachine(MachineSpec spec, MachineRecord record, std::shared_ptr<Process> process);

  // One of these two follows the start of the process.
  Task<> boot(DiskLimits limits);
  Task<> load(DiskLimits limits, SavedFiles files);

  const Platform& platform() const override { return record_.platform; }
  const std::shared_ptr<Process>& process() const override { return process_; }
  Task<> pause() override;
  Task<> resume() override;
  Task<SavedMemory> save(SavedFiles files, Pages pages) override;
  Task<> confirmSave() override;
  Task<std::unique_ptr<Stream>> dialAgent() override;
  Task<> destroy() override;

 private:
  enum class State {
    Unknown,  // After an adoption, or a call that failed.
    Running,
    Paused,
    PausedAndReset,  // The guest will find its vsock reset.
  };

  Task<std::string> ask(Request request) const;
  Task<> setUp(std::vector<Request> requests);
  Task<> awaitApi();
  Task<> learnState();
  Task<> change(Request request, State outcome);
  Task<> resetVsock();
  SnapshotKind beginSnapshot(Pages pages);
  void writeDetails(json::object details);

  MachineSpec spec_;
  MachineRecord record_;
  std::shared_ptr<Process> process_;
  Root root_;
  State state_ = State::Unknown;
  Signal stateChanged_;
  std::weak_ptr<FdStream> transport_;
};

}  // namespace sandlot::vmm::firecracker
