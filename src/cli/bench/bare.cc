#include "cli/bench/bare.h"

#include "base/ids.h"
#include "image/built_in.h"
#include "link/host/starting.h"
#include "node/base_snapshots.h"
#include "node/spares.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

Task<> runOverLink(link::Agent agent, std::string script, OutputSink sink) {
  const link::Command command{
      .id = newId("bench_"), .arguments = {"sh", "-c", script}, .holdOutput = true};
  const link::Started started = co_await link::startAndRead(agent, command, command.id);
  while (true) {
    const link::OutputEvent event = co_await started.output->next();
    if (const auto* chunk = std::get_if<link::OutputChunk>(&event)) {
      if (chunk->kind == link::OutputKind::Stdout) sink(chunk->bytes);
      continue;
    }
    const auto* exit = std::get_if<link::Exit>(&event);
    if (exit == nullptr || exit->code != 0) throw commandFailed(script);
    co_return;
  }
}

class Bare final : public BareSubject {
 public:
  Bare(std::unique_ptr<vmm::Driver> driver, const fs::path& folder, const fs::path& cacheDir)
      : driver_(std::move(driver)),
        folder_(folder),
        library_(folder, cacheDir),
        snapshots_(*driver_, library_, folder),
        spares_(*driver_, library_, folder / "spares") {}

  Task<> obtainBase() {
    spec_.release = co_await image::obtainBaseTemplate(library_);
    spec_.shape = spec_.release.shape;
    base_ = co_await snapshots_.obtain(spec_.release, spec_.shape);
  }

  Task<> prepare(int count) override {
    while (std::ssize(prepared_) < count) {
      const vmm::MachineSpec machine =
          snapshots_.machineSpec(spec_, folder_ / newId("bare_"), base_.modulesBlob);
      makePrivateFolder(machine.folder);
      cloneFile(base_.disk, machine.disk);
      prepared_.push_back(machine);
    }
    return spares_.settle();
  }

  Task<Runner> create() override {
    const vmm::MachineSpec machine = prepared_.at(prepared_.size() - 1);
    prepared_.pop_back();
    const auto guest = co_await spares_.restore(machine, base_.files);
    guests_.push_back(guest);
    co_await guest->machine().resume();
    co_return runnerOver(guest->agent(node::kStartPatience));
  }

  std::vector<pid_t> processes() override {
    std::vector<pid_t> pids;
    for (const auto& guest : guests_) pids.push_back(guest->machine().process()->pid());
    return pids;
  }

  Task<> deleteAll() override {
    const auto guests = std::exchange(guests_, {});
    for (const auto& guest : guests) co_await guest->destroy();
  }

  Task<> close() override {
    co_await spares_.close();
    co_await deleteAll();
  }

 private:
  std::unique_ptr<vmm::Driver> driver_;
  fs::path folder_;
  image::Library library_;
  node::BaseSnapshots snapshots_;
  node::Spares spares_;
  node::SandboxSpec spec_;
  node::BaseSnapshot base_;
  std::vector<vmm::MachineSpec> prepared_;
  std::vector<std::shared_ptr<node::Guest>> guests_;
};

}  // namespace

Task<std::unique_ptr<BareSubject>> startBare(Settings settings, fs::path folder) {
  settings.vmm.confinement = vmm::Confinement::BenchmarkBaseline;
  const vmm::Cgroups none;
  vmm::Choice choice = co_await vmm::chooseDriver(settings.vmm, none, folder);
  auto bare = std::make_unique<Bare>(std::move(choice.driver), folder, settings.cacheDir);
  co_await bare->obtainBase();
  co_return bare;
}

Runner runnerOver(link::Agent agent) { return std::bind_front(runOverLink, std::move(agent)); }

}  // namespace sandlot::cli
