#include "node/archive/export.h"

#include <fmt/format.h>

#include "image/snapshot_objects.h"
#include "node/archive/archives.h"
#include "vmm/launch.h"

namespace sandlot::node {

Task<> exportSnapshot(image::Library& library, fs::path dataDir, std::string snapshotId,
                      std::vector<std::string> releaseLayers) {
  const image::Snapshot snapshot = co_await offload([&] {
    const auto found = image::Snapshot::open(dataDir / "snapshots" / snapshotId);
    if (!found) throw Error(Code::NotFound, fmt::format("the snapshot {} is gone", snapshotId));
    found->verify();
    return *found;
  });
  const std::vector<fs::path> noExtras;
  co_await image::uploadSnapshot(library, snapshotId, snapshot, releaseLayers, noExtras);
}

Task<std::string> exportSandbox(image::Library& library, fs::path dataDir, SandboxSpec spec) {
  const SandboxFolder folder(dataDir / "sandboxes" / spec.id);
  const bool hasVm =
      co_await offload([&] { return vmm::MachineRecord::read(folder.path()).has_value(); });
  if (hasVm) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the VM of {} may still be running; start the standalone server, and "
                            "stop it without --keep-running",
                            spec.id));
  }
  const auto platform = co_await uploadAtRest(library, folder, spec.archive, spec.release.layers);
  co_return platform ? platform->describe() : std::string();
}

}  // namespace sandlot::node
