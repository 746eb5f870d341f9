#include "vmm/firecracker/root.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/sparse.h"

namespace sandlot::vmm::firecracker {
namespace {

constexpr auto kSameOwner = static_cast<uid_t>(-1);

// Firecracker takes up to 64 letters, digits and hyphens.
std::string instanceId(std::string_view id) {
  std::string text(id.substr(0, 64));
  std::ranges::replace_if(text, [](unsigned char letter) { return !std::isalnum(letter); }, '-');
  return text;
}

bool isShared(const fs::path& file) {
  return (fs::status(file).permissions() & fs::perms::others_read) != fs::perms::none;
}

}  // namespace

Root::Root(fs::path machineFolder, const fs::path& program, std::string_view id,
           std::optional<uid_t> owner)
    : machineFolder_(std::move(machineFolder)),
      relative_(program.filename() / instanceId(id) / "root"),
      owner_(owner) {}

Root::Root(fs::path machineFolder, const json::value& description)
    : machineFolder_(std::move(machineFolder)),
      relative_(getText(description, "path")),
      owner_(getOptional<uid_t>(description, "uid")) {}

json::object Root::describe() const {
  return {{"path", relative_.string()}, {"uid", orNull(owner_)}};
}

void Root::create() const {
  fs::remove_all(base());
  makePrivateFolder(base());
  fs::create_directories(path());
}

void Root::remove() const { removeQuietly(base()); }

void Root::lendToRead(const fs::path& file, const std::string& name) const {
  if (!link(file, name)) {
    checked(fchmod(cloneFile(file, path() / name).get(), 0444), "set a file's mode");
  } else if (!isShared(file)) {
    openToGroup(file, 0640);
  }
}

void Root::lendToWrite(const fs::path& file, const std::string& name) const {
  if (!link(file, name)) throwSystemError(fmt::format("link {} into its jail", file.string()));
  openToGroup(file, 0660);
}

void Root::takeBack(const fs::path& file, const std::string& name) const {
  unlink((path() / name).c_str());
  if (!owner_ || !fs::exists(file) || isShared(file)) return;
  if (chmod(file.c_str(), 0600) != 0 || chown(file.c_str(), kSameOwner, getegid()) != 0) {
    throwSystemError("close " + file.string() + " to its VMM");
  }
}

void Root::takeSocket(const std::string& name) const {
  const fs::path taken = machineFolder_ / name;
  fs::rename(path() / name, taken);
  if (fs::is_socket(fs::symlink_status(taken))) return;
  throw Error(Code::Internal, fmt::format("Firecracker's {} is not a socket", name));
}

bool Root::link(const fs::path& file, const std::string& name) const {
  const fs::path inside = path() / name;
  unlink(inside.c_str());
  if (!owner_) {
    fs::create_symlink(fs::absolute(file), inside);
  } else if (linkat(AT_FDCWD, file.c_str(), AT_FDCWD, inside.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    if (errno == EXDEV || errno == EMLINK) return false;
    throwSystemError(fmt::format("link {} into a jail", file.string()));
  }
  return true;
}

void Root::openToGroup(const fs::path& file, mode_t mode) const {
  if (!owner_) return;
  if (chown(file.c_str(), kSameOwner, *owner_) != 0 || chmod(file.c_str(), mode) != 0) {
    throwSystemError("open " + file.string() + " to its VMM");
  }
}

}  // namespace sandlot::vmm::firecracker
