#include "cli/output.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::cli {
namespace {

// Repeats a read or write that would have blocked.
template <typename Transfer>
ssize_t whenReady(int descriptor, short event, Transfer transfer) {
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(transfer());
    if (count >= 0 || errno != EAGAIN) return count;
    pollfd query{.fd = descriptor, .events = event};
    poll(&query, 1, -1);
  }
}

// Controls, line separators, and the marks that change the direction of text.
bool isHazard(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

template <typename Escape>
std::string escapeHazards(std::string_view bytes, Escape escape) {
  const std::string text = validUtf8(bytes);
  std::string safe;
  for (size_t index = 0; index < text.size();) {
    const auto lead = static_cast<unsigned char>(text[index]);
    const int ones = std::countl_one(lead);
    const std::string_view letter = std::string_view(text).substr(index, std::max(ones, 1));
    uint32_t code = lead & (0x7F >> ones);
    for (const char next : letter.substr(1)) code = code << 6 | (next & 0x3F);
    safe += isHazard(code) ? escape(code) : std::string(letter);
    index += letter.size();
  }
  return safe;
}

size_t letterCount(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void writeOutput(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto transfer = [&] { return write(descriptor, bytes.data(), bytes.size()); };
    const ssize_t count = whenReady(descriptor, POLLOUT, transfer);
    if (count < 0 && errno == EPIPE) {
      throw Error(Code::Internal, "nobody reads the output").with("output", "closed");
    }
    bytes.remove_prefix(checked(count, "write the output"));
  }
}

size_t readInput(std::span<char> buffer) {
  const auto transfer = [&] { return read(STDIN_FILENO, buffer.data(), buffer.size()); };
  const ssize_t count = whenReady(STDIN_FILENO, POLLIN, transfer);
  // A background job may not read its terminal, and nohup leaves stdin open for writing only.
  if (count < 0 && (errno == EBADF || (errno == EIO && isatty(STDIN_FILENO)))) return 0;
  return checked(count, "read standard input");
}

bool isClosedOutput(const Error& error) { return error.detail("output") == "closed"; }

void print(std::string_view text) { writeOutput(STDOUT_FILENO, text); }

void printJson(const json::value& value) { print(formatJson(value) + "\n"); }

void tell(std::string_view text) {
  try {
    writeOutput(STDERR_FILENO, text);
  } catch (const Error&) {
    // There is nowhere left to say it.
  }
}

void complain(std::string_view message) {
  tell(styled("sandlot: ", Style::Bold, STDERR_FILENO) + printable(message, "\n\t") + "\n");
}

bool canRedraw(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string styled(std::string_view text, Style style, int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  if (!canRedraw(descriptor) || (refusal != nullptr && *refusal != '\0')) return std::string(text);
  return fmt::format("\x1B[{}m{}\x1B[m", static_cast<int>(style), text);
}

std::string printable(std::string_view text, std::string_view kept) {
  return escapeHazards(text, [&](uint32_t code) {
    if (code >= 0x80) return fmt::format("\\u{:04x}", code);
    const auto letter = static_cast<char>(code);
    if (kept.find(letter) != std::string_view::npos) return std::string(1, letter);
    return fmt::format("\\x{:02x}", code);
  });
}

std::string formatJson(const json::value& value) {
  return escapeHazards(json::serialize(value),
                       [](uint32_t code) { return fmt::format("\\u{:04x}", code); });
}

std::string formatTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], letterCount(printable(row[column])));
    }
  }
  std::string table;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      table += cell;
      if (column + 1 < row.size()) table.append(widths[column] - letterCount(cell) + 2, ' ');
    }
    table += '\n';
  }
  return table;
}

std::string shellQuote(std::string_view text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''"));
}

}  // namespace sandlot::cli
