#pragma once

#include "control/lifecycle/entry.h"
#include "node/node.h"

// What the server does to a sandbox unasked: at its expiry, and at the stages of its idle policy.
namespace sandlot::control {

class Runner;

// The action whose time has come, if any. Of several stages it is the most severe.
std::optional<store::Action> dueAction(Entry& entry);

// Makes sure that a task watches the entry's deadlines, if it has any.
void watchDeadlines(const std::shared_ptr<Entry>& entry, Runner& runner, node::Node& node);

// Sets or clears the expiry of a record that is about to be in `state`.
void updateDeadline(store::Sandbox& record, store::State state);

}  // namespace sandlot::control
