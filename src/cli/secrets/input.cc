#include "cli/secrets/input.h"

#include <unistd.h>

#include <array>

#include "base/files.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"

namespace sandlot::cli {
namespace {

// Above the server's limit, which gives the exact figure.
constexpr size_t kMaxInputBytes = 1 << 20;

std::string readUnseen(std::string_view what) {
  constexpr char kInterrupt = 3;
  constexpr char kEndOfFile = 4;
  constexpr char kDelete = 127;
  std::string typed;
  const RawMode raw;
  writeOutput(STDERR_FILENO, std::string(what) + " (not shown): ");
  for (char key = 0; readInput(std::span(&key, 1)) == 1;) {
    if (key == '\r' || key == '\n' || key == kEndOfFile) break;
    if (key == kInterrupt) throw Error(Code::InvalidRequest, "interrupted; nothing was stored");
    if (key != kDelete && key != '\b') {
      typed += key;
    } else if (!typed.empty()) {
      typed.pop_back();
    }
  }
  writeOutput(STDERR_FILENO, "\r\n");
  return typed;
}

std::string readAll(const std::optional<std::string>& path) {
  const Fd file = path ? openFile(*path) : Fd();
  std::string content;
  std::array<char, 4096> buffer{};
  while (const size_t count = file ? file.read(buffer) : readInput(buffer)) {
    content.append(buffer.data(), count);
    Options::require(content.size() <= kMaxInputBytes, "the value is far too long for a header");
  }
  return content;
}

}  // namespace

std::string readSecretInput(std::string_view what, const std::optional<std::string>& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string value = !path && isatty(STDIN_FILENO) == 1 ? readUnseen(what) : readAll(path);
  if (value.starts_with(kByteOrderMark)) value.erase(0, kByteOrderMark.size());
  while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  Options::require(validUtf8(value) == value, "the value is not UTF-8 text");
  return value;
}

}  // namespace sandlot::cli
