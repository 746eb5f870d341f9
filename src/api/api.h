#pragma once

#include <functional>
#include <string>

#include "control/sandboxes.h"
#include "control/sessions/sessions.h"
#include "control/templates.h"
#include "control/tenants.h"
#include "http/server.h"

namespace sandlot::control {
class Builds;
class Catalog;
class Fleet;
class NetworkPolicies;
class Ports;
class Secrets;
class Snapshots;
class WarmPools;
}  // namespace sandlot::control

namespace sandlot::api {

// What the APIs translate to. It must outlive the listeners.
struct Services {
  control::Tenants& tenants;
  control::Sandboxes& sandboxes;
  control::Sessions& sessions;
  control::Templates& templates;
  std::string secret;           // Signs cursors. It stays the same across restarts.
  std::function<bool()> ready;  // Whether a sandbox can be created.
  std::string vmm;              // The driver that runs templates: "qemu" or "firecracker".
  std::string domain;           // Ports are at <port>-<id>.<domain>. It ends in ":<data port>".
  control::Ports& ports;
  control::NetworkPolicies* network = nullptr;
  control::Secrets* secrets = nullptr;
  control::Builds* builds = nullptr;
  control::Catalog* catalog = nullptr;
  control::Snapshots* snapshots = nullptr;
  control::WarmPools* pools = nullptr;
  store::Database* database = nullptr;
  node::Node* node = nullptr;       // Null on a gateway.
  control::Fleet* fleet = nullptr;  // Null on a standalone server.
  // What clients reach on the two listeners, a gateway's relay included. Empty on a node.
  const http::Handler* management = nullptr;
  const http::Handler* dataPlane = nullptr;
};

http::Handler managementHandler(Services services);
http::Handler dataPlaneHandler(Services services);

// For each listener's http::ServerOptions::errorJson.
std::string managementErrorJson(const Error& error);
std::string dataPlaneErrorJson(const Error& error);

}  // namespace sandlot::api
