#include "vmm/firecracker/requests.h"

#include <fmt/format.h>

namespace sandlot::vmm::firecracker {
namespace {

// A disk that writes a snapshot more slowly than this is taken for a hang.
constexpr int64_t kSlowestSnapshotMibPerSecond = 16;
constexpr int kGuestCid = 3;

// A bucket of size 0 is no limit.
json::object rateLimiter(const DiskLimits& limits) {
  const auto perSecond = [](uint64_t size) {
    return json::object{{"size", size}, {"refill_time", 1000}};
  };
  return {{"bandwidth", perSecond(limits.mibPerSecond * kMib)},
          {"ops", perSecond(limits.operationsPerSecond)}};
}

Request drive(const std::string& name, bool writable) {
  return {"PUT",
          "/drives/" + name,
          {{"drive_id", name},
           {"path_on_host", name},
           {"is_root_device", false},
           {"is_read_only", !writable}}};
}

json::object withoutEcxBit(std::string_view leaf, size_t bit) {
  std::string bitmap(32, 'x');
  bitmap[31 - bit] = '0';
  json::array modifiers;
  modifiers.push_back(json::object{{"register", "ecx"}, {"bitmap", "0b" + bitmap}});
  return {{"leaf", leaf}, {"subleaf", "0x0"}, {"flags", 0}, {"modifiers", modifiers}};
}

// Without VMX and SVM, a guest cannot reach KVM's nested virtualization.
Request cpuFeatures() {
  const json::array modifiers{withoutEcxBit("0x1", 5), withoutEcxBit("0x80000001", 2)};
  return {"PUT", "/cpu-config", {{"cpuid_modifiers", modifiers}}};
}

Request bootSource(const MachineSpec& spec) {
  // The keyboard controller's reset line is the one way for a guest to end Firecracker.
  const std::string arguments = kernelArguments(spec, "vsock") +
                                " reboot=k i8042.noaux i8042.nomux i8042.dumbkbd swiotlb=noforce";
  return {"PUT",
          "/boot-source",
          {{"kernel_image_path", names::kKernel},
           {"initrd_path", names::kInitramfs},
           {"boot_args", arguments}}};
}

}  // namespace

std::vector<Request> configureRequests(const MachineSpec& spec, const DiskLimits& limits) {
  Request disk = drive(names::kDisk, true);
  disk.body["cache_type"] = "Writeback";
  disk.body["rate_limiter"] = rateLimiter(limits);
  std::vector<Request> requests{{"PUT",
                                 "/machine-config",
                                 {{"vcpu_count", spec.shape.vcpus},
                                  {"mem_size_mib", spec.shape.memoryMib},
                                  {"track_dirty_pages", true}}},
                                cpuFeatures(),
                                bootSource(spec),
                                disk};
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    requests.push_back(drive(names::layer(index), false));
  }
  requests.push_back({"PUT", "/vsock", {{"guest_cid", kGuestCid}, {"uds_path", names::kVsock}}});
  requests.push_back({"PUT", "/entropy"});
  // A reported page turns to zeros without counting as dirty, so a diff brings its older content
  // back. That is harmless: Linux reports pages only if it assumes nothing of a free page's
  // content.
  requests.push_back(
      {"PUT",
       "/balloon",
       {{"amount_mib", 0}, {"deflate_on_oom", true}, {"free_page_reporting", true}}});
  return requests;
}

Request startRequest() { return {"PUT", "/actions", {{"action_type", "InstanceStart"}}}; }

std::vector<Request> loadRequests(const DiskLimits& limits) {
  const json::object memory{{"backend_type", "File"}, {"backend_path", names::kLoadedMemory}};
  const Request load{"PUT",
                     "/snapshot/load",
                     {{"snapshot_path", names::kLoadedState},
                      {"mem_backend", memory},
                      {"track_dirty_pages", true}}};
  // The snapshot holds the limits of the server that made it.
  const Request limit{"PATCH",
                      fmt::format("/drives/{}", names::kDisk),
                      {{"drive_id", names::kDisk}, {"rate_limiter", rateLimiter(limits)}}};
  return {load, limit};
}

Request describeRequest() { return {"GET", "/"}; }
Request pauseRequest() { return {"PATCH", "/vm", {{"state", "Paused"}}}; }
Request resumeRequest() { return {"PATCH", "/vm", {{"state", "Resumed"}}}; }

Request snapshotRequest(SnapshotKind kind, const Shape& shape) {
  return {"PUT",
          "/snapshot/create",
          {{"snapshot_type", kind == SnapshotKind::Full ? "Full" : "Diff"},
           {"snapshot_path", names::kSavedState},
           {"mem_file_path", names::kSavedMemory}},
          kPatience + std::chrono::seconds(shape.memoryMib / kSlowestSnapshotMibPerSecond)};
}

Request vsockResetRequest() {
  return {"PUT", "/snapshot/create", {{"snapshot_path", "."}, {"mem_file_path", "."}}};
}

}  // namespace sandlot::vmm::firecracker
