#pragma once

#include <functional>

#include "link/export_protocol.h"
#include "link/host/agent.h"

// See link/export_protocol.h. Pieces are encoded TreePieces, and go in batches. These requests wait
// for as long as the guest takes: end its VM to end them.
namespace sandlot::link {

using PieceSink = std::function<Task<>(std::vector<std::string> pieces)>;
// Gives none at the end.
using PieceSource = std::function<Task<std::vector<std::string>>()>;

Task<> exportChanges(Agent agent, ExportScope scope, PieceSink sink);
Task<> exportPaths(Agent agent, std::vector<std::string> patterns, PieceSink sink);
Task<> importTree(Agent agent, ImportRequest request, PieceSource source);

}  // namespace sandlot::link
