#include "base/ids.h"
#include "cli/bench/subject.h"
#include "image/built_in.h"
#include "node/base_snapshots.h"
#include "node/guest.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

class Bare final : public Subject {
 public:
  Bare(std::unique_ptr<vmm::Driver> driver, const fs::path& folder, const fs::path& cacheDir)
      : driver_(std::move(driver)),
        folder_(folder),
        library_(folder, cacheDir),
        snapshots_(*driver_, library_, folder) {}

  Task<> prepare() {
    spec_.release = co_await image::obtainBaseTemplate(library_);
    spec_.shape = spec_.release.shape;
    base_ = co_await snapshots_.obtain(spec_.release, spec_.shape);
  }

  Task<double> createAndRun() override {
    const vmm::MachineSpec machine =
        snapshots_.machineSpec(spec_, folder_ / newId("bare_"), base_.modulesBlob);
    makePrivateFolder(machine.folder);
    cloneFile(base_.disk, machine.disk);
    const link::Command command{.id = "bench", .arguments = kBenchCommand};

    const Deadline start = Deadline::clock::now();
    const auto guest = co_await node::Guest::restore(*driver_, machine, base_.files);
    guests_.push_back(guest);
    co_await guest->machine().resume();
    const link::Agent agent = guest->agent(node::kStartPatience);
    co_await agent.start(command);
    const auto output = agent.readOutput(command.id);
    const link::OutputEvent first = co_await output->next();
    const double taken = millisecondsSince(start);

    const auto* chunk = std::get_if<link::OutputChunk>(&first);
    requireBenchOutput(chunk != nullptr ? chunk->bytes : "");
    co_await output->next();
    co_return taken;
  }

  Task<std::vector<pid_t>> processes() override {
    std::vector<pid_t> pids;
    for (const auto& guest : guests_) pids.push_back(guest->machine().process()->pid());
    co_return pids;
  }

  Task<> deleteAll() override {
    const auto guests = std::exchange(guests_, {});
    for (const auto& guest : guests) co_await guest->destroy();
  }

 private:
  std::unique_ptr<vmm::Driver> driver_;
  fs::path folder_;
  image::Library library_;
  node::BaseSnapshots snapshots_;
  node::SandboxSpec spec_;
  node::BaseSnapshot base_;
  std::vector<std::shared_ptr<node::Guest>> guests_;
};

}  // namespace

Task<std::unique_ptr<Subject>> startBare(Settings settings, fs::path folder) {
  settings.vmm.confinement = vmm::Confinement::BenchmarkBaseline;
  const vmm::Cgroups none;
  vmm::Choice choice = co_await vmm::chooseDriver(settings.vmm, none, folder);
  auto bare = std::make_unique<Bare>(std::move(choice.driver), folder, settings.cacheDir);
  co_await bare->prepare();
  co_return bare;
}

}  // namespace sandlot::cli
