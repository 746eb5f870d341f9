#include "guest/export/view.h"

#include <sys/mount.h>

#include <algorithm>

#include "guest/files/access.h"

namespace sandlot::guest::tree {

View::View(Fd top)
    : top_(std::move(top)), prefix_("/proc/self/fd/" + std::to_string(top_.get()) + "/.") {}

View View::ofRoot() {
  return View(
      Fd(checked(open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "open the root")));
}

struct stat View::status(std::string_view path) const {
  struct stat found{};
  checkedOn(lstat(locate(path).c_str(), &found), "read", path);
  return found;
}

std::vector<std::string> View::children(std::string_view folder) const {
  std::vector<std::string> paths;
  for (const FolderItem& item : readFolder(locate(folder))) {
    paths.push_back(std::string(folder) + "/" + item.name);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace sandlot::guest::tree
