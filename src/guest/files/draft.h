#pragma once

#include "guest/files/access.h"

namespace sandlot::guest {

// A file's new content, which takes effect at commit(). Everything but the constructor blocks.
class Draft {
 public:
  Draft(const Machine& machine, link::WriteRequest request);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  // Undoes what was not committed.
  ~Draft();

  // The first call opens the file, even if it writes nothing.
  void write(std::string_view bytes);
  link::FileEntry commit();

 private:
  void open();
  bool openBeside();
  void openInPlace();
  void setAttributes(std::optional<mode_t> mode) const;
  void replace();

  FileAccess access_;
  link::WriteOptions options_;
  std::string path_;
  std::string draftId_;
  fs::path target_;  // Where the path's links lead.
  std::optional<struct statx> old_;
  Fd folder_;
  std::string draftName_;  // In folder_. Empty when writing in place.
  Fd file_;
  uint64_t appendedAt_ = 0;
  uint64_t written_ = 0;
  bool committed_ = false;
};

}  // namespace sandlot::guest
