#include "cli/configuration/keys.h"

namespace sandlot::cli::configuration {
namespace {

store::WarmPool readPool(const Value& table) {
  store::WarmPool pool;
  std::optional<int64_t> ready;
  for (const auto& [name, value] : table.members()) {
    if (name == "template") {
      pool.templateName = value.text("base");
    } else if (name == "vcpu") {
      pool.vcpus = value.number(1, 32);
    } else if (name == "memory_mib") {
      pool.memoryMib = value.number(512, 1 << 20);
    } else if (name == "disk_mib") {
      pool.diskMib = value.number(1, 4 << 20);
    } else if (name == "ready") {
      ready = value.number(0, store::kLargestPool);
    } else if (name == "min_ready" || name == "max_ready") {
      (name == "min_ready" ? pool.least : pool.most) = value.number(0, store::kLargestPool);
      pool.followsDemand = true;
    } else {
      value.reject(
          "is not a known key; the keys are template, ready, min_ready, max_ready, vcpu, "
          "memory_mib, disk_mib");
    }
  }
  if (pool.templateName.empty()) table.reject("needs a template");
  if (ready.has_value() == pool.followsDemand || pool.least > pool.most) {
    table.reject("needs either ready, or a max_ready that is no less than min_ready");
  }
  if (ready) pool.least = pool.most = *ready;
  return pool;
}

void setPools(Settings& settings, const Value& value) {
  settings.pools.clear();
  for (const Value& table : value.items()) settings.pools.push_back(readPool(table));
}

}  // namespace

Keys hostKeys() {
  // clang-format off
  return {
    {"vmm.kind", [](auto& to, auto& value) { to.vmm.kind = value.choice(vmm::kKindNames); }},
    {"vmm.accel",
     [](auto& to, auto& value) { to.vmm.accelerator = value.choice(vmm::kAcceleratorNames); }},
    {"vmm.confinement",
     [](auto& to, auto& value) { to.vmm.confinement = value.choice(vmm::kConfinementNames); }},
    {"vmm.qemu_path", [](auto& to, auto& value) { to.vmm.qemuPath = value.program(); }},
    {"vmm.firecracker_path",
     [](auto& to, auto& value) { to.vmm.firecrackerPath = value.program(); }},
    {"vmm.jailer_path", [](auto& to, auto& value) { to.vmm.jailerPath = value.program(); }},
    {"vmm.jail_first_uid",
     [](auto& to, auto& value) { to.vmm.jailUids.first = value.number(1000, INT32_MAX); }},
    {"vmm.jail_uid_count",
     [](auto& to, auto& value) { to.vmm.jailUids.count = value.number(1, 1 << 20); }},
    {"vmm.firecracker_disk_mib_per_second",
     [](auto& to, auto& value) { to.vmm.diskLimits.mibPerSecond = value.number(0, 1 << 20); }},
    {"vmm.firecracker_disk_iops",
     [](auto& to, auto& value) { to.vmm.diskLimits.operationsPerSecond = value.number(0, 1 << 30); }},
    {"capacity.memory_mib",
     [](auto& to, auto& value) { to.capacityMemoryMib = value.number(1, kMaxCapacityMib); }},
    {"pools", setPools},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
