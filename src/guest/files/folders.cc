#include "guest/files/folders.h"

#include <dirent.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "guest/files/failures.h"

namespace sandlot::guest {
namespace {

constexpr size_t kMaxFolderItems = 500'000;
constexpr size_t kMaxFolderBytes = 16 << 20;

}  // namespace

std::string joinPath(std::string_view folder, std::string_view name) {
  const bool glue = !folder.empty() && !name.empty() && !folder.ends_with('/');
  return std::string(folder).append(glue ? "/" : "").append(name);
}

std::vector<FolderItem> readFolder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) throwFileError("list", path);
  std::vector<FolderItem> items;
  size_t bytes = 0;
  while (true) {
    errno = 0;
    const dirent* item = readdir(folder.get());
    if (item == nullptr && errno != 0) throwFileError("list", path);
    if (item == nullptr) return items;
    const std::string_view name = item->d_name;
    if (name == "." || name == ".." || name.starts_with(kDraftPrefix)) continue;
    if (items.size() == kMaxFolderItems || (bytes += name.size()) > kMaxFolderBytes) {
      throw Error(Code::FailedPrecondition,
                  quote(path) + " holds too many names to list; use a command instead", E2BIG);
    }
    items.push_back({std::string(name), item->d_type == DT_DIR});
  }
}

}  // namespace sandlot::guest
