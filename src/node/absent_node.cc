#include "node/absent_node.h"

#include "node/builder/builder.h"
#include "node/pools/pools.h"
#include "node/snapshots/request.h"

namespace sandlot::node {
namespace {

template <typename Result = void>
Task<Result> needsNode() {
  throw runsNoVms();
  co_return Result();
}

class AbsentNode final : public Node {
 public:
  Task<Status> recover(SandboxSpec, store::State) override { return needsNode<Status>(); }
  Task<> perform(Step, SandboxSpec) override { return needsNode(); }
  Task<Status> status(std::string) override { return needsNode<Status>(); }
  void onEnded(std::function<void(const std::string&)>) override {}
  Task<std::shared_ptr<link::Channel>> openChannel(std::string) override {
    return needsNode<std::shared_ptr<link::Channel>>();
  }
  Task<std::string> console(std::string) override { return needsNode<std::string>(); }

  Task<uint64_t> capture(std::string, SnapshotRequest) override { return needsNode<uint64_t>(); }
  Task<> removeSnapshot(std::string) override { co_return; }
  Task<> keepOnlySnapshots(std::set<std::string>) override { co_return; }
  Task<std::set<std::string>> blobsInUse() override { co_return std::set<std::string>(); }

  Task<> prepare(image::Release) override { return needsNode(); }
  Task<std::vector<BaseSnapshotInfo>> baseSnapshots(image::Release) override {
    co_return std::vector<BaseSnapshotInfo>();
  }
  Task<> applyNetwork(SandboxSpec) override { return needsNode(); }
  egress::Network& network() override { throw runsNoVms(); }
  Pools& pools() override { return pools_; }
  Builder& builder() override { return builder_; }

  Task<> stow(SandboxSpec) override { return needsNode(); }
  Task<> unstow(SandboxSpec, store::State) override { return needsNode(); }
  Task<> discard(std::string) override { co_return; }
  Task<std::vector<std::string>> sandboxIds() override { co_return std::vector<std::string>(); }
  store::NodeReport report() override { return {.version = SANDLOT_VERSION}; }

  Task<> close() override { co_return; }

 private:
  Pools pools_;
  Builder builder_;
};

}  // namespace

std::unique_ptr<Node> absentNode() { return std::make_unique<AbsentNode>(); }

Error runsNoVms() {
  return {Code::ServiceUnavailable, "this needs a node, and has reached a gateway; try again"};
}

}  // namespace sandlot::node
