#pragma once

#include <set>

#include "store/database.h"

// The releases that each node of a fleet may be using, though no other record says so.
namespace sandlot::store {

// An own release is a built-in template as the node's binary describes it.
enum class ReleaseUse { Passing, Own };

void noteReleaseUse(Transaction& transaction, const std::string& nodeId, const std::string& digest,
                    ReleaseUse use);
// Forgets the node's uses of that kind, but for those of the digests that are `kept`.
void endReleaseUses(Transaction& transaction, const std::string& nodeId, ReleaseUse use,
                    const std::set<std::string>& kept);
// By any node. It first forgets the uses of terminated nodes, and those that a node which is not on
// record noted before `graceBegan`.
std::set<std::string> releasesInUse(Transaction& transaction, Time graceBegan);
// The ids of the nodes whose own release it is.
std::vector<std::string> ownersOfRelease(Transaction& transaction, const std::string& digest);

}  // namespace sandlot::store
