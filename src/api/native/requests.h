#pragma once

#include "api/json_reader.h"
#include "control/sandboxes.h"

// The native API's request bodies, checked against the contract's limits.
namespace sandlot::api::native {

control::NewSandbox readNewSandbox(const Field& body);
// The changes for Sandboxes::update. The metadata's keys are sorted.
json::object readSandboxUpdate(const Field& body);

link::Command readCommand(const Field& body);
link::Command readTerminal(const Field& body);
link::TerminalSize readTerminalSize(const Field& size);
int readSignal(const Field& signal);

enum class Encoding { Text, Base64 };

struct ExecRequest {
  static constexpr int64_t kMaxOutputBytes = 16 << 20;

  link::Command command;
  std::optional<std::string> input;
  Encoding encoding = Encoding::Text;
  size_t maxOutputBytes = kMaxOutputBytes;
};

ExecRequest readExec(const Field& body);

}  // namespace sandlot::api::native
