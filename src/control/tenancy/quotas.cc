#include "control/tenancy/quotas.h"

#include <fmt/format.h>

#include "store/tenants.h"

namespace sandlot::control {
namespace {

// Of the organization $1, but for the sandbox $2.
const std::string kOtherSandboxes = "state <> 'deleted' AND organization_id = $1 AND id <> $2";
const std::string kOthersWithVms = "counts_as_running = 1 AND organization_id = $1 AND id <> $2";

int64_t countSandboxesWhere(store::Transaction& transaction, const std::string& condition,
                            const store::Row& ids) {
  return transaction.run("SELECT COUNT(*) FROM sandboxes WHERE " + condition, ids)
      .at(0)[0]
      .number();
}

// Until its template is resolved, only what it asked for is known.
vmm::Shape chargedShape(const store::Sandbox& sandbox) {
  return sandbox.shape.vcpus != 0 ? sandbox.shape : sandbox.requested.over({0, 0, 0});
}

QuotaUsage usageOfVms(store::Transaction& transaction, const store::Row& ids) {
  QuotaUsage usage;
  for (const store::Sandbox& sandbox : store::selectSandboxes(transaction, kOthersWithVms, ids)) {
    const vmm::Shape shape = chargedShape(sandbox);
    usage.running += 1;
    usage.vcpus += shape.vcpus;
    usage.memoryMib += shape.memoryMib;
  }
  return usage;
}

void requireQuotaRoom(std::string_view name, std::optional<int64_t> limit, int64_t used,
                      int64_t wanted, std::string_view remedy = "suspend, stop or delete") {
  if (!limit || used + wanted <= *limit) return;
  throw Error(Code::QuotaExceeded,
              fmt::format("the organization's quota of {} is {}, with {} in use and {} more "
                          "needed; {} a sandbox, or ask an operator to raise it",
                          name, *limit, used, wanted, remedy))
      .with("reason", fmt::format("{}_quota", name));
}

}  // namespace

void admitToQuota(store::Transaction& transaction, const store::Sandbox& sandbox) {
  const auto organization = store::findOrganization(transaction, sandbox.organizationId);
  if (!organization) throw Error(Code::Forbidden, "the organization has been deleted");
  const store::Quota& quota = organization->quota;
  if (!quota.sandboxes && !quota.running && !quota.vcpus && !quota.memoryMib) return;
  const auto stored =
      transaction.run("SELECT counts_as_running FROM sandboxes WHERE id = $1", {sandbox.id});
  // It has its place already. A create is looked at again, now that its shape is known.
  if (!stored.empty() && stored[0][0].number() != 0 && sandbox.state != store::State::Creating) {
    return;
  }
  const store::Row ids{sandbox.organizationId, sandbox.id};
  if (quota.sandboxes && stored.empty()) {
    requireQuotaRoom("sandboxes", quota.sandboxes,
                     countSandboxesWhere(transaction, kOtherSandboxes, ids), 1, "delete");
  }
  if (quota.running) {
    requireQuotaRoom("running_sandboxes", quota.running,
                     countSandboxesWhere(transaction, kOthersWithVms, ids), 1);
  }
  if (!quota.vcpus && !quota.memoryMib) return;
  const QuotaUsage usage = usageOfVms(transaction, ids);
  const vmm::Shape shape = chargedShape(sandbox);
  // No VM has less, so a full quota refuses a create before its shape is known.
  requireQuotaRoom("vcpu", quota.vcpus, usage.vcpus, std::max<int64_t>(shape.vcpus, 1));
  requireQuotaRoom("memory_mib", quota.memoryMib, usage.memoryMib,
                   std::max<int64_t>(shape.memoryMib, 1));
}

QuotaUsage quotaUsageOf(store::Transaction& transaction, const std::string& organizationId) {
  const store::Row ids{organizationId, ""};
  QuotaUsage usage = usageOfVms(transaction, ids);
  usage.sandboxes = countSandboxesWhere(transaction, kOtherSandboxes, ids);
  return usage;
}

}  // namespace sandlot::control
