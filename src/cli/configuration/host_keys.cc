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
    {"vmm.kind", {"`auto`",
      "`auto`, `firecracker` or `qemu`. Also `--vmm`",
      [](auto& to, auto& value) { to.vmm.kind = value.choice(vmm::kKindNames); }}},
    {"vmm.accel", {"`auto`",
      "`kvm`, or `tcg` for emulation. `auto` takes KVM where the processor really has it. Also "
      "`--accel`",
      [](auto& to, auto& value) { to.vmm.accelerator = value.choice(vmm::kAcceleratorNames); }}},
    {"vmm.confinement", {"`auto`",
      "How QEMU is kept from the host's files and network: `namespaces` or `landlock`",
      [](auto& to, auto& value) { to.vmm.confinement = value.choice(vmm::kConfinementNames); }}},
    {"vmm.qemu_path", {"`qemu-system-x86_64`",
      "QEMU's program. A bare name is looked for in `PATH`",
      [](auto& to, auto& value) { to.vmm.qemuPath = value.program(); }}},
    {"vmm.start_ahead", {"`true`",
      "Whether QEMU is started ahead of need, once for each of the last four base snapshots in use",
      [](auto& to, auto& value) { to.vmm.startsAhead = value.flag(); }}},
    {"vmm.firecracker_path", {"`firecracker`",
      "Firecracker's program. The default is looked for in `bin` in the data folder, then in "
      "`PATH`",
      [](auto& to, auto& value) { to.vmm.firecrackerPath = value.program(); }}},
    {"vmm.jailer_path", {"`jailer`",
      "Its jailer, which a server run by root needs. The default is looked for beside "
      "Firecracker, then in `PATH`",
      [](auto& to, auto& value) { to.vmm.jailerPath = value.program(); }}},
    {"vmm.jail_first_uid", {"`1900000000`",
      "The first of the uids, and gids, that jailed VMMs run as. Nothing else on the host may use "
      "them",
      [](auto& to, auto& value) { to.vmm.jailUids.first = value.number(1000, INT32_MAX); }}},
    {"vmm.jail_uid_count", {"`65536`",
      "How many there are, up to 1048576",
      [](auto& to, auto& value) { to.vmm.jailUids.count = value.number(1, 1 << 20); }}},
    {"vmm.firecracker_disk_mib_per_second", {"`1024`",
      "The rate of each writable disk under Firecracker, from its sandbox's next start or wake. 0 "
      "is no limit",
      [](auto& to, auto& value) { to.vmm.diskLimits.mibPerSecond = value.number(0, 1 << 20); }}},
    {"vmm.firecracker_disk_iops", {"`50000`",
      "Operations a second for each writable disk under Firecracker. 0 is no limit",
      [](auto& to, auto& value) { to.vmm.diskLimits.operationsPerSecond = value.number(0, 1 << 30); }}},
    {"capacity.memory_mib", {"The host's memory",
      "The memory that sandboxes may be promised in all",
      [](auto& to, auto& value) { to.capacityMemoryMib = value.number(1, kMaxCapacityMib); }}},
    {"capacity.requests_mib", {"An eighth of the host's memory, and at least 2048",
      "The memory for large request bodies and answers together. An organization may use half",
      [](auto& to, auto& value) { to.requestsMib = value.number(16, kMaxCapacityMib); }}},
    {"pools", {"Two of `base`",
      "A `[[pools]]` table for each warm pool, with `template`; `ready`, or `min_ready` and "
      "`max_ready`; and optionally `vcpu`, `memory_mib` and `disk_mib`",
      setPools}},
  };
  // clang-format on
}

}  // namespace sandlot::cli::configuration
