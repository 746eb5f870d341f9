#include "node/local_node.h"

#include <algorithm>

#include "base/defer.h"
#include "node/archive/archives.h"
#include "node/builder/builder.h"
#include "node/pools/pools.h"
#include "node/sandbox.h"
#include "node/snapshots/request.h"
#include "node/snapshots/store.h"
#include "node/spares.h"
#include "vmm/host.h"

namespace sandlot::node {
namespace {

class LocalNode final : public Node {
 public:
  LocalNode(vmm::Driver& driver, image::Library& library, egress::Network& network,
            const fs::path& dataDir, int64_t memoryMib, int64_t cacheMib)
      : folder_(dataDir / "sandboxes"),
        cache_(library, static_cast<uint64_t>(cacheMib) * vmm::kMib),
        archives_(library, cache_),
        snapshots_(driver, library, dataDir / "booting"),
        store_(dataDir / "snapshots", library, cache_, driver.platform()),
        capacity_(vmm::hostCpuCount(), memoryMib),
        spares_(driver, library, dataDir / "spares"),
        host_{driver,    library,   snapshots_, store_,  cache_,
              archives_, capacity_, spares_,    network, [](const std::string&) {}},
        builder_(host_, dataDir / "booting"),
        pools_(host_, dataDir / "pooled") {}

  Task<> open(PolicyCompiler compile) {
    if (compile) snapshots_.useNetwork(host_.network, std::move(compile));
    co_await offload([&] { makePrivateFolder(folder_); });
    co_await snapshots_.sweep();
    co_await pools_.sweep();
    co_await spares_.sweep();
    co_await archives_.open(folder_);
    host_.library.onGrown([this] { cache_.noteNewBlobs(); });
  }

  Task<Status> recover(SandboxSpec spec, store::State recorded) override {
    const auto sandbox = findOrAdd(spec);
    co_await sandbox->recover(recorded);
    // What it is made of is settled only when its create runs.
    if (sandbox->status().state == store::State::Creating) sandboxes_.erase(spec.id);
    co_return sandbox->status();
  }

  Task<> perform(Step step, SandboxSpec spec) override {
    if (step == Step::Create && spec.snapshot.empty()) {
      co_await cache_.claim(spec.id);
      const auto pooled = co_await pools_.take(spec, folder_ / spec.id);
      if (pooled) {
        sandboxes_[spec.id] = pooled;
        co_return;
      }
    }
    const auto sandbox = findOrAdd(spec);
    const auto failure = co_await attempt(sandbox->perform(step, spec.snapshot, spec.archive));
    if (sandbox->status().state == store::State::Deleted) sandboxes_.erase(spec.id);
    if (!sandbox->guest()) co_await pools_.removeFormerPath(spec.id);
    if (failure) throw Error(*failure);
  }

  Task<Status> status(std::string id) override {
    const auto found = sandboxes_.find(id);
    co_return found != sandboxes_.end() ? found->second->status() : kGone;
  }

  void onEnded(std::function<void(const std::string&)> listener) override {
    host_.onEnded = std::move(listener);
  }

  Task<std::shared_ptr<link::Channel>> openChannel(std::string id) override {
    const auto found = sandboxes_.find(id);
    const auto guest = found != sandboxes_.end() ? found->second->guest() : nullptr;
    if (!guest || guest->hasEnded()) throw link::Interrupted();
    co_return co_await guest->open();
  }

  Task<std::string> console(std::string id) override {
    co_return co_await offload([&] { return Console::readLog(folder_ / id); });
  }

  Task<uint64_t> capture(std::string id, SnapshotRequest request) override {
    const auto sandbox = sandboxes_.at(id);
    co_return co_await sandbox->capture(request);
  }

  Task<> removeSnapshot(std::string snapshotId) override {
    return store_.remove(std::move(snapshotId));
  }

  Task<> keepOnlySnapshots(std::set<std::string> snapshotIds) override {
    return store_.keepOnly(std::move(snapshotIds));
  }

  // What a sandbox gains meanwhile comes from a snapshot, and the other way round.
  Task<std::set<std::string>> blobsInUse() override {
    std::set<std::string> blobs = cache_.heldBlobs();
    co_await offload([&] {
      blobs.merge(store_.blobsInUse());
      for (const fs::path& parent : {folder_.parent_path() / "pooled", folder_}) {
        for (const auto& each : fs::directory_iterator(parent)) {
          for (const std::string& blob : SandboxFolder(each.path()).blobsInUse())
            blobs.insert(blob);
        }
      }
      blobs.merge(store_.blobsInUse());
      blobs.erase("");
    });
    co_return blobs;
  }

