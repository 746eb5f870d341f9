#include "node/ending.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::node {

std::optional<Ending> announcedEnding(std::string_view console) {
  using store::State;
  if (const size_t panic = console.rfind("Kernel panic"); panic != std::string_view::npos) {
    const std::string_view line = trim(split(console.substr(panic), '\n').front());
    return Ending{State::Failed, "guest_panic", "the guest crashed: " + quote(line)};
  }
  const auto says = [&](std::string_view text) { return console.find(text) != std::string::npos; };
  if (says("reboot: Power down") || says("reboot: System halted")) {
    return Ending{State::Stopped, "guest_powered_off", "the guest powered itself off"};
  }
  if (says("reboot: Restarting system") || says("sysrq: Resetting")) {
    return Ending{State::Stopped, "guest_rebooted", "the guest rebooted, which stops a sandbox"};
  }
  return std::nullopt;
}

Ending endingOf(std::string_view console, std::string_view how) {
  if (auto announced = announcedEnding(console)) return *announced;
  return {store::State::Failed, "vmm_exited", fmt::format("the VMM {}", how)};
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
