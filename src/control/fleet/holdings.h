#pragma once

#include <set>

#include "node/node.h"
#include "store/database.h"

namespace sandlot::control {

class Runner;

// Keeps the sandboxes that a node has in line with those that the database gives it.
class Holdings {
 public:
  Holdings(store::Database& database, node::Node& node, Runner& runner, std::string nodeId)
      : database_(database), node_(node), runner_(runner), nodeId_(std::move(nodeId)) {}

  // Takes up those that it has just been given.
  Task<> claim();
  // Takes up or gives up that sandbox, and queues the operations that others recorded for it.
  Task<> review(std::string sandboxId);
  // The same for all, when news may have been missed.
  Task<> reviewAll();
  // Removes the VMs and files that an earlier server left of sandboxes which have since moved.
  Task<> discardStrays();

 private:
  // All of the node's if the id is empty.
  Task<> square(std::string sandboxId);

  store::Database& database_;
  node::Node& node_;
  Runner& runner_;
  std::string nodeId_;
  Mutex changing_;
  Deadline claimedAt_;  // When the last claim that succeeded began.
};

}  // namespace sandlot::control
