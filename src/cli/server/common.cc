#include "cli/server/common.h"

#include "api/metrics/metrics.h"
#include "api/route_log.h"
#include "base/crypto.h"
#include "base/text.h"
#include "store/settings.h"

namespace sandlot::cli {
namespace {

constexpr Duration kPurgeInterval = 1h;

// A process that waits for its database is alive, and restarting it would not help.
Task<> answerProbesWhileStarting(http::Exchange& exchange) {
  const bool asksIfAlive = exchange.target().path == "/healthz";
  return exchange.respond(asksIfAlive ? 200 : 503, "text/plain; charset=utf-8",
                          asksIfAlive ? "ok" : "not ready");
}

}  // namespace

CommonServer::CommonServer(Settings settings)
    : settings_(std::move(settings)), serveMetrics_(answerProbesWhileStarting) {}

Task<> CommonServer::ready() {
  while (!prepared_) co_await progressed_.wait();
  if (unprepared_) throw Error(*unprepared_);
}

Task<> CommonServer::openLocalParts() {
  co_await offload([&] {
    lock_ = claimDataFolder(settings_.dataDir);
    settings_.dataDir = fs::canonical(settings_.dataDir);
    settings_.cacheDir = fs::absolute(settings_.cacheDir);
    requireFolderKind(settings_.dataDir, settings_.isInFleet());
  });
  if (!settings_.metricsListen.empty()) co_await listenForMetrics();
  if (settings_.runsVms()) co_await host_.emplace(settings_).chooseVmm();
}

Task<> CommonServer::listenForMetrics() {
  const http::ServerOptions options{.listen = settings_.metricsListen};
  const http::Handler handler = [this](http::Exchange& exchange) {
    return serveMetrics_(exchange);
  };
  metrics_ = co_await http::Server::start(options, handler);
  log::info("metrics and probes are at {}", metrics_->url());
}

Task<> CommonServer::openTenants() {
  secret_ = co_await database_->write([](store::Transaction& transaction) {
    return store::settingOr(transaction, "secret", toHex(randomBytes(32)));
  });
  if (!tenants_) tenants_.emplace(*database_);
  const control::Caller administrator =
      co_await tenants_->ensureAdministrator(address_.apiKey, address_.e2bApiKey);
  managingOrganizationId_ = administrator.organizationId;
}

void CommonServer::openControl(node::Node& node) {
  if (host_) {
    templates_.emplace(*database_, node);
  } else {
    templates_.emplace(*database_);
  }
  sandboxes_.emplace(*database_, node, *templates_, *policies_);
  snapshots_.emplace(*database_, node, *sandboxes_, *templates_);
  pools_.emplace(*database_, node, *templates_);
  if (host_) {
    host_->openCatalog(*database_, *templates_, *policies_);
    host_->catalog().alsoKeep([this] { return pools_->digests(); });
  }
  sessions_.emplace(*database_, *sandboxes_, settings_.attachTokenLifetime);
  ports_.emplace(*database_, *sandboxes_);
}

api::Services CommonServer::makeServices(control::Fleet* fleet) {
  api::Services services{.tenants = *tenants_,
                         .sandboxes = *sandboxes_,
                         .sessions = *sessions_,
                         .templates = *templates_,
                         .secret = secret_,
                         .ready = [this] { return prepared_ && !unprepared_ && !stopping_; },
                         .domain = address_.domain,
                         .ports = *ports_};
  services.network = &*policies_;
  services.secrets = secrets_.get();
  services.snapshots = &*snapshots_;
  services.pools = &*pools_;
  services.fleet = fleet;
  services.database = database_.get();
  services.management = &serveManagement_;
  services.dataPlane = &serveData_;
  if (host_) {
    services.vmm = host_->platform().vmm;
    services.builds = &host_->builds();
    services.catalog = &host_->catalog();
    services.node = &host_->node();
  }
  serveMetrics_ = api::metricsHandler(services, settings_.servesClients());
  return services;
}

Task<> CommonServer::listenForClients() {
  const http::Handler management = held(serveManagement_);
  const http::Handler data = held(serveData_);
  co_await clientListeners_.start(settings_, management, data, address_);
}

void CommonServer::setClientHandlers(const api::Services& services, http::Handler management,
                                     http::Handler data) {
  serveManagement_ = api::observed(api::Listener::Management, services, std::move(management));
  serveData_ = api::observed(api::Listener::Data, services, std::move(data));
}

void CommonServer::logClientListeners() const {
  api::logRoutes();
  log::info("listening on {} (management) and {} (data plane)", address_.url, address_.dataUrl);
}

http::Handler CommonServer::held(const http::Handler& handler) {
  return [this, &handler](http::Exchange& exchange) {
    return recovered_ ? handler(exchange) : afterRecovery(handler, exchange);
  };
}

Task<> CommonServer::afterRecovery(const http::Handler& handler, http::Exchange& exchange) {
  co_await awaitRecovery();
  co_await handler(exchange);
}

void CommonServer::noteRecovered() {
  recovered_ = true;
  progressed_.notify();
}

Task<> CommonServer::awaitRecovery() {
  while (!recovered_) co_await progressed_.wait();
}

Task<> CommonServer::becomeReady(Task<> preparation) {
  unprepared_ = co_await attempt(std::move(preparation));
  prepared_ = true;
  progressed_.notify();
  // The sandboxes that were running have the first claim to the host's memory, before the pools.
  co_await awaitRecovery();
  if (!unprepared_ && !stopping_) co_await startChores();
}

Task<> CommonServer::startChores() {
  co_await pools_->start(settings_.pools, managingOrganizationId_);
  spawn(purgeNowAndThen());
}

Task<> CommonServer::purge() {
  co_await sandboxes_->purgeExpired();
  co_await sessions_->purgeExpired();
  co_await tenants_->purgeExpired();
}

Task<> CommonServer::purgeNowAndThen() {
  while (true) {
    if (settings_.servesClients()) {
      const auto failure = co_await attempt(purge());
      if (failure) log::warning("old records were not purged: {}", failure->what());
    }
    if (host_) host_->catalog().collectSoon();
    co_await sleepFor(kPurgeInterval);
  }
}

}  // namespace sandlot::cli
