#pragma once

#include "api/api.h"
#include "cli/server.h"
#include "cli/server/client_listeners.h"
#include "cli/server/host.h"
#include "control/ports.h"
#include "control/snapshots/snapshots.h"
#include "control/warm_pools.h"

namespace sandlot::cli {

inline constexpr Duration kRequestGrace = 2s;

// The parts that every role has, and the steps of starting that the roles share.
class CommonServer : public Server {
 public:
  const ServerAddress& address() const final { return address_; }
  Task<> ready() final;
  void keepRunningAtStop() final { settings_.keepRunning = true; }

 protected:
  explicit CommonServer(Settings settings);
  ~CommonServer() = default;

  // Claims the data folder, opens the metrics listener and chooses the VMM: all that needs no
  // database.
  Task<> openLocalParts();
  // Once `database_` is set. It may be repeated after a failure.
  Task<> openTenants();
  // Once `secrets_` and `policies_` are set, and the host has its node.
  void openControl(node::Node& node);
  // Once `address_` is complete. The metrics listener serves from then on.
  api::Services makeServices(control::Fleet* fleet);
  // Completes `address_`. Set the handlers before noteRecovered().
  Task<> listenForClients();
  void setClientHandlers(const api::Services& services, http::Handler management,
                         http::Handler data);
  void logClientListeners() const;

  // Requests wait until the records match what really runs. The handler must be set by then.
  http::Handler held(const http::Handler& handler);
  void noteRecovered();
  Task<> awaitRecovery();
  // The server is ready once `preparation` has ended, and then starts its chores.
  Task<> becomeReady(Task<> preparation);
  virtual Task<> startChores();

  Settings settings_;
  ServerAddress address_;
  std::unique_ptr<store::Database> database_;
  std::unique_ptr<control::Secrets> secrets_;
  std::optional<control::NetworkPolicies> policies_;
  std::optional<Host> host_;  // Empty on a gateway.
  std::optional<control::Tenants> tenants_;
  std::string managingOrganizationId_;
  std::optional<control::Templates> templates_;
  std::optional<control::Sandboxes> sandboxes_;
  std::optional<control::Sessions> sessions_;
  std::optional<control::WarmPools> pools_;
  ClientListeners clientListeners_;
  bool stopping_ = false;

 private:
  Task<> listenForMetrics();
  Task<> afterRecovery(const http::Handler& handler, http::Exchange& exchange);
  Task<> purge();
  Task<> purgeNowAndThen();

  Fd lock_;
  std::string secret_;
  std::optional<control::Ports> ports_;
  std::optional<control::Snapshots> snapshots_;
  http::Handler serveManagement_;
  http::Handler serveData_;
  http::Handler serveMetrics_;
  std::unique_ptr<http::Server> metrics_;

  bool recovered_ = false;
  bool prepared_ = false;
  std::optional<Error> unprepared_;
  Signal progressed_;
};

}  // namespace sandlot::cli
