#pragma once

#include "control/kubernetes/mirror.h"

namespace sandlot::control {
class Fleet;
class WarmPools;
}  // namespace sandlot::control

namespace sandlot::control::kubernetes {

// One spell of leading.
struct Term {
  Peer& server;
  std::string resources;  // The path under which the namespace's custom resources are.
  std::stop_token stop;
};

// Each runs until the term is over.
Task<> reconcilePools(Term term, WarmPools& pools, std::string organizationId);
Task<> reconcileTemplates(Term term, Peer& gateway);
Task<> reconcileCordons(Term term, Fleet& fleet);

struct Readiness {
  bool isReady = false;
  std::string reason;
  std::string message;
};

// Adds the Ready condition and observedGeneration to `status`, and writes it unless the resource
// has it already. Code::Conflict if the resource has changed since it was read.
Task<> writeStatus(const Term& term, std::string collection, json::value resource,
                   json::object status, Readiness readiness);

}  // namespace sandlot::control::kubernetes
