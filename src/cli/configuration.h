#pragma once

#include "base/error.h"
#include "cli/settings.h"

namespace sandlot::cli {

// What the command line says about a server.
struct ServerFlags {
  std::optional<std::string> config;
  std::optional<std::string> dataDir;
  std::optional<std::string> cacheDir;
  std::optional<std::string> listen;
  std::optional<std::string> dataListen;
  std::optional<vmm::Kind> vmm;
  std::optional<vmm::Accelerator> accelerator;
  std::optional<log::Level> logLevel;
  std::optional<bool> keepRunning;
  std::optional<bool> allowEmulatedRemote;
};

// Defaults, then the configuration file, then the environment, then flags. It blocks.
Settings loadSettings(const ServerFlags& flags);

// Applies the text of that file. Errors name the file, the line and the key.
void applyConfiguration(Settings& settings, std::string_view text, const fs::path& file);

// Empty if the variable is unset or has no value.
std::optional<std::string> environmentVariable(const char* name);

}  // namespace sandlot::cli
