#pragma once

#include <cstdlib>

#include "base/error.h"
#include "base/files.h"

namespace sandlot {

// A new private folder, removed with all that it holds when this object goes. Both steps block.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent = fs::temp_directory_path()) {
    std::string name = parent / "scratch-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throwSystemError("make a folder in " + parent.string());
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { removeQuietly(path_); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace sandlot
