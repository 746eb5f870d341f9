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
  std::optional<Role> role;
  std::optional<log::Format> logFormat;
  std::optional<std::string> metricsListen;
  std::optional<std::string> clusterListen;
  std::optional<std::string> advertise;
  std::optional<std::string> nodeName;
};

// Defaults, then the configuration file, then the environment, then flags. It blocks.
Settings loadSettings(const ServerFlags& flags);

// A file that the user names. It gives up past 1 MiB, so that a wrong path such as /dev/zero does
// no harm. `what` is for that error: "a policy".
std::string readSmallFile(const fs::path& file, std::string_view what);

// Applies the text of that file. Errors name the file, the line and the key.
void applyConfiguration(Settings& settings, std::string_view text, const fs::path& file);

// Sandlot's folder under the XDG variable's, or else under that part of the home folder. Empty if
// there is neither.
fs::path xdgFolder(const char* variable, const char* underHome);

// Empty if the variable is unset or has no value.
std::optional<std::string> environmentVariable(const char* name);

}  // namespace sandlot::cli
