#include "guest/boot.h"

#include <net/if.h>
#include <sys/io.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "guest/await_device.h"
#include "guest/modules_drive.h"

namespace sandlot::guest {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;
constexpr unsigned kMaxLayers = 25;  // vdb to vdz.
constexpr size_t kErofsMagicOffset = 1024;

void mountKernelFolders() {
  mountOn("/dev", "devtmpfs", MS_NOSUID, "mode=755");
  mountOn("/proc", "proc", kInert);
  mountOn("/sys", "sysfs", kInert);
  // Without a console, the first descriptors are free, and must not be taken for other things.
  int descriptor = 0;
  while ((descriptor = open("/dev/null", O_RDWR)) <= STDERR_FILENO)
    checked(descriptor, "open null");
  close(descriptor);
}

void loadModules() {
  std::error_code absent;
  const std::set<fs::path> modules(fs::directory_iterator("/modules", absent), {});
  for (const fs::path& module : modules) {
    const Fd file = openFile(module);
    if (syscall(SYS_finit_module, file.get(), "", 0) < 0 && errno != ENODEV && errno != EEXIST) {
      throwSystemError("load " + module.string(), errno);
    }
  }
  removeQuietly("/modules");
}

std::string awaitDisk(unsigned index) {
  std::string device = std::string("/dev/vd") + static_cast<char>('a' + index);
  awaitDevice(device, [&] { return access(device.c_str(), F_OK) == 0; });
  return device;
}

const char* layerType(const std::string& device) {
  std::array<char, kErofsMagicOffset + 4> bytes{};
  openFile(device).readAt(0, bytes);
  const std::string_view start(bytes.data(), bytes.size());
  if (start.starts_with("hsqs")) return "squashfs";
  if (start.ends_with("\xE2\xE1\xF5\xE0")) return "erofs";
  throw Error(Code::Internal, "the root layer " + device + " is neither erofs nor squashfs");
}

struct Drives {
  std::string layers;   // overlayfs' list, which has the highest layer first.
  std::string modules;  // A device, or empty.
};

Drives mountLayers() {
  const auto count = parseNumber<unsigned>(kernelArgument("sandlot.layers")).value_or(0);
  if (count == 0 || count > kMaxLayers) {
    throw Error(Code::Internal, "the kernel argument sandlot.layers must be from 1 to 25");
  }
  Drives drives;
  for (unsigned index = count; index > 0; --index) {
    const std::string device = awaitDisk(index);
    const std::string folder = "/layer" + std::to_string(index);
    mountOn(folder, layerType(device), MS_RDONLY, {}, device.c_str());
    if (index == 1 && count > 1 && isModulesDrive(folder)) {
      drives.modules = device;
    } else {
      drives.layers += (drives.layers.empty() ? "" : ":") + folder;
    }
  }
  return drives;
}

Fd enterRoot(const std::string& layers) {
  mountOn("/disk", "ext4", MS_NOATIME, "noinit_itable", awaitDisk(0).c_str());
  fs::create_directory("/disk/upper");
  fs::create_directory("/disk/work");
  mountOn(
      "/next", "overlay", MS_NOATIME,
      "lowerdir=" + layers + ",upperdir=/disk/upper,workdir=/disk/work,redirect_dir=on,index=on");
  Fd disk = openFile("/disk", O_RDONLY | O_DIRECTORY);
  for (const std::string folder : {"/dev", "/proc", "/sys"}) {
    mountOn("/next" + folder, nullptr, MS_MOVE, {}, folder.c_str());
  }
  checked(chdir("/next"), "enter the root");
  checked(mount(".", "/", nullptr, MS_MOVE, nullptr), "move the root");
  checked(chroot("."), "change the root");
  return disk;
}

void furnishRoot() {
  mountOn("/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666");
  mountOn("/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777");
  mountOn("/dev/mqueue", "mqueue", kInert);
  mountOn("/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
  mountOn("/sys/fs/cgroup", "cgroup2", kInert);
  fs::create_symlink("/proc/self/fd", "/dev/fd");
  fs::create_symlink("/proc/self/fd/0", "/dev/stdin");
  fs::create_symlink("/proc/self/fd/1", "/dev/stdout");
  fs::create_symlink("/proc/self/fd/2", "/dev/stderr");
  for (const char* folder : {"/tmp", "/run/lock"}) {
    if (mkdir(folder, 0) == 0) chmod(folder, 01777);
  }
}

void raiseLoopback() {
  const Fd handle(checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  checked(ioctl(handle.get(), SIOCSIFFLAGS, &request), "bring the loopback interface up");
}

// The kernel leaves the i8254 timer running when it has no use for it, which wakes an idle VMM 36
// times a second. In one-shot mode it stops.
void stopUnusedTimer() {
  constexpr uint16_t kCounter = 0x40;
  constexpr uint16_t kMode = 0x43;
  constexpr uint8_t kOneShot = 0x30;
  if (readFile("/proc/interrupts").find(" timer\n") != std::string::npos) return;
  if (ioperm(kCounter, kMode - kCounter + 1, 1) < 0) return;
  outb(kOneShot, kMode);
  outb(0, kCounter);
  outb(0, kCounter);
  ioperm(kCounter, kMode - kCounter + 1, 0);
}

}  // namespace

Fd boot() {
  umask(022);
  mountKernelFolders();
  loadModules();
  const Drives drives = mountLayers();
  Fd disk = enterRoot(drives.layers);
  furnishRoot();
  if (!drives.modules.empty()) useModulesDrive(drives.modules, disk);
  raiseLoopback();
  stopUnusedTimer();
  return disk;
}

std::string kernelArgument(std::string_view name) {
  const std::string line = readFile("/proc/cmdline");
  const std::string prefix = std::string(name) + "=";
  for (const std::string_view argument : split(trim(line), ' ')) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return {};
}

void mountOn(const std::string& folder, const char* type, unsigned long flags,
             const std::string& options, const char* source) {
  if (source == nullptr) source = type;
  const std::string action = std::string("mount ") + source + " on " + folder;
  mkdir(folder.c_str(), 0755);
  checked(mount(source, folder.c_str(), type, flags, options.c_str()), action);
}

}  // namespace sandlot::guest
