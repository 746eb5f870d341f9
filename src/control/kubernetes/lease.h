#pragma once

#include "control/kubernetes/peer.h"

namespace sandlot::control::kubernetes {

// The coordination Lease whose holder leads. Every write names the version that it replaces, so of
// two who try at once, one fails. Clocks are never compared: another's Lease has run out when this
// process has seen it unchanged for its whole duration.
class Lease {
 public:
  Lease(Peer& server, const std::string& namespaceName, std::string holder);

  // Returns once this process has it, or when stopped.
  Task<> acquire(std::stop_token stop);
  // Renews it. Returns when stopped, or well before another could take it over.
  Task<> hold(std::stop_token stop);
  // Lets another take it at once, if this process has it.
  Task<> release(std::stop_token stop);

  const std::string& holder() const { return holder_; }

 private:
  // False if another has it, or was quicker.
  Task<bool> claim(Deadline deadline, std::stop_token stop);
  Task<json::value> read(Deadline deadline, std::stop_token stop);
  bool isAnothers(const json::value& lease);

  Peer& server_;
  std::string collection_;
  std::string path_;
  std::string holder_;
  Deadline renewedAt_;  // From before the request that did it.
  std::string seenVersion_;
  Deadline seenSince_;
};

}  // namespace sandlot::control::kubernetes
