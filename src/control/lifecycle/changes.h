#pragma once

#include "control/lifecycle/entry.h"
#include "node/node.h"

// The changes to records that all steps share.
namespace sandlot::control {

// A queued one.
store::Operation newOperation(const store::Sandbox& sandbox, store::Action action,
                              json::object arguments = {});
void addEvent(store::Operation& operation, std::string type);
// Ends it, as failed if it has an error.
void conclude(store::Operation& operation, store::State resultState);

void setState(Entry& entry, store::State state);
void applyStatus(Entry& entry, const node::Status& status);

// It has files and no VM.
bool isAtRest(store::State state);

}  // namespace sandlot::control
