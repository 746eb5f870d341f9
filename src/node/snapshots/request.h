#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace sandlot::node {

struct SnapshotRequest {
  std::string id;
  bool withMemory = true;
  // A fork's snapshot lasts only until its children run, and is spared the syncing.
  Durability durability = Durability::PowerCut;
  // A snapshot whose disk is likely to be much the same, if there is one.
  std::string basis;
};

}  // namespace sandlot::node
