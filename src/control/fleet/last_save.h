#pragma once

#include "store/nodes.h"
#include "store/sandboxes.h"

// What is left of a sandbox without its node.
namespace sandlot::control {

// Makes the record that of the sandbox at rest, as of its newest snapshot or archive. False if it
// has neither, and is then failed.
bool returnToLastSave(store::Transaction& transaction, store::Sandbox& sandbox);

// Does that to all of a dead node's sandboxes, fails the operations that they had under way, and
// takes them from the node.
void returnToLastSaves(store::Transaction& transaction, const store::Node& node);

}  // namespace sandlot::control
