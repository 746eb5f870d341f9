#pragma once

#include "store/sandboxes.h"

// Which node of a fleet has which sandbox.
//
// A node listens on the channel that its id names. It hears kNewWork when it has been given a
// sandbox, and a sandbox's id when another process has changed one that it had.
namespace sandlot::store {

inline constexpr std::string_view kNewWork = "work";

// Whether no node can be running it, so that any may have it.
bool isMovable(const Sandbox& sandbox);

// Throws movedAway() if the stored one has another epoch.
void requireEpoch(Transaction& transaction, const Sandbox& sandbox);
// Gives it to that node, or with an empty id to none, and tells both nodes. It too is fenced.
void moveSandbox(Transaction& transaction, const Sandbox& sandbox, const std::string& nodeId);
// Takes those that the node has been given, but for any that is being moved just now.
std::vector<Sandbox> claimSandboxes(Transaction& transaction, const std::string& nodeId);

// These leave out deleted ones. Pages are in the order of the ids.
std::vector<Sandbox> sandboxesOn(Transaction& transaction, const std::string& nodeId,
                                 const std::string& after = "", size_t limit = INT32_MAX);
std::vector<Sandbox> movableSandboxesOn(Transaction& transaction, const std::string& nodeId,
                                        const std::string& after, size_t limit);
int64_t countSandboxesOn(Transaction& transaction, const std::string& nodeId);

}  // namespace sandlot::store
