#include "cli/bench/fork_pause.h"

#include "base/ids.h"
#include "cli/bench/bare.h"
#include "image/built_in.h"
#include "node/base_snapshots.h"
#include "node/snapshots/capture.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

Task<> timeBothPauses(node::Guest& guest, node::SandboxFolder folder, std::string script,
                      Comparison& row) {
  const link::Agent agent = guest.agent(node::kStartPatience);
  co_await guest.resume();
  co_await outputOf(runnerOver(agent), script);
  const node::SnapshotRequest request{.durability = Durability::Crash};
  node::Capture capture(folder, folder.path() / "fork", request, {});
  const node::Capture::Flush flush = [&] { return agent.flush(); };
  co_await capture.begin(flush);
  co_await capture.copyAhead(guest);

  Deadline start = Deadline::clock::now();
  co_await capture.pauseAndSave(guest);
  co_await guest.resume();
  row.measured.push_back(millisecondsSince(start));
  co_await capture.finish(&guest.machine());

  folder.beginDraft();
  start = Deadline::clock::now();
  co_await guest.pause();
  co_await guest.machine().save(image::Snapshot::filesIn(folder.draft()), vmm::Pages::All);
  co_await guest.resume();
  row.baseline.push_back(millisecondsSince(start));
}

}  // namespace

Task<Comparison> timePauses(const BenchRun& run, std::string script, int rounds) {
  const fs::path root = run.folder / "pauses";
  const vmm::Cgroups none;
  const vmm::Choice choice = co_await vmm::chooseDriver(run.settings.vmm, none, root);
  image::Library library(root, run.settings.cacheDir);
  node::BaseSnapshots snapshots(*choice.driver, library, root);
  node::SandboxSpec spec;
  spec.release = co_await image::obtainBaseTemplate(library);
  spec.shape = spec.release.shape;
  const node::BaseSnapshot base = co_await snapshots.obtain(spec.release, spec.shape);

  Comparison row{.unit = "ms"};
  for (int round = 0; round < rounds; ++round) {
    run.stopIfInterrupted();
    const node::SandboxFolder folder(root / newId("paused_"));
    folder.create(base.disk, {base.memoryBlob, base.modulesBlob});
    const vmm::MachineSpec machine = snapshots.machineSpec(spec, folder.path(), base.modulesBlob);
    const auto guest = co_await node::Guest::restore(*choice.driver, machine, base.files);
    const auto failure = co_await attempt(timeBothPauses(*guest, folder, script, row));
    co_await guest->destroy();
    folder.remove();
    if (failure) throw Error(*failure);
  }
  co_return row;
}

}  // namespace sandlot::cli
