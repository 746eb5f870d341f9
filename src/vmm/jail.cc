#include "vmm/jail.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/error.h"

namespace sandlot::vmm {
namespace {

bool writeSetting(const char* path, std::string_view text) {
  const Fd file(open(path, O_WRONLY | O_CLOEXEC));
  return file && write(file.get(), text.data(), text.size()) >= 0;
}

class NamespaceJail final : public Jail {
 public:
  explicit NamespaceJail(const std::vector<Visible>& files) {
    for (const Visible& file : files) {
      const fs::path target = kStage / file.path.relative_path();
      const bool isFolder = fs::is_directory(file.path);
      for (fs::path folder = isFolder ? target : target.parent_path(); folder != kStage;
           folder = folder.parent_path()) {
        folders_.insert(folder);
      }
      binds_.push_back({file, target, isFolder});
    }
  }

  uint64_t namespaces() const override {
    return CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
  }

  const char* enter() const override {
    if (!writeSetting("/proc/self/setgroups", "deny") ||
        !writeSetting("/proc/self/uid_map", userMap_) ||
        !writeSetting("/proc/self/gid_map", groupMap_)) {
      return "map the jail's user";
    }
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("jail", kStage.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "size=64k") != 0) {
      return "mount the jail's root";
    }
    for (const fs::path& folder : folders_) mkdir(folder.c_str(), 0755);
    for (const Bind& bind : binds_) {
      if (!bind.isFolder) mknod(bind.target.c_str(), S_IFREG | 0600, 0);
      if (mount(bind.source.path.c_str(), bind.target.c_str(), nullptr, MS_BIND | MS_REC,
                nullptr) != 0 ||
          (!bind.source.writable && !makeReadOnly(bind.target.c_str(), AT_RECURSIVE))) {
        return "put a file in the jail";
      }
    }
    if (chdir(kStage.c_str()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
        umount2(".", MNT_DETACH) != 0 || chdir("/") != 0 || !makeReadOnly("/", 0)) {
      return "enter the jail's root";
    }
    return nullptr;
  }

 private:
  struct Bind {
    Visible source;
    fs::path target;
    bool isFolder;
  };

  static bool makeReadOnly(const char* path, unsigned flags) {
    mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    return mount_setattr(AT_FDCWD, path, flags, &attributes, sizeof attributes) == 0;
  }

  // The new root is put together over a folder that every host has and no visible file is in.
  inline static const fs::path kStage = "/proc";
  // Not root inside, so that the exec drops the namespace's capabilities.
  std::string userMap_ = fmt::format("65534 {} 1", geteuid());
  std::string groupMap_ = fmt::format("65534 {} 1", getegid());
  std::set<fs::path> folders_;  // Parents sort first.
  std::vector<Bind> binds_;
};

class LandlockJail final : public Jail {
 public:
  explicit LandlockJail(const std::vector<Visible>& files) {
    const long version =
        checked(syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION),
                "use Landlock");
    if (version >= 6) handled_.scopes = kScopeSignals;
    for (const Visible& file : files) {
      uint64_t access = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
      if (fs::is_directory(file.path)) access |= LANDLOCK_ACCESS_FS_READ_DIR;
      if (file.writable) access |= LANDLOCK_ACCESS_FS_WRITE_FILE;
      rules_.emplace_back(file.path, access);
    }
  }

  uint64_t namespaces() const override { return 0; }

  const char* enter() const override {
    const Fd ruleset(
        static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled_, sizeof handled_, 0)));
    for (const auto& [path, access] : rules_) {
      const Fd file(open(path.c_str(), O_PATH | O_CLOEXEC));
      const landlock_path_beneath_attr rule{.allowed_access = access, .parent_fd = file.get()};
      if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) !=
          0) {
        return "add a Landlock rule";
      }
    }
    // A restarted server is not the VMM's parent, and Yama would keep it from the guest's memory.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    __user_cap_data_struct noCapabilities[2] = {};
    if (chdir("/") != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_capset, &header, noCapabilities) != 0 ||
        syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
      return "enter the Landlock domain";
    }
    return nullptr;
  }

 private:
  static constexpr uint64_t kScopeSignals = 2;

  // landlock_ruleset_attr, whose last two fields Debian 12's header lacks.
  struct {
    uint64_t files = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
    uint64_t network = 0;
    uint64_t scopes = 0;
  } handled_;
  std::vector<std::pair<fs::path, uint64_t>> rules_;
};

class NoJail final : public Jail {
 public:
  uint64_t namespaces() const override { return 0; }
  const char* enter() const override { return nullptr; }
};

}  // namespace

std::unique_ptr<Jail> Jail::make(Confinement kind, const std::vector<Visible>& files) {
  if (kind == Confinement::BenchmarkBaseline) return std::make_unique<NoJail>();
  if (kind == Confinement::Landlock) return std::make_unique<LandlockJail>(files);
  return std::make_unique<NamespaceJail>(files);
}

}  // namespace sandlot::vmm
