#pragma once

#include "base/bell.h"
#include "control/fleet/moves.h"

namespace sandlot::control {

// Gets a node's sandboxes off it: those at rest into the object store, and all of them to other
// nodes while it is draining or stopping.
class Drain {
 public:
  Drain(Runner& runner, Moves& moves, const store::Node& self)
      : runner_(runner), moves_(moves), self_(self) {}

  // Does both as they are needed, until the node is stopping.
  Task<> run();
  // There may be something new for run() to do.
  void wake() { bell_.ring(); }

  // A suspend makes its own archive. Other ways to come to rest do not wait for one.
  Task<> stowAll();
  Task<> moveAllOut();

 private:
  Task<> moveOneByOne(std::vector<std::shared_ptr<Entry>>& left);
  void noteFailure(const Entry& entry, std::string_view what, const Error& error);

  Runner& runner_;
  Moves& moves_;
  const store::Node& self_;
  Bell bell_;
  Mutex moving_;
  bool hasFailed_ = false;
};

}  // namespace sandlot::control
