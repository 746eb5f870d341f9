#pragma once

#include <map>

#include "store/database.h"
#include "store/states.h"

// Counts over all organizations.
namespace sandlot::store {

// It has every state but Deleted.
std::map<State, int64_t> countSandboxesByState(Transaction& transaction);
int64_t countUnfinishedOperations(Transaction& transaction);

}  // namespace sandlot::store
