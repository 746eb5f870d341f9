#include <deque>

#include "cli/server/common.h"
#include "cli/server/roles.h"

namespace sandlot::cli {
namespace {

class StandaloneServer final : public CommonServer {
 public:
  explicit StandaloneServer(Settings settings) : CommonServer(std::move(settings)) {}

  Task<> start() {
    co_await openLocalParts();
    co_await offload([&] {
      database_ = store::openSqlite(settings_.dataDir / kDatabaseFileName);
      loadAdminKeys(settings_.dataDir, address_);
    });
    co_await openTenants();
    secrets_ = co_await control::Secrets::open(*database_, settings_.dataDir);
    policies_.emplace(settings_.egress, secrets_->sealer());
    co_await host_->openNode(*secrets_, *policies_, nullptr, egress::isHostAddress);
    openControl(host_->node());
    // The ports come first, so that a start that fails for them has woken nothing.
    co_await listenForClients();
    const api::Services services = makeServices(nullptr);
    setClientHandlers(services, api::managementHandler(services), api::dataPlaneHandler(services));
    co_await offload([&] { announceServer(settings_.dataDir, address_); });
    spawn(becomeReady(host_->prepareBase(*templates_)));
    co_await sandboxes_->recover();
    noteRecovered();
    logClientListeners();
  }

  Task<> stop() override {
    stopping_ = true;
    co_await host_->builds().close();
    const auto failure = co_await attempt(sandboxes_->shutDown(settings_.keepRunning));
    sessions_->drain();
    co_await clientListeners_.stop(kRequestGrace);
    co_await tenants_->close();
    co_await host_->node().close();
    if (failure) throw Error(*failure);
  }
};

}  // namespace

Task<Server*> startStandaloneServer(Settings settings) {
  static auto* const servers = new std::deque<StandaloneServer>();
  StandaloneServer& server = servers->emplace_back(std::move(settings));
  co_await server.start();
  co_return &server;
}

}  // namespace sandlot::cli
