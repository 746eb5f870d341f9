#include "node/ending.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::node {

bool announcesHalt(std::string_view console) {
  return console.find("] reboot: Power down") != std::string_view::npos ||
         console.find("] reboot: System halted") != std::string_view::npos;
}

Ending endingOf(std::string_view console, std::string_view how) {
  using store::State;
  if (const size_t panic = console.rfind("Kernel panic - "); panic != std::string_view::npos) {
    const std::string_view line = trim(split(console.substr(panic), '\n').front());
    return {State::Failed, "guest_panic", "the guest crashed: " + quote(line)};
  }
  if (announcesHalt(console)) {
    return {State::Stopped, "guest_powered_off", "the guest powered itself off"};
  }
  if (console.find("] reboot: Restarting system") != std::string_view::npos ||
      console.find("] sysrq: Resetting") != std::string_view::npos) {
    return {State::Stopped, "guest_rebooted", "the guest rebooted, which stops a sandbox"};
  }
  return {State::Failed, "vmm_exited", fmt::format("the VMM {}", how)};
}

std::string lastWords(std::string_view console) {
  constexpr size_t kLimit = 600;
  console = trim(console);
  if (console.size() > kLimit) console.remove_prefix(console.size() - kLimit);
  std::string text(console);
  std::erase(text, '\r');
  return quote(fmt::format("{}", fmt::join(split(text, '\n'), " | ")), kLimit * 3);
}

}  // namespace sandlot::node
