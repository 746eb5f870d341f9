#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace sandlot::cli {

// One line on stderr, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar();

  // Shows nothing from now on, as when the data itself is on the terminal.
  void hide() { visible_ = false; }
  void expect(uint64_t total) { total_ = total; }
  void advance(uint64_t count);
  // Leaves the line as it is, and the cursor on the next.
  void finish(bool succeeded);

 private:
  void draw();

  bool visible_;
  bool drawn_ = false;
  std::optional<uint64_t> total_;
  uint64_t done_ = 0;
  Deadline start_;
  Deadline nextDraw_;
};

}  // namespace sandlot::cli
