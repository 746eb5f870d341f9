#pragma once

#include <sys/stat.h>

#include <array>
#include <map>

#include "base/files.h"
#include "guest/files/failures.h"
#include "guest/files/folders.h"
#include "guest/machine.h"
#include "link/file_protocol.h"

namespace sandlot::guest {

link::FileStatus statusOf(const struct stat& status);

inline constexpr std::string_view kMetadataPrefix = "user.e2b.";
link::Metadata readMetadata(const std::string& path);

// For utimensat() and futimens(): the time of the last change, and nothing else.
std::array<timespec, 2> modifiedAt(Time time);

// While it lasts, the calling thread alone has a user's rights.
class Credentials {
 public:
  explicit Credentials(const User* user);
  Credentials(const Credentials&) = delete;
  Credentials& operator=(const Credentials&) = delete;
  ~Credentials();

 private:
  bool changed_;
};

// Files as one actor sees them. It is made on the loop, and used on a worker.
class FileAccess {
 public:
  FileAccess(const Machine& machine, const link::Actor& actor);

  bool restricted() const { return rights_ == link::Rights::User && user_.uid != 0; }
  // Absolute and normalized, without a slash at the end.
  std::string resolve(std::string_view path) const;

  // All below need these.
  Credentials enter() const { return Credentials(restricted() ? &user_ : nullptr); }
  // For what was just made.
  void giveToUser(const std::string& path) const;
  // False if the folder was there.
  bool makeFolder(const std::string& path, bool parents) const;
  void makeParents(const std::string& path) const;
  link::FileEntry describe(const std::string& path) const;
  // Empty if it cannot be described, which mostly means that it has gone.
  std::optional<link::FileEntry> tryDescribe(const std::string& path) const;

 private:
  link::FileEntry entryOf(const std::string& path, const struct stat& status) const;

  Accounts accounts_;
  User user_;
  link::Rights rights_;
  std::string workdir_;
  mutable std::map<uid_t, std::string> userNames_;
  mutable std::map<gid_t, std::string> groupNames_;
};

}  // namespace sandlot::guest
