#include "node/console.h"

#include <sys/stat.h>
#include <unistd.h>

namespace sandlot::node {
namespace {

constexpr size_t kLogLimit = 256 << 10;
constexpr size_t kRecentLimit = 16 << 10;
// A serial port delivers a byte at a time. Resting between reads gathers them, and caps a flood.
constexpr Duration kRest = 50ms;

void keepEnd(std::string& text, size_t limit) {
  if (text.size() > limit) text.erase(0, text.size() - limit);
}

void appendToLog(const fs::path& folder, std::string_view bytes) {
  const Fd log = openFile(Console::logIn(folder), O_WRONLY | O_CREAT | O_APPEND);
  log.write(bytes);
  if (log.size() > 2 * kLogLimit) {
    replaceFile(Console::logIn(folder), Console::readLog(folder), Durability::Crash);
  }
}

}  // namespace

Console::Console(fs::path folder) : folder_(std::move(folder)) {
  const fs::path path = pipeIn(folder_);
  if (mkfifo(path.c_str(), 0600) != 0 && errno != EEXIST) throwSystemError("make a pipe");
  pipe_ = openFile(path, O_RDWR | O_NONBLOCK);
}

// For reading too, so that the VMM never writes to a pipe with no reader.
Fd Console::openForVmm() const { return openFile(pipeIn(folder_), O_RDWR | O_NONBLOCK); }

std::string Console::readLog(const fs::path& folder) {
  std::string log = readFileIfPresent(logIn(folder)).value_or("");
  keepEnd(log, kLogLimit);
  return log;
}

Task<> Console::pump(std::function<void()> printed) {
  watch_ = std::make_unique<FdStream>(pipe_.duplicate());
  while (!finished_) {
    // This fails once finish() has closed the watch.
    co_await attempt(watch_->readable());
    const bool any = co_await drain();
    if (any) printed();
    if (!finished_) co_await sleepFor(kRest);
  }
}

Task<> Console::finish() {
  finished_ = true;
  if (watch_) watch_->close();
  co_await drain();
}

Task<bool> Console::drain() {
  const auto lock = co_await writing_.lock();
  std::string bytes(64 << 10, '\0');
  const ssize_t count = read(pipe_.get(), bytes.data(), bytes.size());
  if (count <= 0) co_return false;
  bytes.resize(count);
  recent_ += bytes;
  keepEnd(recent_, kRecentLimit);
  // A log that a full disk cannot take is no reason to stop reading.
  co_await attempt(offload([&] { appendToLog(folder_, bytes); }));
  co_return true;
}

}  // namespace sandlot::node
