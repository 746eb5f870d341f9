#include "cli/server.h"

#include <sys/resource.h>

#include "api/api.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/builds/builds.h"
#include "control/catalog/catalog.h"
#include "control/network/policies.h"
#include "control/ports.h"
#include "control/secrets/secrets.h"
#include "control/snapshots/snapshots.h"
#include "control/warm_pools.h"
#include "egress/network.h"
#include "egress/policy/guard.h"
#include "http/tls.h"
#include "image/oci/source.h"
#include "node/local_node.h"
#include "store/settings.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

constexpr Duration kPurgeInterval = 1h;
constexpr Duration kRequestGrace = 2s;

void raiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void refuseRemoteEmulation(const Settings& settings, const vmm::Platform& platform) {
  for (const std::string& listen : {settings.listen, settings.dataListen}) {
    const bool exposed = !http::Endpoint::parse(listen).isLoopback();
    if (exposed && platform.isolation != "kvm" && !settings.allowEmulatedRemote) {
      throw Error(Code::FailedPrecondition,
                  fmt::format("{} is beyond loopback, and this server emulates, which is not a "
                              "security boundary; use KVM, or pass --allow-emulated-remote",
                              listen));
    }
  }
}

// A listener's URL, under a name that its certificate is for. It blocks.
std::string urlFor(const Settings& settings, const std::string& listen, const std::string& plain) {
  if (settings.tlsCertificate.empty()) return plain;
  const http::Endpoint bound = http::Url::parse(plain).endpoint;
  const std::string domain = settings.domain.substr(0, settings.domain.find(':'));
  std::vector<std::string> names{bound.host, http::Endpoint::parse(listen).host};
  if (bound.isLoopback()) names.emplace_back("localhost");
  names.insert(names.end(), {"api." + domain, domain});
  for (const std::string& name : names) {
    if (http::certificateCovers(settings.tlsCertificate, name)) {
      return "https://" + http::Endpoint{name, bound.port}.text();
    }
  }
  log::warning(
      "the TLS certificate is for neither {0} nor api.{1} nor {1}, so clients will refuse {2}; set "
      "domain to a name that it is for",
      bound.host, domain, plain);
  return plain;
}

class StandaloneServer final : public Server {
 public:
  explicit StandaloneServer(Settings settings) : settings_(std::move(settings)) {}

  Task<> start() {
    co_await openDataFolder();
    co_await chooseVmm();
    library_.emplace(settings_.dataDir, settings_.cacheDir);
    co_await openNetwork();
    const node::PolicyCompiler compile = [this](std::string organizationId, json::object network) {
      return policies_->compile(std::move(organizationId), std::move(network));
    };
    node_ = co_await node::openLocalNode(*driver_, *library_, *network_, settings_.dataDir,
                                         settings_.capacityMemoryMib, compile);
    tenants_.emplace(*database_);
    templates_.emplace(*database_, *node_);
    sandboxes_.emplace(*database_, *node_, *templates_, *policies_);
    snapshots_.emplace(*database_, *node_, *sandboxes_, *templates_);
    pools_.emplace(*database_, *node_, *templates_);
    openCatalog();
    sessions_.emplace(*database_, *sandboxes_, settings_.attachTokenLifetime);
    ports_.emplace(*database_, *sandboxes_);
    co_await tenants_->ensureAdministrator(address_.apiKey, address_.e2bApiKey);
    // The ports come first, so that a start that fails for them has woken nothing.
    co_await listen();
    makeHandlers();
    co_await offload([&] { announceServer(settings_.dataDir, address_); });
    spawn(prepare());
    co_await sandboxes_->recover();
    recovered_ = true;
    progressed_.notify();
    log::info("listening on {} (management) and {} (data plane)", address_.url, address_.dataUrl);
  }

  const ServerAddress& address() const override { return address_; }

  Task<> ready() override {
    while (!prepared_) co_await progressed_.wait();
    if (unprepared_) throw Error(*unprepared_);
  }

  Task<> stop() override {
    stopping_ = true;
    co_await builds_->close();
    const auto failure = co_await attempt(sandboxes_->shutDown(settings_.keepRunning));
    sessions_->drain();
    co_await management_->stop(kRequestGrace);
    co_await dataPlane_->stop(kRequestGrace);
    co_await node_->close();
    if (failure) throw Error(*failure);
  }

 private:
  Task<> openDataFolder() {
    co_await offload([&] {
      lock_ = claimDataFolder(settings_.dataDir);
      settings_.dataDir = fs::canonical(settings_.dataDir);
      settings_.cacheDir = fs::absolute(settings_.cacheDir);
      database_ = store::openSqlite(settings_.dataDir / "sandlot.db");
      loadAdminKeys(settings_.dataDir, address_);
    });
    secret_ = co_await database_->write([](store::Transaction& transaction) {
      return store::settingOr(transaction, "secret", toHex(randomBytes(32)));
    });
  }

  Task<> openNetwork() {
    guard_ = std::make_shared<egress::Guard>(settings_.egress.allowPrivate);
    secrets_ = co_await control::Secrets::open(*database_, settings_.dataDir);
    const auto interceptor = co_await secrets_->makeInterceptor(settings_.egress.extraCaFile);
    network_.emplace(settings_.egress, guard_, interceptor);
    policies_.emplace(settings_.egress, secrets_->sealer());
  }

