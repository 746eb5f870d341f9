#pragma once

#include "link/file_messages.h"
#include "link/host/agent.h"

// Failures carry the guest's errno in Error::systemError(), and these codes:
//   NotFound             ENOENT
//   Forbidden            EACCES, EPERM, EROFS
//   Conflict             EEXIST, ENOTEMPTY; ESTALE when a file is replaced while it is read
//   InvalidRequest       ENOTDIR, EISDIR, ELOOP, ENAMETOOLONG, EXDEV, EINVAL (FIFOs and devices
//                        too); an unknown user, with the detail field = user
//   CapacityUnavailable  ENOSPC, EDQUOT
// Transfers carry on by themselves across epochs. When the sandbox no longer runs, they throw what
// Endpoint::open() throws.
namespace sandlot::link {

class EntryReader {
 public:
  virtual ~EntryReader() = default;

  // Nothing at the end.
  virtual Task<std::optional<FileEntry>> next() = 0;
};

class FileReader {
 public:
  virtual ~FileReader() = default;

  // Of the opened file. Its size says nothing about files under /proc and /sys, or growing ones.
  virtual const FileStatus& status() const = 0;
  // Empty at the end.
  virtual Task<std::string> next() = 0;
};

// Dropping it before commit() has returned leaves the old file as it was.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  // Waits while 1 MiB is on its way. A failure may show only at a later call.
  virtual Task<> write(std::string bytes) = 0;
  virtual Task<FileEntry> commit() = 0;
};

// A sandbox's files, as one user. Copies are cheap, and no task needs this object to stay alive.
class Files {
 public:
  Files(Agent agent, Actor actor) : agent_(std::move(agent)), actor_(std::move(actor)) {}

  Task<FileEntry> stat(std::string path) const;
  // What is below a folder, to `depth` levels (at least 1): by name, each folder before what it
  // holds. Only `path` itself may be a link that is followed. The first next() throws if it cannot
  // be listed. A folder further down that cannot be read throws too, unless `skipUnreadable`.
  std::unique_ptr<EntryReader> list(std::string path, uint32_t depth,
                                    bool skipUnreadable = true) const;
  // Something other than a folder in its place is ENOTDIR.
  Task<MadeFolder> makeFolder(std::string path, bool parents) const;
  Task<FileEntry> rename(std::string from, std::string to, bool parents) const;
  // False if there was nothing to remove.
  Task<bool> remove(std::string path, bool recursive) const;
  // Both replace anything but a folder at `path`. `text` is stored as it is.
  Task<> makeSymlink(std::string path, std::string text, bool parents) const;
  Task<> makeHardLink(std::string path, std::string existing, bool parents) const;
  // A symlink is not followed, and takes only the time.
  Task<> setAttributes(std::string path, FileAttributes attributes) const;

  // Opens a regular file, following links.
  Task<std::unique_ptr<FileReader>> read(std::string path, uint64_t offset = 0,
                                         std::optional<uint64_t> length = std::nullopt) const;
  // Replaces a file all at once, following links, and keeps its owner. Where no new file can take
  // its place (/proc, /sys, a mount point, a folder that the user cannot change), writes in place.
  // A small file takes one round trip in all.
  std::unique_ptr<FileWriter> write(std::string path, WriteOptions options = {}) const;
  Task<FileEntry> writeWhole(std::string path, std::string bytes, WriteOptions options = {}) const;

 private:
  Agent agent_;
  Actor actor_;
};

}  // namespace sandlot::link
