#pragma once

#include "store/sandboxes.h"

namespace sandlot::control {

// Throws Code::QuotaExceeded if the organization has no room for the sandbox to run. Call it in the
// transaction that saves the record as creating, restoring or starting, before the save.
void admitToQuota(store::Transaction& transaction, const store::Sandbox& sandbox);

// What counts against a quota. A sandbox is running while it has a VM or is about to, and
// while a drain or a restart of the server has it suspended.
struct QuotaUsage {
  int64_t sandboxes = 0;
  int64_t running = 0;
  int64_t vcpus = 0;
  int64_t memoryMib = 0;
};

QuotaUsage quotaUsageOf(store::Transaction& transaction, const std::string& organizationId);

}  // namespace sandlot::control
