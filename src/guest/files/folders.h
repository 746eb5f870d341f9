#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sandlot::guest {

std::string joinPath(std::string_view folder, std::string_view name);

struct FolderItem {
  std::string name;
  bool isFolder;
};

// In no order, and without uploads under way.
std::vector<FolderItem> readFolder(const std::string& path);

// An upload is written under such a name, and then renamed. Watchers tell from it what happened.
inline constexpr std::string_view kDraftPrefix = ".sandlot-upload-";
inline constexpr std::string_view kNewFileDraftPrefix = ".sandlot-upload-new-";

}  // namespace sandlot::guest
