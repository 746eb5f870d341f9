// The steps by which a sandbox of a fleet leaves a node, or comes to one.

#include "image/snapshot_objects.h"
#include "node/archive/archives.h"
#include "node/sandbox.h"

namespace sandlot::node {

Task<> Sandbox::stow(std::string archive) {
  const auto lock = co_await stepping_.lock();
  if (unadopted_) co_await retryAdoption();
  if (guest_) throw Error(Code::Conflict, "the sandbox cannot be stowed while it has a VM");
  co_await host_.archives.stow(folder_, archive, spec_.release.layers);
  blobs_.clear();
}

Task<> Sandbox::unstow(SandboxSpec spec, store::State state) {
  const auto lock = co_await stepping_.lock();
  co_await endAnyVm();
  spec_ = std::move(spec);
  const bool wantsMemory = state == store::State::Suspended;
  const bool isSuspended = co_await host_.archives.unstow(folder_, spec_.archive, wantsMemory);
  co_await holdBlobs();
  // What it says of its last VM here may be out of date.
  status_ = Status();
  settle(wantsMemory && !isSuspended ? store::State::Stopped : state);
}

Task<> Sandbox::discard() {
  const auto lock = co_await stepping_.lock();
  co_await endAnyVm();
  co_await remove();
}

Task<> Sandbox::endAnyVm() {
  if (guest_) {
    settle(store::State::Stopped);
    co_return co_await release();
  }
  const bool exists = co_await offload([&] { return fs::exists(folder_.path()); });
  if (!exists) co_return;
  const vmm::MachineSpec machine{.id = folder_.id(), .folder = folder_.path()};
  const auto stray = co_await Guest::adopt(machine);
  if (stray) co_await stray->destroy();
  unadopted_.reset();
}

Task<> Sandbox::holdBlobs() {
  if (!host_.cache.isInUse()) co_return;
  blobs_.add(spec_.release.layers);
  const auto own = co_await offload([&] { return folder_.blobsInUse(); });
  blobs_.add(own);
}

// While the VM still runs, so that it is not paused for a store that is down.
Task<> Sandbox::prepareArchive() {
  std::vector<std::string> blobs = co_await offload([&] { return folder_.blobsInUse(); });
  blobs.insert(blobs.end(), spec_.release.layers.begin(), spec_.release.layers.end());
  co_await image::prepareUpload(host_.library, spec_.archive, blobs);
}

}  // namespace sandlot::node
