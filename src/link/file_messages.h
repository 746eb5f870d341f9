#pragma once

#include "link/messages.h"

// Paths and names are raw bytes, and come from a guest: pass them through validUtf8() on the way
// into JSON, and check them before they touch the host's own disk.
namespace sandlot::link {

enum class Rights {
  User,  // The user's own permissions apply.
  Root,  // Nothing is refused, but what is made belongs to the user. This is E2B's way.
};

// "~" and relative paths begin at this user's home. An empty path is the sandbox's workdir.
struct Actor {
  std::string user;  // Empty: the default.
  Rights rights = Rights::User;
};

enum class FileType { File, Folder, Symlink, Other };

struct FileStatus {
  FileType type = FileType::Other;
  uint32_t mode = 0;  // The permission bits, with setuid, setgid and sticky.
  uint64_t size = 0;
  Time modified;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t links = 0;
  uint64_t device = 0;  // Hard links of one file share these two.
  uint64_t inode = 0;
};

// The xattrs named user.e2b.KEY, by KEY.
using Metadata = std::map<std::string, std::string>;

struct FileEntry {
  std::string path;   // Absolute and normalized; links in it are not resolved.
  FileStatus status;  // Of a symlink itself.
  std::string owner;  // Names, or else numbers.
  std::string group;
  Metadata metadata;
  // For a symlink: its text, and unless it dangles, where it leads in the end.
  std::string linkText;
  std::string targetPath;
  std::optional<FileStatus> target;
};

struct FileAttributes {
  std::optional<uint32_t> mode;
  std::optional<Time> modified;
};

struct WriteOptions {
  bool append = false;
  bool parents = false;
  FileAttributes attributes;  // By default a new file is 0644, and a replaced one keeps its mode.
  Metadata metadata;          // Replaces the old set; when appending, adds to it.
};

struct MadeFolder {
  FileEntry entry;
  bool existed = false;
};

// A move is Renamed under the old name and Created under the new. Overflow: events were lost.
enum class FileEventKind { Created, Written, Removed, Renamed, AttributesChanged, Overflow };

struct FileEvent {
  uint64_t sequence = 0;  // From 1.
  FileEventKind kind = FileEventKind::Overflow;
  std::string name;  // Relative to the watched folder, which is itself ".".
  std::string path;  // Absolute.
  std::optional<FileEntry> entry;
};

struct WatchOptions {
  Actor actor;
  std::string path;
  bool recursive = false;
  bool withEntries = false;  // Never for Removed or Renamed, or for what has gone since.
};

// A glob without a slash is matched against each name; one with a slash against the path below the
// root, or the absolute path if it begins with one. An excluded folder is excluded whole.
struct ChangeTracking {
  bool enabled = true;
  std::vector<std::string> roots;  // None: the default user's home and /tmp.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  bool defaultExcludes = true;  // .git, node_modules, __pycache__ and the like.
};

// Neither: all that is retained.
struct ChangeQuery {
  std::optional<Time> since;
  std::optional<uint64_t> cursor;  // From an earlier answer.
};

struct ChangedFile {
  std::string path;
  std::string root;
  Time modified;
  std::vector<FileEventKind> kinds;
};

struct Changes {
  bool enabled = false;
  std::optional<Time> observedSince;
  std::optional<Time> retainedSince;
  uint64_t cursor = 0;
  bool overflowed = false;         // Some changes that the query covers were lost.
  std::vector<ChangedFile> files;  // The latest last.
};

struct ListeningPort {
  uint16_t port = 0;
  std::string address;  // "0.0.0.0", "::1" and so on.
};

}  // namespace sandlot::link
