#pragma once

#include "link/host/agent.h"
#include "node/builder/job.h"
#include "node/capacity.h"

namespace sandlot::node {
class Guest;
struct Host;
}  // namespace sandlot::node

namespace sandlot::node::build {

// The VM that a run of steps shares. Stopping the job kills it.
class BuildVm {
 public:
  BuildVm(Host& host, const BuildJob& job, const fs::path& workFolder);

  // `layers` are blobs, and `changes` are tars that go on top of them. Call destroy() even if this
  // fails.
  Task<> boot(vmm::Shape shape, std::vector<std::string> layers, std::vector<fs::path> changes);
  Task<> destroy();

  link::Agent agent() const;
  // Its output goes to the log. Throws unless it exits with 0.
  Task<> run(link::Command command, std::string step);
  // Makes a working directory again if a step has removed it, since later commands start there.
  Task<> restoreFolder(std::string path, std::string owner);
  // Why the VM has ended, if it has.
  Task<std::optional<std::string>> ending();

 private:
  Host& host_;
  const BuildJob& job_;
  std::string id_;
  fs::path folder_;
  Capacity::Reservation reservation_;
  std::shared_ptr<Guest> guest_;
  std::optional<std::stop_callback<std::function<void()>>> killer_;
};

}  // namespace sandlot::node::build
