#include "guest/modules_drive.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "guest/boot.h"
#include "guest/loop.h"

namespace sandlot::guest {
namespace {

constexpr const char* kDriveFolder = "/run/sandlot/system";

void bindFolder(const fs::path& source, const fs::path& folder) {
  fs::create_directories(folder);
  mountOn(folder, nullptr, MS_BIND, {}, source.c_str());
}

void showModules() {
  for (const fs::path& version : fs::directory_iterator(fs::path(kDriveFolder) / "modules")) {
    bindFolder(version, "/lib/modules" / version.filename());
  }
}

void lendModprobe() {
  if (fs::exists("/sbin/modprobe") || fs::exists("/usr/sbin/modprobe")) return;
  fs::create_directories("/usr/sbin");
  fs::create_symlink(fs::path(kDriveFolder) / "modprobe", "/usr/sbin/modprobe");
}

// A container engine lays overlays of its own, which cannot stand on one.
void keepOffOverlay(const std::string& name, const Fd& disk) {
  const fs::path folder = "/var/lib/" + name;
  if (fs::exists(folder) && !fs::is_empty(folder)) return;
  mkdirat(disk.get(), name.c_str(), 0710);
  bindFolder("/proc/self/fd/" + std::to_string(disk.get()) + "/" + name, folder);
}

}  // namespace

bool isModulesDrive(const fs::path& mounted) {
  std::error_code absent;
  return fs::read_symlink(mounted / "modprobe", absent) == "busybox" &&
         fs::is_directory(mounted / "modules", absent);
}

void useModulesDrive(const std::string& device, const Fd& disk) {
  fs::create_directories(kDriveFolder);
  mountOn(kDriveFolder, "erofs", MS_RDONLY | MS_NOSUID | MS_NODEV, {}, device.c_str());
  writeFile("/proc/sys/kernel/modprobe", std::string(kDriveFolder) + "/modprobe");
  // Neither an odd image nor a full disk may keep a sandbox from starting.
  guarded(showModules);
  guarded(lendModprobe);
  for (const char* engine : {"docker", "containerd"}) {
    guarded([&] { keepOffOverlay(engine, disk); });
  }
}

}  // namespace sandlot::guest
