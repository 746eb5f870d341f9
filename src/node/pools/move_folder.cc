#include "node/pools/move_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"

namespace sandlot::node {

std::shared_ptr<void> moveFolderInUse(const fs::path& folder, const fs::path& target) {
  fs::remove_all(target);
  // The link is made first and swapped in, so that the old path is never missing.
  fs::create_symlink(target, target);
  if (renameat2(AT_FDCWD, folder.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) < 0) {
    const int cause = errno;
    unlink(target.c_str());
    throwSystemError("move " + folder.string(), cause);
  }
  return {nullptr, [folder](void*) { unlink(folder.c_str()); }};
}

}  // namespace sandlot::node
