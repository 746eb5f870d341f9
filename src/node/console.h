#pragma once

#include <functional>

#include "base/files.h"
#include "base/stream.h"

namespace sandlot::node {

// Keeps the end of what a VM prints. The VMM writes to a named pipe, which a later server can open
// again and which bounds what a guest can write while no server reads.
class Console {
 public:
  // It blocks.
  explicit Console(fs::path folder);

  static fs::path pipeIn(const fs::path& folder) { return folder / "console.pipe"; }
  static fs::path logIn(const fs::path& folder) { return folder / "console.log"; }
  // What was kept in that folder. It blocks.
  static std::string readLog(const fs::path& folder);

  // For the VMM's output. Not a duplicate, through which the VMM could make the server's reads
  // block.
  // It blocks.
  Fd openForVmm() const;
  // What has been printed since this object was made.
  std::string_view recent() const { return recent_; }
  void forgetRecent() { recent_.clear(); }

  // Copies to the log until finish(), calling `printed` after each piece.
  Task<> pump(std::function<void()> printed);
  // Takes in what is left. Call it once the VMM has ended.
  Task<> finish();

 private:
  Task<bool> drain();

  fs::path folder_;
  Fd pipe_;
  std::unique_ptr<FdStream> watch_;
  std::string recent_;
  Mutex writing_;
  bool finished_ = false;
};

}  // namespace sandlot::node
