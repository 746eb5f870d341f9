#pragma once

#include "control/fleet/fleet.h"
#include "node/node.h"

namespace sandlot::control {

class Sandboxes;
class Sessions;

struct MemberOptions {
  fs::path dataDir;  // Holds the node's id.
  std::string name;
  Duration lease = 30s;
};

// This process as a node of a fleet: it keeps its lease, takes up the sandboxes that it is given,
// lets go of those that have gone to others, and drains when it is told to.
//
// Call takeUp() first, and join() once the node can start sandboxes.
class Member {
 public:
  static Task<std::unique_ptr<Member>> open(store::Database& database, Fleet& fleet,
                                            node::Node& node, Sandboxes& sandboxes,
                                            Sessions& sessions, MemberOptions options);
  virtual ~Member() = default;

  virtual const std::string& id() const = 0;
  // In place of Sandboxes::recover().
  virtual Task<> takeUp() = 0;
  // `url` is that of its cluster listener.
  virtual Task<> join(std::string url) = 0;
  // Call it before serving a request for a sandbox. False if that is not this node's at `epoch`.
  virtual Task<bool> holds(std::string sandboxId, int64_t epoch) = 0;
  // In place of Sandboxes::shutDown(). Unless `keepRunning`, its sandboxes go to other nodes.
  virtual Task<> leave(bool keepRunning) = 0;
};

}  // namespace sandlot::control
