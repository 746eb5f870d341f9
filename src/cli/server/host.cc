#include "cli/server/host.h"

#include "http/url.h"
#include "node/local_node.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

// Those through which a sandbox can be made or reached.
std::vector<std::string> listenAddressesOf(const Settings& settings) {
  std::vector<std::string> addresses;
  if (settings.servesClients()) addresses = {settings.listen, settings.dataListen};
  if (settings.isInFleet()) addresses.push_back(settings.cluster.listen);
  return addresses;
}

void refuseRemoteEmulation(const Settings& settings, const vmm::Platform& platform) {
  for (const std::string& listen : listenAddressesOf(settings)) {
    const bool exposed = !http::Endpoint::parse(listen).isLoopback();
    if (exposed && platform.isolation != "kvm" && !settings.allowEmulatedRemote) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("{} is beyond loopback, and this server emulates, which is not a "
                              "security boundary; use KVM, or pass --allow-emulated-remote",
                              listen));
    }
  }
}

}  // namespace

Task<> Host::chooseVmm() {
  // Before any child exists, which would keep the server's cgroup from being divided.
  vmm::Cgroups cgroups = vmm::Cgroups::find();
  cgroups.activate();
  vmm::Choice choice = co_await vmm::chooseDriver(settings_.vmm, cgroups, settings_.dataDir);
  driver_ = std::move(choice.driver);
  const vmm::Platform& platform = driver_->platform();
  refuseRemoteEmulation(settings_, platform);
  log::info("Sandlot {}: vmm {} {}, isolation {}, confined by {}", SANDLOT_VERSION, platform.vmm,
            platform.version, platform.isolation, driver_->confinement());
  if (platform.isolation != "kvm") {
    log::info("emulation is slow and is not a security boundary; it is in use because {}",
              choice.reason);
  } else if (platform.vmm == "qemu") {
    log::info("QEMU is in use because {}", choice.reason);
  }
}

Task<> Host::openNode(control::Secrets& secrets, control::NetworkPolicies& policies,
                      image::Depot* depot, std::function<bool(const egress::Address&)> isOwn) {
  library_.emplace(settings_.dataDir, settings_.cacheDir);
  if (depot != nullptr) library_->share(*depot);
  guard_ = std::make_shared<egress::Guard>(settings_.egress.allowPrivate, std::move(isOwn));
  const auto interceptor = co_await secrets.makeInterceptor(settings_.egress.extraCaFile);
  network_.emplace(settings_.egress, guard_, interceptor);
  const node::PolicyCompiler compile = [&policies](std::string organizationId,
                                                   json::object network) {
    return policies.compile(std::move(organizationId), std::move(network));
  };
  node_ = co_await node::openLocalNode(*driver_, *library_, *network_, settings_.dataDir,
                                       settings_.capacityMemoryMib, compile,
                                       settings_.cluster.cacheMib);
}

void Host::openCatalog(store::Database& database, control::Templates& templates,
                       control::NetworkPolicies& policies) {
  images_.emplace(*library_, settings_.images, [this](const std::string& text, uint16_t) {
    const auto address = egress::Address::parse(text);
    return address && !guard_->refusal(*address);
  });
  builds_.emplace(node_->builder(), *images_, templates, policies, settings_.dataDir,
                  settings_.builds);
  catalog_.emplace(database, *node_, *library_, templates, *builds_);
}

Task<> Host::prepareBase(control::Templates& templates) {
  co_await templates.installBuiltIn(*library_);
  const image::Release base = co_await templates.resolve("base");
  co_await node_->prepare(base);
}

}  // namespace sandlot::cli
