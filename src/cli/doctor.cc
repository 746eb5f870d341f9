#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/server.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

struct Check {
  std::string name;
  std::string status;  // "ok"; "warning" if Sandlot runs without it; otherwise "failed".
  std::string detail;
};

Check fromFinding(std::string name, const vmm::Finding& finding) {
  return {std::move(name), finding.usable ? "ok" : "warning", finding.explanation};
}

Check checkProgram(const char* name, const char* package, const char* statusIfMissing) {
  if (const auto path = findProgram(name)) return {name, "ok", path->string()};
  return {name, statusIfMissing, fmt::format("not found; install the package {}", package)};
}

Check checkFolder(std::string name, const fs::path& folder) {
  fs::path existing = fs::absolute(folder);
  std::error_code unreadable;
  while (!fs::exists(existing, unreadable)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK | X_OK) != 0) {
    return {name, "failed",
            fmt::format("{} cannot be written; choose another with --{}", existing.string(), name)};
  }
  return {name, "ok",
          fmt::format("{} ({} MiB free)", folder.string(), fs::space(existing).available >> 20)};
}

// Each row begins with its status.
void printChecks(const std::vector<std::vector<std::string>>& rows) {
  const std::string table = formatTable(rows);
  for (const std::string_view line : split(trim(table), '\n')) {
    const std::string_view status = line.substr(0, line.find(' '));
    const Style bad = status == "warning" ? Style::Yellow : Style::Red;
    print(fmt::format("{}{}\n", styled(status, status == "ok" ? Style::Green : bad, STDOUT_FILENO),
                      line.substr(status.size())));
  }
}

}  // namespace

Task<int> doctor(Settings settings, bool asJson) {
  const vmm::Cgroups cgroups = vmm::Cgroups::find();
  json::object report{{"vmm", nullptr}, {"isolation", nullptr}};
  std::vector<Check> checks;
  try {
    const vmm::Choice choice = co_await vmm::chooseDriver(settings.vmm, cgroups, settings.dataDir);
    const vmm::Platform& platform = choice.driver->platform();
    report["vmm"] = platform.vmm;
    report["isolation"] = platform.isolation;
    checks.push_back(
        {"vmm", "ok", fmt::format("{} {}: {}", platform.vmm, platform.version, choice.reason)});
    checks.push_back(
        platform.isolation == "kvm"
            ? Check{"isolation", "ok", "kvm"}
            : Check{"isolation", "warning", "emulated: slow, and not a security boundary"});
    const bool unjailed = platform.vmm == "firecracker" && geteuid() != 0;
    checks.push_back({"confinement", unjailed ? "warning" : "ok", choice.driver->confinement()});
  } catch (const Error& error) {
    checks.push_back({"vmm", "failed", error.what()});
  }
  checks.push_back(fromFinding("kvm", vmm::probeKvm()));
  checks.push_back(fromFinding("cgroups", cgroups.finding()));
  checks.push_back(checkProgram("mke2fs", "e2fsprogs", "failed"));
  // Needed only until the cache has `base`.
  checks.push_back(checkProgram("mmdebstrap", "mmdebstrap", "warning"));
  checks.push_back(checkProgram("tar2sqfs", "squashfs-tools-ng", "warning"));  // For builds.
  checks.push_back(checkFolder("data-dir", settings.dataDir));
  checks.push_back(checkFolder("cache-dir", settings.cacheDir));
  checks.push_back({"capacity", "ok",
                    fmt::format("{} CPUs, {} MiB of memory", vmm::hostCpuCount(),
                                settings.capacityMemoryMib.value_or(vmm::hostMemoryMib()))});

  std::vector<std::vector<std::string>> rows;
  json::array listed;
  for (const Check& check : checks) {
    rows.push_back({check.status, check.name, check.detail});
    listed.push_back({{"name", check.name}, {"status", check.status}, {"detail", check.detail}});
  }
  const bool usable = std::ranges::count(checks, "failed", &Check::status) == 0;
  report["usable"] = usable;
  report["checks"] = listed;
  if (asJson) printJson(report);
  if (!asJson) printChecks(rows);
  co_return usable ? 0 : 1;
}

}  // namespace sandlot::cli
