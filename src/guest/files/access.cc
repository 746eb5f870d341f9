#include "guest/files/access.h"

#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <climits>

#include "base/text.h"

namespace sandlot::guest {
namespace {

constexpr mode_t kPermissionBits = 07777;
// ext4 keeps all of a file's attributes in one block.
constexpr size_t kMaxAttributeSize = 4096;
constexpr uid_t kUnchanged = -1;

link::FileType typeOf(mode_t mode) {
  if (S_ISREG(mode)) return link::FileType::File;
  if (S_ISDIR(mode)) return link::FileType::Folder;
  return S_ISLNK(mode) ? link::FileType::Symlink : link::FileType::Other;
}

bool isFolder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

}  // namespace

link::FileStatus statusOf(const struct stat& status) {
  const auto seconds = std::clamp<int64_t>(
      status.st_mtim.tv_sec, link::codec::kEarliest / 1'000'000, link::codec::kLatest / 1'000'000);
  return {.type = typeOf(status.st_mode),
          .mode = status.st_mode & kPermissionBits,
          .size = static_cast<uint64_t>(status.st_size),
          .modified = Time(1s * seconds + Duration(status.st_mtim.tv_nsec / 1000)),
          .uid = status.st_uid,
          .gid = status.st_gid,
          .links = status.st_nlink,
          .device = status.st_dev,
          .inode = status.st_ino};
}

link::Metadata readMetadata(const std::string& path) {
  std::array<char, kMaxAttributeSize> names;
  std::array<char, kMaxAttributeSize> value;
  const ssize_t size = listxattr(path.c_str(), names.data(), names.size());
  link::Metadata metadata;
  for (const std::string_view name : split({names.data(), size < 0 ? 0UL : size}, '\0')) {
    if (!name.starts_with(kMetadataPrefix)) continue;
    const ssize_t length =
        getxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size());
    if (length < 0) continue;
    metadata.emplace(name.substr(kMetadataPrefix.size()), std::string(value.data(), length));
  }
  return metadata;
}

std::array<timespec, 2> modifiedAt(Time time) {
  return {timespec{.tv_nsec = UTIME_OMIT}, toTimespec(time)};
}

// The C library's functions would change every thread.
Credentials::Credentials(const User* user) : changed_(user != nullptr) {
  if (!changed_) return;
  checked(syscall(SYS_setgroups, user->groups.size(), user->groups.data()), "set groups");
  checked(syscall(SYS_setresgid, kUnchanged, user->gid, kUnchanged), "set the group");
  checked(syscall(SYS_setresuid, kUnchanged, user->uid, kUnchanged), "set the user");
}

Credentials::~Credentials() {
  if (!changed_) return;
  syscall(SYS_setresuid, kUnchanged, 0, kUnchanged);
  syscall(SYS_setresgid, kUnchanged, 0, kUnchanged);
  syscall(SYS_setgroups, 0, nullptr);
}

FileAccess::FileAccess(const Machine& machine, const link::Actor& actor)
    : accounts_(Accounts::read()),
      user_(machine.user(accounts_, actor.user)),
      rights_(actor.rights),
      workdir_(machine.workdir(user_)) {}

std::string FileAccess::resolve(std::string_view path) const {
  if (path.find('\0') != std::string_view::npos) throwFileError("use the path", path, EINVAL);
  if (path.size() >= PATH_MAX) throwFileError("use the path", path, ENAMETOOLONG);
  const std::string whole = path.empty() ? workdir_ : resolvePath(path, user_);
  std::string normal;
  for (const std::string_view name : split(whole, '/')) {
    if (name == "..") {
      normal.resize(normal.empty() ? 0 : normal.rfind('/'));
    } else if (!name.empty() && name != ".") {
      normal.append("/").append(name);
    }
  }
  return normal.empty() ? "/" : normal;
}

void FileAccess::giveToUser(const std::string& path) const {
  if (restricted() || (user_.uid == 0 && user_.gid == 0)) return;
  checkedOn(lchown(path.c_str(), user_.uid, user_.gid), "set the owner of", path);
}

bool FileAccess::makeFolder(const std::string& path, bool parents) const {
  if (isFolder(path)) return false;
  std::vector<std::string> missing{path};
  for (fs::path above = fs::path(path).parent_path(); parents && !isFolder(above);) {
    missing.push_back(std::exchange(above, above.parent_path()));
  }
  bool made = false;
  for (; !missing.empty(); missing.pop_back()) {
    const std::string& folder = missing.back();
    made = mkdir(folder.c_str(), 0777) == 0;
    const int number = errno == EEXIST ? ENOTDIR : errno;
    if (made) giveToUser(folder);
    if (!made && !isFolder(folder)) throwFileError("make the folder", folder, number);
  }
  return made;
}

void FileAccess::makeParents(const std::string& path) const {
  makeFolder(fs::path(path).parent_path(), true);
}

link::FileEntry FileAccess::describe(const std::string& path) const {
  struct stat status{};
  checkedOn(lstat(path.c_str(), &status), "find", path);
  return entryOf(path, status);
}

std::optional<link::FileEntry> FileAccess::tryDescribe(const std::string& path) const {
  struct stat status{};
  if (lstat(path.c_str(), &status) < 0) return std::nullopt;
  return entryOf(path, status);
}

link::FileEntry FileAccess::entryOf(const std::string& path, const struct stat& status) const {
  std::string& owner = userNames_[status.st_uid];
  std::string& group = groupNames_[status.st_gid];
  if (owner.empty()) owner = accounts_.userName(status.st_uid);
  if (group.empty()) group = accounts_.groupName(status.st_gid);
  link::FileEntry entry{path, statusOf(status), owner, group, readMetadata(path)};
  if (!S_ISLNK(status.st_mode)) return entry;
  std::error_code dangling;
  entry.linkText = fs::read_symlink(path, dangling);
  if (struct stat target{}; stat(path.c_str(), &target) == 0) {
    entry.target = statusOf(target);
    entry.targetPath = fs::canonical(path, dangling);
  }
  return entry;
}

}  // namespace sandlot::guest