  Task<> prepare(image::Release release) override {
    Cache::Hold blobs(cache_);
    co_await blobs.fetch(release.layers);
    const BaseSnapshot base = co_await snapshots_.obtain(release, release.shape);
    blobs.add(base.blobs);
  }

  Task<std::vector<BaseSnapshotInfo>> baseSnapshots(image::Release release) override {
    return snapshots_.list(std::move(release));
  }

  Task<> applyNetwork(SandboxSpec spec) override {
    const auto found = sandboxes_.find(spec.id);
    if (found == sandboxes_.end()) co_return;
    const auto sandbox = found->second;
    co_await sandbox->applyNetwork(spec.network);
  }

  Task<> stow(SandboxSpec spec) override {
    const auto sandbox = findOrAdd(spec);
    const Defer forget([&] { forgetIfUnknown(spec.id, *sandbox); });
    co_await sandbox->stow(spec.archive);
  }

  Task<> unstow(SandboxSpec spec, store::State state) override {
    const auto sandbox = findOrAdd(spec);
    const Defer forget([&] { forgetIfUnknown(spec.id, *sandbox); });
    co_await sandbox->unstow(spec, state);
  }

  Task<> discard(std::string id) override {
    const auto sandbox = findOrAdd({.id = id});
    const Defer forget([&] { sandboxes_.erase(id); });
    co_await sandbox->discard();
  }

  Task<std::vector<std::string>> sandboxIds() override {
    co_return co_await offload([&] {
      std::vector<std::string> ids;
      for (const auto& each : fs::directory_iterator(folder_))
        ids.push_back(each.path().filename());
      return ids;
    });
  }

  store::NodeReport report() override {
    const vmm::Platform& platform = host_.driver.platform();
    const auto hasVm = [](const auto& entry) { return entry.second->guest() != nullptr; };
    return {.version = SANDLOT_VERSION,
            .vmm = platform.vmm,
            .isolation = platform.isolation,
            .platform = platform.describe(),
            .cpus = capacity_.cpus(),
            .memoryMib = capacity_.memoryMib(),
            .freeMemoryMib = std::max<int64_t>(capacity_.unreservedMib() + pools_.heldMib(), 0),
            .vms = std::ranges::count_if(sandboxes_, hasVm),
            .releases = snapshots_.releasesAtHand(),
            .pools = pools_.report()};
  }

  egress::Network& network() override { return host_.network; }
  Pools& pools() override { return pools_; }
  Builder& builder() override { return builder_; }

  Task<> close() override {
    pools_.setTargets({});
    co_await snapshots_.abandon();
    co_await pools_.close();
    co_await spares_.close();
  }

 private:
  std::shared_ptr<Sandbox> findOrAdd(const SandboxSpec& spec) {
    auto& sandbox = sandboxes_[spec.id];
    if (!sandbox) sandbox = std::make_shared<Sandbox>(host_, spec, folder_ / spec.id);
    return sandbox;
  }

  // One that no step or recovery has told its state.
  void forgetIfUnknown(const std::string& id, const Sandbox& sandbox) {
    if (sandbox.status().state == store::State::Creating) sandboxes_.erase(id);
  }

  inline static const Status kGone{.state = store::State::Deleted};

  fs::path folder_;
  Cache cache_;
  Archives archives_;
  BaseSnapshots snapshots_;
  SnapshotStore store_;
  Capacity capacity_;
  Spares spares_;
  Host host_;
  Builder builder_;
  Pools pools_;
  std::map<std::string, std::shared_ptr<Sandbox>> sandboxes_;
};

}  // namespace

Task<std::unique_ptr<Node>> openLocalNode(vmm::Driver& driver, image::Library& library,
                                          egress::Network& network, fs::path dataDir,
                                          std::optional<int64_t> memoryMib, PolicyCompiler compile,
                                          int64_t cacheMib) {
  auto node = std::make_unique<LocalNode>(driver, library, network, dataDir,
                                          memoryMib.value_or(vmm::hostMemoryMib()), cacheMib);
  co_await node->open(compile);
  co_return node;
}

}  // namespace sandlot::node
