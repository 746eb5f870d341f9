#include "guest/listening_ports.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <array>
#include <charconv>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

uint32_t parseHex(std::string_view digits) {
  uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return number;
}

// The kernel prints an address as 32-bit words, each as it lies in memory.
std::string addressText(int family, std::string_view digits) {
  constexpr size_t kWordDigits = 8;
  std::array<uint32_t, 4> words{};
  for (size_t index = 0; index < words.size() && index * kWordDigits < digits.size(); ++index) {
    words[index] = parseHex(digits.substr(index * kWordDigits, kWordDigits));
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, words.data(), text.data(), text.size());
  return text.data();
}

}  // namespace

link::ListeningPorts listPorts() {
  enum Column : size_t { kLocal = 1, kState = 3 };
  std::set<std::pair<uint16_t, std::string>> found;
  for (const auto& [family, path] :
       {std::pair(AF_INET, "/proc/net/tcp"), std::pair(AF_INET6, "/proc/net/tcp6")}) {
    const std::string table = readFileIfPresent(path).value_or("");
    for (const std::string_view line : split(table, '\n')) {
      const auto columns = split(trim(line), ' ');
      if (columns.size() <= kState || parseHex(columns[kState]) != TCP_LISTEN) continue;
      const auto local = split(columns[kLocal], ':');
      found.emplace(parseHex(local.back()), addressText(family, local.front()));
    }
  }
  link::ListeningPorts answer;
  for (const auto& [port, address] : found) answer.ports.push_back({port, address});
  return answer;
}

}  // namespace sandlot::guest
