#include "guest/machine.h"

#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr std::string_view kOwnAddress = "127.0.1.1";
constexpr uint64_t kMaxHostsSize = 1 << 20;

// Covers a file of /etc with one in memory, so that a new identity costs no write to the disk.
Fd coverWithMemory(const std::string& name, std::string_view fallback) {
  const fs::path target = "/etc/" + name;
  const fs::path source = "/run/sandlot/" + name;
  fs::create_directories(source.parent_path());
  Fd file = openFile(source, O_RDWR | O_CREAT, 0644);
  try {
    const std::string content = fs::is_regular_file(target) ? readFile(target) : "";
    file.write(content.empty() ? fallback : content);
    fs::create_directory(target.parent_path());
    if (!fs::exists(target)) writeFile(target, "", 0644);
    checked(mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr), "cover a file");
  } catch (const std::exception& failure) {
    report(failure.what());
  }
  return file;
}

void overwrite(const Fd& file, std::string_view content) {
  file.writeAt(0, content);
  file.resize(content.size());
}

// Clones begin with the same generator state, so it is replaced at once, not at the next interval.
void reseed(const Fd& random, std::string_view entropy) {
  struct {
    int bits;
    int size;
    char bytes[256];
  } pool{};
  pool.size = static_cast<int>(entropy.copy(pool.bytes, sizeof pool.bytes));
  pool.bits = pool.size * CHAR_BIT;
  checked(ioctl(random.get(), RNDADDENTROPY, &pool), "add entropy");
  checked(ioctl(random.get(), RNDRESEEDCRNG), "reseed the random generator");
}

// For servers that began before the snapshot, in the form of /proc/PID/environ.
void publish(const link::Environment& environment) {
  static Fd published;
  std::string entries;
  for (const auto& [name, value] : environment) entries.append(name + "=" + value).push_back('\0');
  try {
    // Where no process could see it half written, as in most creates, this is far less work.
    siginfo_t ended{};
    const bool isAlone = waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0;
    if (published && isAlone) return overwrite(published, entries);
    Fd next = openFile("/run/sandlot/environment.new", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    next.write(entries);
    fs::rename("/run/sandlot/environment.new", "/run/sandlot/environment");
    published = std::move(next);
  } catch (const std::exception& failure) {
    report(failure.what());
  }
}

uint64_t busyMicroseconds() {
  enum Column : size_t { kUser, kNice, kSystem, kIdle, kWait, kIrq, kSoftIrq };
  const std::string table = readFile("/proc/stat");
  const auto columns = split(fieldOf(table, "cpu"), ' ');
  uint64_t ticks = 0;
  for (const Column column : {kUser, kNice, kSystem, kIrq, kSoftIrq}) {
    ticks += parseNumber<uint64_t>(columns.at(column)).value_or(0);
  }
  return ticks * (1'000'000 / sysconf(_SC_CLK_TCK));
}

}  // namespace

Machine::Machine(Fd disk)
    : disk_(std::move(disk)),
      limits_(reserveRoom()),
      random_(openFile("/dev/urandom", O_RDWR)),
      hosts_(coverWithMemory("hosts", "127.0.0.1 localhost\n::1 localhost\n")),
      hostname_(coverWithMemory("hostname", "")) {
  rename("sandbox");
}

User Machine::user(const Accounts& accounts, std::string_view name) const {
  return accounts.find(name.empty() ? identity_.user : name);
}

std::string Machine::workdir(const User& user) const {
  return resolvePath(identity_.workdir, user);
}

void Machine::identify(link::IdentifyRequest request) {
  const timespec time = toTimespec(request.time);
  checked(clock_settime(CLOCK_REALTIME, &time), "set the clock");
  reseed(random_, request.entropy);
  const std::string& hostname = request.identity.hostname;
  if (!hostname.empty() && hostname != identity_.hostname)
    rename(hostname.substr(0, HOST_NAME_MAX));
  request.identity.environment.insert(defaults_.begin(), defaults_.end());
  if (request.identity.environment != identity_.environment) publish(request.identity.environment);
  identity_ = std::move(request.identity);
}

void Machine::addDefaults(const link::Environment& defaults) {
  defaults_.insert(defaults.begin(), defaults.end());
  identity_.environment.insert(defaults.begin(), defaults.end());
  publish(identity_.environment);
}

void Machine::rename(const std::string& hostname) {
  checked(sethostname(hostname.data(), hostname.size()), "set the host name");
  try {
    std::string before(std::min(hosts_.size(), kMaxHostsSize), '\0');
    hosts_.readAt(0, before);
    std::string hosts;
    for (const std::string_view line : split(trim(before), '\n')) {
      if (fieldOf(line, kOwnAddress).empty()) hosts.append(line).append("\n");
    }
    overwrite(hosts_, hosts.append(kOwnAddress).append(" " + hostname + "\n"));
    overwrite(hostname_, hostname + "\n");
  } catch (const Error& error) {
    // A user who filled /run must still be able to wake the sandbox.
    report(error.what());
  }
}

link::Usage Machine::usage() const {
  const std::string memory = readFile("/proc/meminfo");
  const auto bytes = [&](std::string_view key) { return numberFieldOf(memory, key) * 1024; };
  struct statvfs disk{};
  checked(fstatvfs(disk_.get(), &disk), "measure the disk");
  const std::string pids = readFileIfPresent("/sys/fs/cgroup/workload/pids.current").value_or("");
  return {.cpus = static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN)),
          .cpuMicroseconds = busyMicroseconds(),
          .memoryTotal = bytes("MemTotal"),
          .memoryUsed = bytes("MemTotal") - bytes("MemAvailable"),
          .memoryCached = bytes("Cached"),
          .diskTotal = disk.f_blocks * disk.f_frsize,
          .diskUsed = (disk.f_blocks - disk.f_bfree) * disk.f_frsize,
          .pids = parseNumber<uint64_t>(trim(pids)).value_or(0),
          .pidsLimit = limits_.pids};
}

void Machine::sealDisk() const {
  sync();
  // If this fails, the next mount replays the journal, and still finds everything.
  const Fd settings(fspick(disk_.get(), "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC));
  if (fsconfig(settings.get(), FSCONFIG_SET_FLAG, "ro", nullptr, 0) < 0 ||
      fsconfig(settings.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0) < 0) {
    report("cannot make the disk read-only: " + std::generic_category().message(errno));
  }
}

timespec toTimespec(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {seconds.time_since_epoch().count(), (time - seconds) / 1ns};
}

void serveMachine(Dispatcher& dispatcher, Machine& machine) {
  using link::Method;
  dispatcher.on<link::IdentifyRequest>(Method::Identify, [&](link::IdentifyRequest request) {
    machine.identify(std::move(request));
  });
  dispatcher.on<link::Nothing>(Method::Usage, [&](link::Nothing) { return machine.usage(); });
  dispatcher.onBlocking<link::Nothing>(Method::Flush, [](link::Nothing) { return [] { sync(); }; });
}

}  // namespace sandlot::guest
