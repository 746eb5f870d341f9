#pragma once

#include <sys/stat.h>

#include <vector>

#include "base/files.h"

namespace sandlot::guest::tree {

// A tree of files that is reached through a descriptor. Its paths begin with a slash, and "" is its
// top. Everything blocks.
class View {
 public:
  explicit View(Fd top);
  // The guest's root without what is mounted on it, such as /proc and /etc/hosts.
  static View ofRoot();

  std::string locate(std::string_view path) const { return prefix_ + std::string(path); }
  // Of a link itself.
  struct stat status(std::string_view path) const;
  // The paths of what a folder holds, in order.
  std::vector<std::string> children(std::string_view folder) const;

  // Calls visit(path, status) for all that is below a folder.
  template <typename Visit>
  void walk(std::string_view folder, const Visit& visit) const {
    for (const std::string& path : children(folder)) {
      const struct stat found = status(path);
      visit(path, found);
      if (S_ISDIR(found.st_mode)) walk(path, visit);
    }
  }

 private:
  Fd top_;
  std::string prefix_;
};

}  // namespace sandlot::guest::tree
