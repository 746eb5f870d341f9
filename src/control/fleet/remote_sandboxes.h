#pragma once

#include "control/caller.h"
#include "control/fleet/fleet.h"
#include "store/idempotency.h"
#include "store/operations.h"

namespace sandlot::control {

class Templates;

// What any process of a fleet can do for a sandbox, through the database alone. The methods are
// those of Sandboxes.
class RemoteSandboxes {
 public:
  RemoteSandboxes(store::Database& database, Fleet& fleet, Templates& templates)
      : database_(database), fleet_(fleet), templates_(templates) {}

  Task<store::Operation> create(store::Sandbox record, store::IdempotencyKey key);
  Task<store::Operation> recover(Caller caller, std::string id, store::IdempotencyKey key);
  Task<store::Operation> submit(Caller caller, std::string id, store::Action action,
                                json::object arguments, store::IdempotencyKey key);
  // Without a deadline, it throws nodeLost() rather than wait for such a node.
  Task<store::Operation> follow(std::string operationId, size_t seen, Deadline deadline);

  Task<store::Sandbox> get(Caller caller, std::string id);
  // Gives those that are out of reach with their nodes the reason kNodeLost.
  Task<> markLost(std::span<store::Sandbox> sandboxes);

 private:
  Task<Demand> demandOfNew(store::Sandbox record);

  store::Database& database_;
  Fleet& fleet_;
  Templates& templates_;
};

// One that is suspended only in order to go to another node is shown as migrating.
void showMove(store::Sandbox& record);

}  // namespace sandlot::control
