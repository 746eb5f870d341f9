#include "cli/configuration/fleet.h"

#include <unistd.h>

#include <climits>
#include <deque>

#include "api/gateway/gateway.h"
#include "api/gateway/owner.h"
#include "base/bell.h"
#include "cli/server/common.h"
#include "cli/server/node_addresses.h"
#include "cli/server/roles.h"
#include "control/fleet/cluster_secret.h"
#include "control/fleet/member.h"
#include "control/kubernetes/controller.h"
#include "image/depot.h"
#include "node/absent_node.h"

namespace sandlot::cli {
namespace {

constexpr Duration kTryAgainAfter = 1s;
constexpr Duration kWaitReminder = 30s;
// A gateway's requests go on being served by their nodes, so they get longer to end.
constexpr Duration kRelayGrace = 10s;
// A client's head may be 64 KiB, and a gateway adds to it.
constexpr uint32_t kMaxRelayedHeadBytes = 72 * 1024;

std::string hostName() {
  char name[HOST_NAME_MAX + 1] = "";
  checked(gethostname(name, HOST_NAME_MAX), "read the host's name");
  return name;
}

std::string advertisedUrl(const ClusterSettings& cluster, http::Endpoint bound) {
  if (!cluster.advertise.empty()) bound = advertisedEndpoint(cluster.advertise, bound.port);
  if (bound.host == "0.0.0.0" || bound.host == "::") bound.host = hostName();
  return "https://" + bound.text();
}

// Repeats the step for as long as it fails with Code::ServiceUnavailable.
Task<> untilAvailable(std::string_view service, const std::function<Task<>()>& step) {
  Deadline remindAt;
  while (true) {
    const auto failure = co_await attempt(step());
    if (!failure) co_return;
    if (failure->code() != Code::ServiceUnavailable) throw Error(*failure);
    if (after(0s) >= remindAt) {
      log::warning("waiting for {}: {}", service, failure->what());
      remindAt = after(kWaitReminder);
    }
    co_await sleepFor(kTryAgainAfter);
  }
}

class FleetServer final : public CommonServer {
 public:
  explicit FleetServer(Settings settings) : CommonServer(std::move(settings)) {}

  Task<> start(std::function<void(bool)> onWaiting) {
    clusterSecret_ = co_await offload(
        [&] { return control::ClusterSecret::load(settings_.cluster.secretFile); });
    address_.apiKey = clusterSecret_->nativeApiKey();
    address_.e2bApiKey = clusterSecret_->e2bApiKey();
    co_await openLocalParts();
    if (settings_.kubernetes.enabled && settings_.servesClients()) co_await openController();
    onWaiting(true);
    co_await waitFor("PostgreSQL", &FleetServer::openDatabase);
    if (host_) co_await openObjects();
    onWaiting(false);
    co_await joinParts();
    co_await listen();
    spawn(becomeReady(host_ ? prepareNode() : awaitBase()));
    if (member_) co_await member_->takeUp();
    noteRecovered();
    if (gateway_) logClientListeners();
    if (member_) log::info("listening on {} (cluster), as {}", nodeUrl_, member_->id());
  }

  Task<> stop() override {
    stopping_ = true;
    if (controller_) co_await controller_->stop();
    std::optional<Error> failure;
    if (member_) {
      co_await host_->builds().close();
      failure = co_await attempt(member_->leave(settings_.keepRunning));
      sessions_->drain();
      co_await clusterListener_->stop(kRequestGrace);
    }
    if (gateway_) {
      gateway_->cutStreams();
      co_await clientListeners_.stop(member_ ? kRequestGrace : kRelayGrace);
    }
    co_await tenants_->close();
    if (host_) co_await host_->node().close();
    if (failure) throw Error(*failure);
  }

 private:
  Task<> waitFor(std::string_view service, Task<> (FleetServer::*step)()) {
    const std::function<Task<>()> bound = std::bind_front(step, this);
    co_await untilAvailable(service, bound);
  }

  Task<> openController() {
    const KubernetesSettings& given = settings_.kubernetes;
    const control::kubernetes::Options options{given.namespaceName, given.url, given.tokenFile,
                                               given.caFile};
    controller_ = co_await control::kubernetes::Controller::open(options);
  }

  Task<> openDatabase() {
    store::PostgresOptions options = settings_.postgres;
    if (host_) options.connections = 1;  // A node's writes must keep their order.
    if (!database_) database_ = co_await offload([&] { return store::openPostgres(options); });
    // This comes first, so that a wrong secret is refused before it has made an administrator's
    // key.
    egress::Vault vault = co_await database_->write(
        [&](store::Transaction& transaction) { return clusterSecret_->openVault(transaction); });
    secrets_ = std::make_unique<control::Secrets>(*database_, std::move(vault));
    co_await openTenants();
  }

  // Unlike a look at one object, a listing fails if the bucket is missing.
  Task<> openObjects() {
    objects_ = co_await offload([&] { return store::openS3(settings_.s3); });
    const std::string unusedPrefix = "probe/";
    try {
      co_await objects_->list(unusedPrefix);
    } catch (const Error& error) {
      // After a crash its VMs are still running, and must not wait for the outage to end.
      if (error.code() != Code::ServiceUnavailable) throw;
      log::warning("starting without S3: {}", error.what());
    }
  }

