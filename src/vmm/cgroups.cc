#include "vmm/cgroups.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace sandlot::vmm {
namespace {

constexpr std::string_view kMount = "/sys/fs/cgroup";
// A group that limits its children may hold no process itself, so the server moves down into this.
constexpr std::string_view kServerGroup = "sandlot-server";

fs::path ownGroup() {
  const std::string groups = readFileIfPresent("/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    if (line.starts_with("0::/") && line.size() > 4) return fs::path(kMount) / line.substr(4);
  }
  return kMount;
}

bool offersControllers(const fs::path& group) {
  const std::string listed = readFileIfPresent(group / "cgroup.controllers").value_or("");
  const auto names = split(trim(listed), ' ');
  return access((group / "cgroup.subtree_control").c_str(), W_OK) == 0 &&
         std::ranges::all_of(std::array{"cpu", "memory", "pids"},
                             [&](const char* name) { return std::ranges::count(names, name) > 0; });
}

bool holdsOnlyThisProcess(const fs::path& group) {
  return trim(readFile(group / "cgroup.procs")) == std::to_string(getpid());
}

void enableControllers(const fs::path& group) {
  writeFile(group / "cgroup.subtree_control", "+cpu +memory +pids");
}

}  // namespace

Cgroups Cgroups::find() {
  Cgroups cgroups;
  const fs::path own = ownGroup();
  if (own.filename() == kServerGroup && offersControllers(own.parent_path())) {
    cgroups.parent_ = own.parent_path();
    cgroups.parentHoldsServer_ = true;
  } else if (offersControllers(own) && holdsOnlyThisProcess(own)) {
    cgroups.parent_ = own;
    cgroups.parentHoldsServer_ = true;
  } else if (geteuid() == 0 && offersControllers(kMount)) {
    cgroups.parent_ = fs::path(kMount) / "sandlot";
  } else {
    cgroups.finding_.explanation =
        "no cgroup v2 with cpu, memory and pids is delegated to this process; start it under "
        "`systemd-run --user --scope -p Delegate=yes`, or in a unit with Delegate=yes";
    return cgroups;
  }
  cgroups.finding_ = {true, fmt::format("each VMM gets one under {}", cgroups.parent_.string())};
  return cgroups;
}

void Cgroups::activate() {
  if (!finding_.usable) return;
  try {
    if (parentHoldsServer_) {
      fs::create_directory(parent_ / kServerGroup);
      writeFile(parent_ / kServerGroup / "cgroup.procs", "0");
    } else {
      enableControllers(kMount);
      fs::create_directory(parent_);
    }
    enableControllers(parent_);
  } catch (const std::exception& error) {
    finding_ = {false, fmt::format("{} cannot be set up: {}", parent_.string(), error.what())};
  }
}

fs::path Cgroups::pathFor(const std::string& id) const {
  return finding_.usable ? parent_ / id : fs::path();
}

std::vector<std::pair<std::string, std::string>> cgroupLimits(const Shape& shape) {
  // Beyond the guest's own: half a core for I/O, and memory for page tables and translated code.
  return {{"cpu.max", fmt::format("{} 100000", shape.vcpus * 100000 + 50000)},
          {"memory.max", std::to_string(shape.memoryBytes() * 33 / 32 + 256 * kMib)},
          {"pids.max", "256"}};
}

void createCgroup(const fs::path& path, const Shape& shape) {
  fs::create_directory(path);
  for (const auto& [file, value] : cgroupLimits(shape)) writeFile(path / file, value);
}

void removeCgroup(const fs::path& path) {
  if (path.empty() || rmdir(path.c_str()) == 0 || errno == ENOENT) return;
  log::warning("cannot remove the cgroup {}: {}", path.string(),
               std::generic_category().message(errno));
}

uint64_t ownMemoryLimit() {
  uint64_t least = UINT64_MAX;
  for (fs::path group = ownGroup(); group.string().starts_with(kMount);
       group = group.parent_path()) {
    const std::string limit = readFileIfPresent(group / "memory.max").value_or("");
    least = std::min(least, parseNumber<uint64_t>(trim(limit)).value_or(UINT64_MAX));
  }
  return least;
}

}  // namespace sandlot::vmm
