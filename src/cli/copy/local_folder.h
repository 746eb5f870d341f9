#pragma once

#include <map>

#include "api/tar/entry.h"
#include "base/files.h"

// Writing what came from a guest. Everything here blocks.
namespace sandlot::cli {

// Without setuid, setgid and sticky, and under the umask.
mode_t safeMode(uint32_t mode);

// A name of its own in a folder, removed unless it takes another's place.
class TemporaryName {
 public:
  // Of `place`, only the last part is used, and the whole only in messages.
  TemporaryName(Fd folder, fs::path place);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  int folder() const { return folder_.get(); }
  const char* name() const { return name_.c_str(); }
  void setTime(Time modified) const;
  // Replaces the file or link that has the last part of `place` for its name.
  void commit() const;
  // Checks the result of a system call.
  int check(int result) const;

 private:
  Fd folder_;
  fs::path place_;
  std::string name_;
};

// A file that appears only at commit(), and whole.
class NewFile : public TemporaryName {
 public:
  NewFile(Fd folder, fs::path place, mode_t mode);

  void write(std::string_view bytes) const;

 private:
  Fd file_;
};

// A folder that takes an archive's entries. It is walked one name at a time, by descriptor, and no
// symlink in it is ever followed, so nothing can be written outside it.
class LocalFolder {
 public:
  // Makes it if it is missing. It may itself be a symlink only with `followLink`.
  LocalFolder(fs::path path, bool followLink);

  // A folder or a link.
  void add(const api::tar::Entry& entry);
  std::unique_ptr<NewFile> beginFile(const api::tar::Entry& entry);
  // Gives the folders that it has made their modes and times.
  void finish() const;

 private:
  Fd open(const std::string& name) const;
  Fd make(const std::string& name);
  Fd descend(const Fd& folder, const std::string& name) const;

  fs::path path_;
  Fd root_;
  struct Attributes {
    mode_t mode;
    Time modified;
  };
  std::map<std::string, std::optional<Attributes>> made_;
};

}  // namespace sandlot::cli
