#pragma once

#include <sys/types.h>

#include "base/json.h"

namespace sandlot::vmm::firecracker {

// The folder that holds all of a VMM's files: its chroot under the jailer, and otherwise its
// working directory. A jailed VMM owns it and may plant anything there, so once the VMM runs the
// server only adds, moves and removes names in it, and opens none. Everything blocks.
class Root {
 public:
  // `owner` is the VMM's uid and gid, or empty if it is not jailed.
  Root(fs::path machineFolder, const fs::path& program, std::string_view id,
       std::optional<uid_t> owner);
  // From what describe() gave.
  Root(fs::path machineFolder, const json::value& description);
  json::object describe() const;

  // The jailer's --chroot-base-dir and --id.
  fs::path base() const { return machineFolder_ / "jail"; }
  std::string id() const { return relative_.parent_path().filename(); }
  fs::path path() const { return base() / relative_; }

  void create() const;
  // Call it once the VMM has ended.
  void remove() const;

  // The file stays the server's. One that all may read is left as it is, since other VMs share it;
  // any other is opened to the VMM's group.
  void lendToRead(const fs::path& file, const std::string& name) const;
  void lendToWrite(const fs::path& file, const std::string& name) const;
  // Descriptors and mappings that the VMM has stay valid.
  void takeBack(const fs::path& file, const std::string& name) const;

  // Moves a socket that the VMM has bound out of its reach, to the same name in the machine's
  // folder.
  void takeSocket(const std::string& name) const;

 private:
  // False if the file cannot be linked, as from another file system.
  bool link(const fs::path& file, const std::string& name) const;
  void openToGroup(const fs::path& file, mode_t mode) const;

  fs::path machineFolder_;
  fs::path relative_;
  std::optional<uid_t> owner_;
};

}  // namespace sandlot::vmm::firecracker