  void openCatalog() {
    images_.emplace(*library_, settings_.images, [this](const std::string& text, uint16_t) {
      const auto address = egress::Address::parse(text);
      return address && !guard_->refusal(*address);
    });
    builds_.emplace(node_->builder(), *images_, *templates_, *policies_, settings_.dataDir,
                    settings_.builds);
    catalog_.emplace(*database_, *node_, *library_, *templates_, *builds_);
    catalog_->alsoKeep([this] { return pools_->digests(); });
  }

  Task<> chooseVmm() {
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

  Task<> listen() {
    http::ServerOptions options{.listen = settings_.listen, .errorJson = api::managementErrorJson};
    if (!settings_.tlsKey.empty()) options.tls = {settings_.tlsCertificate, settings_.tlsKey};
    management_ = co_await http::Server::start(options, held(serveManagement_));
    options.listen = settings_.dataListen;
    options.errorJson = api::dataPlaneErrorJson;
    dataPlane_ = co_await http::Server::start(options, held(serveData_));
    co_await offload([&] {
      address_.url = urlFor(settings_, settings_.listen, management_->url());
      address_.dataUrl = urlFor(settings_, settings_.dataListen, dataPlane_->url());
    });
    address_.domain = settings_.domain;
    if (address_.domain.find(':') == std::string::npos) {
      address_.domain += fmt::format(":{}", dataPlane_->endpoint().port);
    }
  }

  void makeHandlers() {
    api::Services services{*tenants_,
                           *sandboxes_,
                           *sessions_,
                           *templates_,
                           secret_,
                           [this] { return prepared_ && !unprepared_ && !stopping_; },
                           driver_->platform().vmm,
                           address_.domain,
                           *ports_};
    services.network = &*policies_;
    services.secrets = secrets_.get();
    services.snapshots = &*snapshots_;
    services.builds = &*builds_;
    services.catalog = &*catalog_;
    services.pools = &*pools_;
    serveManagement_ = api::managementHandler(services);
    serveData_ = api::dataPlaneHandler(services);
  }

  // Requests wait until the records match what really runs. The handler is set by then.
  http::Handler held(const http::Handler& handler) {
    return [this, &handler](http::Exchange& exchange) {
      return recovered_ ? handler(exchange) : afterRecovery(handler, exchange);
    };
  }

  Task<> afterRecovery(const http::Handler& handler, http::Exchange& exchange) {
    while (!recovered_) co_await progressed_.wait();
    co_await handler(exchange);
  }

  Task<> prepare() {
    try {
      co_await templates_->installBuiltIn(*library_);
      const image::Release base = co_await templates_->resolve("base");
      co_await node_->prepare(base);
      spawn(startPools());
    } catch (const std::exception&) {
      unprepared_ = Error::current();
    }
    prepared_ = true;
    progressed_.notify();
  }

  // After the sandboxes that were running, which have the first claim to the host's memory.
  Task<> startPools() {
    while (!recovered_) co_await progressed_.wait();
    const control::Caller administrator =
        co_await tenants_->authenticate(address_.apiKey, control::Surface::Native);
    co_await pools_->start(settings_.pools, administrator.organizationId);
    spawn(purgeNowAndThen());
  }

  Task<> purgeNowAndThen() {
    while (true) {
      auto failure = co_await attempt(sandboxes_->purgeExpired());
      if (!failure) failure = co_await attempt(sessions_->purgeExpired());
      if (failure) log::warning("old records were not purged: {}", failure->what());
      catalog_->collectSoon();
      co_await sleepFor(kPurgeInterval);
    }
  }

  Settings settings_;
  Fd lock_;
  ServerAddress address_;
  std::string secret_;
  std::unique_ptr<store::Database> database_;
  std::unique_ptr<vmm::Driver> driver_;
  std::optional<image::Library> library_;
  std::unique_ptr<control::Secrets> secrets_;
  std::shared_ptr<const egress::Guard> guard_;
  std::optional<egress::Network> network_;
  std::optional<control::NetworkPolicies> policies_;
  std::unique_ptr<node::Node> node_;
  std::optional<control::Tenants> tenants_;
  std::optional<control::Templates> templates_;
  std::optional<control::Sandboxes> sandboxes_;
  std::optional<control::Sessions> sessions_;
  std::optional<control::Ports> ports_;
  std::optional<control::Snapshots> snapshots_;
  std::optional<control::WarmPools> pools_;
  std::optional<image::Images> images_;
  std::optional<control::Builds> builds_;
  std::optional<control::Catalog> catalog_;
  http::Handler serveManagement_;
  http::Handler serveData_;
  std::unique_ptr<http::Server> management_;
  std::unique_ptr<http::Server> dataPlane_;

  bool recovered_ = false;
  bool prepared_ = false;
  bool stopping_ = false;
  std::optional<Error> unprepared_;
  Signal progressed_;
};

}  // namespace

Task<Server*> Server::start(Settings settings) {
  raiseDescriptorLimit();
  // Never destroyed: tasks that refer to it are still suspended when the process ends.
  static auto* const servers = new std::deque<StandaloneServer>();
  StandaloneServer& server = servers->emplace_back(std::move(settings));
  co_await server.start();
  co_return &server;
}

}  // namespace sandlot::cli