  Task<> joinParts() {
    fleet_.emplace(*database_);
    policies_.emplace(settings_.egress, secrets_->sealer());
    if (host_) co_await openNode();
    openControl(host_ ? host_->node() : *absentNode_);
    sandboxes_->joinFleet(*fleet_);
    if (host_) co_await openMember();
    pools_->joinFleet(*fleet_, member_ ? member_->id() : "", settings_.servesClients());
  }

  Task<> openNode() {
    depot_.emplace(*database_, *objects_);
    nodeAddresses_.emplace(*fleet_);
    const std::function<bool(const egress::Address&)> isOwn = [this](const auto& address) {
      return egress::isHostAddress(address) || nodeAddresses_->includes(address);
    };
    co_await host_->openNode(*secrets_, *policies_, &*depot_, isOwn);
  }

  Task<> openMember() {
    const ClusterSettings& cluster = settings_.cluster;
    const control::MemberOptions options{
        settings_.dataDir, cluster.nodeName.empty() ? hostName() : cluster.nodeName, cluster.lease};
    member_ = co_await control::Member::open(*database_, *fleet_, host_->node(), *sandboxes_,
                                             *sessions_, options);
    templates_->joinFleet(member_->id());
    co_await host_->catalog().joinFleet(member_->id());
  }

  Task<> listen() {
    if (settings_.servesClients()) co_await listenForClients();
    const api::Services services = makeServices(&*fleet_);
    if (member_) co_await listenForGateways(services);
    if (!settings_.servesClients()) co_return;
    using api::gateway::Plane;
    gateway_ = api::gateway::Gateway::open(services, clusterSecret_->tlsKey(),
                                           owner_ ? &*owner_ : nullptr);
    const auto serve = &api::gateway::Gateway::serve;
    setClientHandlers(services, std::bind_front(serve, gateway_.get(), Plane::Management),
                      std::bind_front(serve, gateway_.get(), Plane::Data));
    co_await offload([&] {
      saveAdminKeys(settings_.dataDir, address_);
      announceServer(settings_.dataDir, address_);
    });
  }

  Task<> listenForGateways(const api::Services& services) {
    owner_.emplace(services, *member_);
    serveGateways_ = std::bind_front(&api::gateway::Owner::serveRelayed, &*owner_);
    const http::ServerOptions options{.listen = settings_.cluster.listen,
                                      .maxHeadBytes = kMaxRelayedHeadBytes,
                                      .errorJson = api::managementErrorJson,
                                      .peerKey = clusterSecret_->tlsKey()};
    const http::Handler handler = held(serveGateways_);
    clusterListener_ = co_await http::Server::start(options, handler);
    nodeUrl_ = advertisedUrl(settings_.cluster, clusterListener_->endpoint());
  }

  Task<> prepareNode() {
    co_await host_->prepareBase(*templates_);
    co_await awaitRecovery();
    co_await waitFor("PostgreSQL", &FleetServer::join);
  }

  Task<> join() {
    if (!stopping_) co_await member_->join(nodeUrl_);
  }

  Task<> awaitBase() {
    templates_->onChanged(
        [this](const std::string&, const std::string&) { templatesChanged_.ring(); });
    for (bool isFirst = true;; isFirst = false) {
      co_await waitFor("PostgreSQL", &FleetServer::lookForBase);
      if (hasBase_) co_return;
      if (isFirst) log::info("waiting for a node to publish the template base");
      co_await templatesChanged_.wait(after(kWaitReminder));
    }
  }

  Task<> lookForBase() {
    const auto base = co_await templates_->peek("", "base");
    hasBase_ = base.has_value();
  }

  Task<> startChores() override {
    co_await CommonServer::startChores();
    if (!controller_ || stopping_) co_return;
    controller_->start({*fleet_, *pools_, managingOrganizationId_, address_.url, address_.apiKey});
  }

  std::optional<control::ClusterSecret> clusterSecret_;
  std::optional<control::Fleet> fleet_;

  // A node's.
  std::unique_ptr<store::Objects> objects_;
  std::optional<image::Depot> depot_;
  std::optional<NodeAddresses> nodeAddresses_;
  std::unique_ptr<control::Member> member_;
  std::optional<api::gateway::Owner> owner_;
  http::Handler serveGateways_;
  std::unique_ptr<http::Server> clusterListener_;
  std::string nodeUrl_;

  // A gateway's.
  std::unique_ptr<node::Node> absentNode_ = node::absentNode();
  std::unique_ptr<api::gateway::Gateway> gateway_;
  std::unique_ptr<control::kubernetes::Controller> controller_;
  bool hasBase_ = false;
  Bell templatesChanged_;
};

}  // namespace

Task<Server*> startFleetServer(Settings settings, std::function<void(bool)> onWaiting) {
  static auto* const servers = new std::deque<FleetServer>();
  FleetServer& server = servers->emplace_back(std::move(settings));
  co_await server.start(std::move(onWaiting));
  co_return &server;
}

}  // namespace sandlot::cli
