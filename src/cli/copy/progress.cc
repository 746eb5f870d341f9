#include "cli/copy/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/output.h"

namespace sandlot::cli {
namespace {

constexpr Duration kRedrawTime = 100ms;
constexpr int kUsualColumns = 80;
constexpr int kWidestBar = 40;
constexpr int kColumnsForText = 36;

std::string formatSize(double size) {
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.{}f} {}", size, unit[0] == 'B' ? 0 : 1, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f} TiB", size);
}

int columns() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : kUsualColumns;
}

std::string formatBar(double share) {
  const int width = std::clamp(columns() - kColumnsForText, 0, kWidestBar);
  const std::string filled(static_cast<size_t>(share * width), '#');
  return fmt::format("{:3}% [{:<{}}] ", static_cast<int>(share * 100), filled, width);
}

}  // namespace

ProgressBar::ProgressBar() : visible_(canRedraw(STDERR_FILENO)), start_(after(0s)) {}

void ProgressBar::advance(uint64_t count) {
  done_ += count;
  if (visible_ && after(0s) >= nextDraw_) draw();
}

void ProgressBar::finish(bool succeeded) {
  if (!visible_) return;
  if (succeeded) {
    total_ = done_;
    draw();
  }
  if (drawn_) writeOutput(STDERR_FILENO, "\n");
  hide();
}

void ProgressBar::draw() {
  const auto done = static_cast<double>(done_);
  const double seconds = std::chrono::duration<double>(after(1ms) - start_).count();
  std::string line = fmt::format("{}  {}/s", formatSize(done), formatSize(done / seconds));
  if (total_) line.insert(0, formatBar(done_ >= *total_ ? 1 : done / static_cast<double>(*total_)));
  writeOutput(STDERR_FILENO, "\r" + line.substr(0, columns() - 1) + "\x1B[K");
  drawn_ = true;
  nextDraw_ = after(kRedrawTime);
}

}  // namespace sandlot::cli
